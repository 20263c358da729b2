/*
 * Fires the probes of gcbpf.h as told. Each line of stdin is a list of commands, and is answered
 * with the nanoseconds that its timed pauses took by this program's own clock. In a name, "_" is a
 * space and "#" is a number that grows.
 *
 *	pause NAME US           a timed pause that spins for US microseconds
 *	repeat N ... done       the commands between, N times
 *	thread ... done         on a new thread, which is joined
 *	begin KIND NAME         KIND is gc, cycle, pause, concurrent, stall or phase
 *	end KIND
 *	begin_for KIND KEY NAME, end_for KIND KEY, stopped, heap BEFORE AFTER, count NAME N
 *	spin US, sleep US, alloc BYTES, object TYPE BYTES, memory NAME BYTES, name COMM, exit
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "gcbpf.h"

static uint64_t paused_ns;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void spin(uint64_t us)
{
	for (uint64_t end = us ? now_ns() + us * 1000 : 0; end && now_ns() < end;)
		;
}

static bool is(const char *word, const char *expected)
{
	return word && !strcmp(word, expected);
}

static uint64_t number(const char *word)
{
	return word ? strtoull(word, NULL, 0) : 0;
}

/* Some names are constants. One buffer serves the rest, as in a runtime that formats them. */
static const char *name(const char *word)
{
	static const char constants[][8] = {"young", "full",  "mark", "roots", "freed",
					    "outer", "inner", "lost", "early", "ok",
					    "a",     "g",     "p"};
	static __thread char buffer[256];
	static unsigned int serial;
	int length = word ? (int)strcspn(word, "#") : 0;

	if (!word)
		return "";
	for (size_t i = 0; i < sizeof(constants) / sizeof(*constants); i++)
		if (is(word, constants[i]))
			return constants[i];
	snprintf(buffer, sizeof(buffer), word[length] ? "%.*s%u" : "%.*s", length, word, serial++);
	for (char *at = buffer; (at = strchr(at, '_'));)
		*at = ' ';
	return buffer;
}

static void begin(const char *kind, const char *title)
{
	if (is(kind, "gc"))
		GCBPF_GC_BEGIN(title, "test");
	else if (is(kind, "cycle"))
		GCBPF_CYCLE_BEGIN(title, "test");
	else if (is(kind, "pause"))
		GCBPF_PAUSE_BEGIN(title);
	else if (is(kind, "concurrent"))
		GCBPF_CONCURRENT_BEGIN(title);
	else if (is(kind, "stall"))
		GCBPF_STALL_BEGIN(title);
	else
		GCBPF_PHASE_BEGIN(title);
}

static void end(const char *kind)
{
	if (is(kind, "gc"))
		GCBPF_GC_END();
	else if (is(kind, "cycle"))
		GCBPF_CYCLE_END();
	else if (is(kind, "pause"))
		GCBPF_PAUSE_END();
	else if (is(kind, "concurrent"))
		GCBPF_CONCURRENT_END();
	else if (is(kind, "stall"))
		GCBPF_STALL_END();
	else
		GCBPF_PHASE_END();
}

static void keyed(const char *kind, uint64_t key, const char *title)
{
	if (is(kind, "pause") && title)
		GCBPF_PAUSE_BEGIN_FOR(key, title);
	else if (is(kind, "pause"))
		GCBPF_PAUSE_END_FOR(key);
	else if (is(kind, "concurrent") && title)
		GCBPF_CONCURRENT_BEGIN_FOR(key, title);
	else if (is(kind, "concurrent"))
		GCBPF_CONCURRENT_END_FOR(key);
	else if (title)
		GCBPF_STALL_BEGIN_FOR(key, title);
	else
		GCBPF_STALL_END_FOR(key);
}

static void timed_pause(const char *title, uint64_t us)
{
	uint64_t start = now_ns();

	GCBPF_PAUSE_BEGIN(title);
	spin(us);
	GCBPF_PAUSE_END();
	__atomic_fetch_add(&paused_ns, now_ns() - start, __ATOMIC_RELAXED);
}

/* Returns how many words it took. */
static int run_one(char **word)
{
	if (is(*word, "pause"))
		return timed_pause(name(word[1]), number(word[2])), 3;
	if (is(*word, "begin"))
		return begin(word[1], name(word[2])), 3;
	if (is(*word, "end"))
		return end(word[1]), 2;
	if (is(*word, "begin_for"))
		return keyed(word[1], number(word[2]), name(word[3])), 4;
	if (is(*word, "end_for"))
		return keyed(word[1], number(word[2]), NULL), 3;
	if (is(*word, "spin"))
		return spin(number(word[1])), 2;
	if (is(*word, "sleep"))
		return usleep(number(word[1])), 2;
	if (is(*word, "name"))
		return prctl(PR_SET_NAME, name(word[1])), 2;
	if (is(*word, "stopped")) {
		GCBPF_WORLD_STOPPED();
		return 1;
	}
	if (is(*word, "alloc")) {
		GCBPF_ALLOC(number(word[1]));
		return 2;
	}
	if (is(*word, "heap"))
		GCBPF_HEAP(number(word[1]), number(word[2]));
	else if (is(*word, "count"))
		GCBPF_COUNT(name(word[1]), number(word[2]));
	else if (is(*word, "object"))
		GCBPF_OBJECT_NEW(GCBPF_TYPE(name(word[1])), number(word[2]));
	else if (is(*word, "memory"))
		GCBPF_MEMORY(name(word[1]), 4 * number(word[2]), 2 * number(word[2]),
			     number(word[2]));
	else
		_exit(!is(*word, "exit"));
	return 3;
}

/* Returns the word after its "done". */
static void *run(void *words)
{
	char **word = words, **after = NULL;
	pthread_t thread;

	while (word && *word && !is(*word, "done")) {
		if (is(*word, "repeat")) {
			for (uint64_t i = number(word[1]); i; i--)
				after = run(word + 2);
			word = after;
		} else if (is(*word, "thread")) {
			pthread_create(&thread, NULL, run, word + 1);
			pthread_join(thread, (void **)&word);
		} else {
			word += run_one(word);
		}
	}
	return word ? word + 1 : NULL;
}

/* With arguments, it runs those and exits. */
int main(int argc, char **argv)
{
	static char line[1 << 16], *words[1 << 14];

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc > 1) {
		run(argv + 1);
		return 0;
	}
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		char **word = words;

		for (*word = strtok(line, " \n"); *word; *++word = strtok(NULL, " \n"))
			;
		paused_ns = 0;
		run(words);
		printf("%llu\n", (unsigned long long)paused_ns);
	}
	return 0;
}
