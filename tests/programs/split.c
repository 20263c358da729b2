/*
 * A collector for compilers and BOLT to take apart. For each line of input, a number, it collects
 * that many times in each of its ways, and answers.
 */
#include <stdio.h>
#include <stdlib.h>

#if __has_attribute(noipa)
#define APART __attribute__((noipa))
#else
#define APART __attribute__((noinline))
#endif
#define FOUR_TIMES(statement) statement, statement, statement, statement

static volatile long sink;
static long heap[4];
static volatile int is_enabled = 1;

void guarded_collect(long amount);

APART static long work(long amount)
{
	return sink += amount;
}

/* BOLT's profile has only the first case, so the others go where no direct jump leads. */
APART static long bolted_collect(long way)
{
	long freed = work(way);

	switch (way) {
	case 0:
		return work(freed) + 1;
	case 1:
		return work(freed + 2) * 3;
	case 2:
		return work(freed * 5) - freed;
	case 3:
		return work(freed - 7) ^ freed;
	case 4:
		return work(freed / 3) | freed;
	default:
		__builtin_unreachable();
	}
}

/* Every caller passes the same heap, so GCC makes a clone whose first argument is `generation`. */
__attribute__((noinline)) static void cloned_collect(long *space, int generation, long amount)
{
	space[generation] += work(amount);
}

/* GCC moves all but the test into a part, which the callers in this file call themselves. */
void guarded_collect(long amount)
{
	if (!is_enabled)
		return;
	FOUR_TIMES(FOUR_TIMES(work(amount)));
	sink++;
}

int main(int argc, char **argv)
{
	void (*volatile from_afar)(long) = guarded_collect;
	const long ways = argc > 1 ? strtol(argv[1], NULL, 10) : 5;
	char line[32];

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		for (long left = strtol(line, NULL, 10); left > 0; left--) {
			for (long way = 0; way < ways; way++)
				bolted_collect(way);
			cloned_collect(heap, is_enabled + 1, is_enabled - 1);
			guarded_collect(left);
			guarded_collect(ways);
			from_afar(left);
		}
		printf("%ld\n", heap[2]);
	}
	return 0;
}
