#include "files/codemap.h"

#include <string.h>

#define MOST_PIECES (2 * PROCFS_MAPPINGS)

enum presence {
	PIECE_SEEN, /* by the scan that is being told */
	PIECE_MAPPED,
	PIECE_GONE,
	PIECE_LONG_GONE,
};

struct piece {
	struct mapping mapping;
	struct file *file;
	u64 since_ns;
	enum presence presence;
};

#define codemap_for_each(piece, map)                                                   \
	for (struct piece *piece = (map)->pieces ? (void *)(map)->pieces->data : NULL; \
	     piece && piece < (struct piece *)(map)->pieces->data + (map)->pieces->len; piece++)

static void codemap_clear_piece(void *piece)
{
	file_release(((struct piece *)piece)->file);
}

void codemap_note(struct codemap *map, const struct mapping *mapping, struct file *file)
{
	struct piece added = {*mapping, file};

	codemap_for_each(piece, map)
	{
		if (piece->presence == PIECE_MAPPED && piece->file == file &&
		    !memcmp(&piece->mapping, mapping, sizeof(*mapping))) {
			piece->presence = PIECE_SEEN;
			return;
		}
		if (piece->mapping.start < mapping->end && mapping->start < piece->mapping.end)
			added.since_ns = map->stale_since_ns;
	}
	if (!map->pieces) {
		map->pieces = g_array_new(false, false, sizeof(added));
		g_array_set_clear_func(map->pieces, codemap_clear_piece);
	}
	if (map->pieces->len == MOST_PIECES)
		g_array_remove_index(map->pieces, 0);
	file_hold(file);
	g_array_append_val(map->pieces, added);
}

void codemap_end_scan(struct codemap *map)
{
	codemap_for_each(piece, map) piece->presence += piece->presence <= PIECE_MAPPED;
}

struct file *codemap_find(const struct codemap *map, u64 address, u64 time_ns, u64 *offset)
{
	struct file *file = NULL;

	codemap_for_each(piece, map)
	{
		if (address < piece->mapping.start || address >= piece->mapping.end ||
		    time_ns < piece->since_ns)
			continue;
		file = piece->file;
		*offset = address - piece->mapping.start + piece->mapping.offset;
	}
	return file;
}

void codemap_forget_old(struct codemap *map)
{
	for (guint i = map->pieces ? map->pieces->len : 0; i-- > 0;) {
		struct piece *piece = &g_array_index(map->pieces, struct piece, i);

		if (piece->presence == PIECE_LONG_GONE)
			g_array_remove_index(map->pieces, i);
		else if (piece->presence == PIECE_GONE)
			piece->presence = PIECE_LONG_GONE;
	}
}

void codemap_clear(struct codemap *map)
{
	g_clear_pointer(&map->pieces, g_array_unref);
}
