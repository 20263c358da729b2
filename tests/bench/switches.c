/* For each line of stdin, prints the nanoseconds that a context switch takes between two pipes. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 20000

int main(void)
{
	int there[2], back[2];
	char line[32], byte = 0;

	if (pipe(there) || pipe(back))
		return 1;
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		return 0;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		struct timespec start, end;

		clock_gettime(CLOCK_MONOTONIC, &start);
		for (int i = 0; i < ROUNDS; i++)
			if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
				return 1;
		clock_gettime(CLOCK_MONOTONIC, &end);
		printf("%f\n", ((double)(end.tv_sec - start.tv_sec) * 1e9 +
				(double)(end.tv_nsec - start.tv_nsec)) /
				       (2 * ROUNDS));
	}
	return 0;
}
