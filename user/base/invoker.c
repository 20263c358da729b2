#include "base/invoker.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/say.h"

static bool invoker_number(const char *variable, u32 *id)
{
	const char *text = getenv(variable);
	guint64 number;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &number, NULL))
		return false;
	*id = number;
	return true;
}

static bool invoker_ids(uid_t *user, gid_t *group)
{
	return geteuid() == 0 && invoker_number("SUDO_UID", user) &&
	       invoker_number("SUDO_GID", group) && *user != 0;
}

bool invoker_become(void)
{
	const struct passwd *account;
	uid_t user;
	gid_t group;

	if (!invoker_ids(&user, &group))
		return true;
	account = getpwuid(user);
	if (account) {
		setenv("HOME", account->pw_dir, true);
		setenv("USER", account->pw_name, true);
		setenv("LOGNAME", account->pw_name, true);
	}
	return (account ? initgroups(account->pw_name, group) : setgroups(0, NULL)) == 0 &&
	       setgid(group) == 0 && setuid(user) == 0;
}

int invoker_create_file(const char *path, bool overwrite)
{
	int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	struct stat existing;
	uid_t user;
	gid_t group;

	if (file >= 0 && invoker_ids(&user, &group) && fchown(file, user, group))
		say_error("%s stays root's: %s", path, g_strerror(errno));
	if (file < 0 && errno == EEXIST) {
		if (!overwrite && !stat(path, &existing) && S_ISREG(existing.st_mode)) {
			say_error("%s exists; choose another name, or add --force to replace it",
				  path);
			return -1;
		}
		/* O_CREAT keeps the kernel's protection of sticky folders in force. */
		file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	}
	if (file < 0)
		say_error("cannot write %s: %s", path, g_strerror(errno));
	return file;
}
