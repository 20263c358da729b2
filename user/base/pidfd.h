/* glibc has these calls only from 2.36. */
#ifndef BASE_PIDFD_H
#define BASE_PIDFD_H

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PIDFD_ID_TYPE 3 /* P_PIDFD */

static inline int pidfd_of(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline void pidfd_kill(int pidfd)
{
	syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
}

static inline void pidfd_wait(int pidfd, siginfo_t *status)
{
	waitid((idtype_t)PIDFD_ID_TYPE, pidfd, status, WEXITED);
}

#endif
