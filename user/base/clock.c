#include "base/clock.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

u64 clock_namespace_offset_ns;

/* The file starts with "monotonic SECONDS NANOSECONDS", and is about the children's namespace. */
__attribute__((constructor)) static void clock_read_namespace_offset(void)
{
	g_autofree char *own = g_file_read_link("/proc/self/ns/time", NULL);
	g_autofree char *children = g_file_read_link("/proc/self/ns/time_for_children", NULL);
	g_autofree char *text = NULL;
	char *rest;

	if (g_strcmp0(own, children) != 0 ||
	    !g_file_get_contents("/proc/self/timens_offsets", &text, NULL, NULL))
		return;
	clock_namespace_offset_ns = strtoll(text + strcspn(text, " "), &rest, 10) * NS_PER_SECOND;
	clock_namespace_offset_ns += strtoull(rest, NULL, 10);
}
