/*
 * Linked only into the static build. To look a user up, glibc would load the host's name-service
 * modules, and crash if they are for another version of it. So only /etc's files are read.
 */
#include <nss.h>

__attribute__((constructor)) static void static_use_only_files(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}
