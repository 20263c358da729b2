/* Calls a function that has no call or branch, with a long wait between calls. */
#include <stdio.h>
#include <unistd.h>

static volatile int calls;

static int straight(void)
{
	return calls++;
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
	for (int i = 0; i < 5; i++) {
		straight();
		usleep(20000);
	}
	return 0;
}
