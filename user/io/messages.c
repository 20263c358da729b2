#include "io/messages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "io/spool.h"

static struct spool *spool;
static pid_t owner; /* a forked child has no thread to write for it */
static u64 left_out;

static void messages_say_left_out(void)
{
	g_autofree char *line = NULL;

	if (!left_out)
		return;
	line = g_strdup_printf("gcbpf: %s messages were left out while nobody read them\n",
			       units_count(left_out).text);
	spool_add(spool, line, strlen(line));
	left_out = 0;
}

static ssize_t messages_write(void *cookie, const char *data, size_t bytes)
{
	(void)cookie;
	if (getpid() != owner) {
		spool_write_now(STDERR_FILENO, data, bytes);
	} else if (spool_backlog(spool) >= SPOOL_MOST_BYTES) {
		left_out++;
	} else {
		messages_say_left_out();
		spool_add(spool, data, bytes);
	}
	return (ssize_t)bytes;
}

static void messages_finish(void)
{
	if (getpid() != owner)
		return;
	messages_say_left_out();
	spool_finish(spool);
}

void messages_spool(void)
{
	FILE *stream;

	spool = spool_for(STDERR_FILENO);
	stream = spool ? fopencookie(NULL, "w", (cookie_io_functions_t){.write = messages_write})
		       : NULL;
	if (!stream)
		return;
	owner = getpid();
	setvbuf(stream, NULL, _IONBF, 0);
	stderr = stream;
	atexit(messages_finish);
}
