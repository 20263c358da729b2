/*
 * Linked only into the static build. The archives of elfutils 0.192, as in Debian 13, call these
 * wrappers of tsearch() and leave them out. A tree starts with its root. A lock may follow, which
 * gcbpf does not need, since it never shares a file between threads.
 */
#include <search.h>
#include <stdlib.h>

#define FALLBACK(declaration) \
	declaration;          \
	__attribute__((weak)) declaration

FALLBACK(void eu_search_tree_init(void **root))
{
	*root = NULL;
}

FALLBACK(void eu_search_tree_fini(void **root, void (*free_node)(void *node)))
{
	tdestroy(*root, free_node);
	*root = NULL;
}

FALLBACK(void *eu_tsearch(const void *key, void **root, comparison_fn_t compare))
{
	return tsearch(key, root, compare);
}

FALLBACK(void *eu_tfind(const void *key, void **root, comparison_fn_t compare))
{
	return tfind(key, root, compare);
}

FALLBACK(void *eu_tdelete(const void *key, void **root, comparison_fn_t compare))
{
	return tdelete(key, root, compare);
}
