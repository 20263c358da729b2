/* Runs a command under a chosen PID, and waits for it. Usage: with_pid PID COMMAND... */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
	pid_t pid = count > 2 ? (pid_t)strtol(words[1], NULL, 10) : 0;
	struct clone_args request = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};

	if (!syscall(SYS_clone3, &request, sizeof(request)))
		execv(words[2], words + 2);
	return wait(NULL) == pid ? EXIT_SUCCESS : EXIT_FAILURE;
}
