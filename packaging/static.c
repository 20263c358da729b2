/*
 * Linked only into the static build. To look up a user or a host, glibc would load the host's
 * name-service modules, and crash if they are for another version of it. So only those built into
 * it are used.
 */
#include <nss.h>

__attribute__((constructor)) static void static_use_no_modules(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("hosts", "files dns");
}
