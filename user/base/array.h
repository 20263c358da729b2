/* Fixed arrays, and tables that the linker gathers from many files. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <glib.h>

/* Runs over a GPtrArray, which must not shrink meanwhile. */
#define array_for_each(type, item, array)                                       \
	for (type **item##_at = (type **)(array)->pdata, *item = NULL;          \
	     item##_at && item##_at < (type **)(array)->pdata + (array)->len && \
	     (item = *item##_at, true);                                         \
	     item##_at++)

/* Enters a static object in the table `kind`, so that adding one touches only its own file. */
#define REGISTER(kind, object)                                                                     \
	static const struct kind *const object##_entry __attribute__((used, section(#kind "s"))) = \
		&object

#define REGISTERED(kind) \
	extern const struct kind *const __start_##kind##s[], *const __stop_##kind##s[]

#define registry_for_each(kind, item)                                               \
	for (const struct kind *const *item##_at = __start_##kind##s, *item = NULL; \
	     item##_at < __stop_##kind##s && (item = *item##_at, true); item##_at++)

#endif
