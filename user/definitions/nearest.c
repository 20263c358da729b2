#include "definitions/nearest.h"

#include <glib.h>
#include <string.h>

/* A name that holds the wanted one, as a mangled name does, is as near as this many edits. */
#define CONTAINS_DISTANCE 2
/* One that is this much further than the best is not worth showing. */
#define SPREAD 2

static bool nearest_same(char left, char right)
{
	return left == right || (g_ascii_isalpha(left) && (left ^ right) == ('a' ^ 'A'));
}

u32 nearest_distance(const char *left, const char *right, u32 most)
{
	u32 rows = strnlen(left, NEAREST_LENGTH - 1), columns = strnlen(right, NEAREST_LENGTH - 1);
	u8 table[NEAREST_LENGTH][NEAREST_LENGTH];

	if (MAX(rows, columns) - MIN(rows, columns) >= most)
		return most;
	for (u32 j = 0; j <= columns; j++)
		table[0][j] = j;
	for (u32 i = 1; i <= rows; i++) {
		u32 least = table[i][0] = i;

		for (u32 j = 1; j <= columns; j++) {
			int edits = table[i - 1][j - 1] + !nearest_same(left[i - 1], right[j - 1]);

			edits = MIN(edits, MIN(table[i - 1][j], table[i][j - 1]) + 1);
			if (i > 1 && j > 1 && nearest_same(left[i - 1], right[j - 2]) &&
			    nearest_same(left[i - 2], right[j - 1]))
				edits = MIN(edits, table[i - 2][j - 2] + 1);
			table[i][j] = edits;
			least = MIN(least, (u32)edits);
		}
		if (least >= most)
			return most;
	}
	return MIN(table[rows][columns], most);
}

static u32 nearest_rate(const char *wanted, const char *name, u32 most)
{
	char stem[NEAREST_LENGTH], start[NEAREST_LENGTH];
	size_t length = MIN(strcspn(wanted, "*"), NEAREST_LENGTH - 1);
	u32 distance;

	g_strlcpy(stem, wanted, length + 1);
	g_strlcpy(start, name, wanted[length] == '*' ? length + 1 : sizeof(start));
	distance = nearest_distance(stem, start, most);
	return strstr(name, stem) ? MIN(distance, CONTAINS_DISTANCE) : distance;
}

void nearest_consider(struct nearest *nearest, const char *wanted, const char *name)
{
	struct near_name *names = nearest->names;
	u32 count = nearest->count, at = 0;
	u32 most = count == NEAREST_NAMES ? names[count - 1].distance : NEAREST_LENGTH;
	u32 distance = nearest_rate(wanted, name, most);

	if (distance >= most || !*name)
		return;
	for (u32 i = 0; i < count; i++) {
		if (!strncmp(names[i].name, name, NEAREST_LENGTH - 1))
			return;
		at += names[i].distance <= distance;
	}
	nearest->count = MIN(count + 1, NEAREST_NAMES);
	memmove(&names[at + 1], &names[at], (nearest->count - at - 1) * sizeof(*names));
	names[at].distance = distance;
	g_strlcpy(names[at].name, name, NEAREST_LENGTH);
}

char *nearest_describe(const struct nearest *nearest)
{
	const struct near_name *names = nearest->names;
	GString *text = g_string_new(NULL);

	for (u32 i = 0; i < nearest->count && names[i].distance <= names[0].distance + SPREAD; i++)
		g_string_append_printf(text, "%s%.*s", i ? ", " : "; nearest: ", NEAREST_LENGTH - 1,
				       names[i].name);
	return g_string_free(text, false);
}
