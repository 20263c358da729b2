/*
 * A small stop-the-world mark-sweep collector, marked with gcbpf.h, and a program that uses it.
 *
 *	cc -O2 -I.. marksweep.c -o marksweep && sudo gcbpf -- ./marksweep
 *
 *	-n N     allocate N objects
 *	-l FILE  write a line to FILE in each pause
 *	-f FILE  keep the heap in FILE
 *	-w       then wait, and collect for each line of stdin
 *
 * At the end it prints its own books, for comparison.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "gcbpf.h"

#define CHUNK_BYTES 16384
#define CHUNKS 4096
#define HEAP_BYTES ((size_t)CHUNKS * CHUNK_BYTES)
#define SIZE_CLASSES 5	     /* cells of 32 to 512 bytes */
#define FIRST_VECTOR_CLASS 3 /* vectors have chunks of their own */
#define MARK_STACK 1024
#define ROOTS 32768

enum type {
	FREE,
	PAIR,
	TEXT,
	VECTOR,
	WEAK,
	TYPES
};

struct object {
	uint8_t type;
	bool marked;
	uint16_t length;       /* how many slots hold pointers */
	uint32_t bytes;	       /* of its cell */
	struct object *slot[]; /* the first links the free list, or is a weak reference */
};

struct chunk {
	uint32_t cell_bytes; /* 0 while it is empty */
	uint32_t marked;
};

static struct {
	char *memory;
	struct chunk chunks[CHUNKS];
	int empty[CHUNKS];
	int empties, touched, budget; /* in chunks */
	struct object *free_list[SIZE_CLASSES];
	struct object *roots[ROOTS], *stack[MARK_STACK];
	int depth;
	bool overflowed;
	uint64_t used_bytes;
	gcbpf_type types[TYPES];
	int log;
} heap = {.budget = 256, .log = -1};

static struct {
	uint64_t cycles, pause_ns, allocs, alloc_bytes, survived, collected, roots, slowly_marked;
	uint64_t chunks_new, chunks_reused, chunks_marked, chunks_swept, chunks_freed;
	uint64_t made[TYPES], freed[TYPES];
} books;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static char *chunk_start(int chunk)
{
	return heap.memory + (size_t)chunk * CHUNK_BYTES;
}

#define for_each_cell(cell, chunk)                                                   \
	for (struct object *cell = (void *)chunk_start(chunk);                       \
	     heap.chunks[chunk].cell_bytes && (char *)cell < chunk_start(chunk + 1); \
	     cell = (void *)((char *)cell + heap.chunks[chunk].cell_bytes))

static void mark(struct object *object)
{
	if (!object || object->marked)
		return;
	object->marked = true;
	heap.chunks[((char *)object - heap.memory) / CHUNK_BYTES].marked++;
	if (heap.depth < MARK_STACK)
		heap.stack[heap.depth++] = object;
	else
		heap.overflowed = true;
}

static void mark_from(const struct object *object)
{
	for (;; object = heap.stack[--heap.depth]) {
		for (int i = 0; i < object->length; i++)
			mark(object->slot[i]);
		if (!heap.depth)
			return;
	}
}

static void mark_all(void)
{
	uint64_t roots = 0, slowly = 0;

	GCBPF_PHASE_BEGIN("roots");
	for (int i = 0; i < ROOTS; i++) {
		roots += heap.roots[i] != NULL;
		mark(heap.roots[i]);
	}
	if (heap.depth)
		mark_from(heap.stack[--heap.depth]);
	GCBPF_PHASE_END();
	/* What did not fit on the stack is found again by walking the whole heap. */
	while (heap.overflowed) {
		GCBPF_PHASE_BEGIN("rescan");
		heap.overflowed = false;
		for (int chunk = 0; chunk < heap.touched; chunk++) {
			for_each_cell(cell, chunk) {
				slowly += cell->marked;
				if (cell->marked)
					mark_from(cell);
			}
		}
		GCBPF_PHASE_END();
	}
	GCBPF_COUNT("roots", roots);
	GCBPF_COUNT("slowly marked", slowly);
	books.roots += roots;
	books.slowly_marked += slowly;
}

/* A probe should not add a branch that is hard to predict, so this one goes by the chunk. */
static void release(struct object *object, bool is_vector)
{
	if (is_vector)
		GCBPF_ARRAY_FREED(heap.types[PAIR], object->bytes);
	else
		GCBPF_OBJECT_FREED(heap.types[object->type], object->bytes);
	if (object->type == WEAK)
		GCBPF_WEAK_FREED(heap.types[PAIR]);
	books.freed[object->type]++;
	books.collected++;
	heap.used_bytes -= object->bytes;
	object->type = FREE;
}

static void sweep_chunk(int index)
{
	struct chunk *chunk = &heap.chunks[index];
	struct object **free_list = &heap.free_list[__builtin_ctz(chunk->cell_bytes / 32)];

	for_each_cell(cell, index) {
		if (!cell->marked && cell->type != FREE)
			release(cell, chunk->cell_bytes >= 32 << FIRST_VECTOR_CLASS);
		if (!cell->marked && chunk->marked) {
			cell->slot[0] = *free_list;
			*free_list = cell;
		}
		cell->marked = false;
	}
	GCBPF_CHUNK_SWEPT(chunk_start(index), CHUNK_BYTES);
	books.chunks_swept++;
	books.survived += chunk->marked;
	if (chunk->marked) {
		GCBPF_CHUNK_MARKED(chunk_start(index), CHUNK_BYTES);
		books.chunks_marked++;
	} else {
		GCBPF_CHUNK_FREED(chunk_start(index), CHUNK_BYTES);
		books.chunks_freed++;
		chunk->cell_bytes = 0;
		heap.empty[heap.empties++] = index;
	}
	chunk->marked = 0;
}

static void clear_weak_references(void)
{
	for (int i = 0; i < ROOTS; i++) {
		struct object *root = heap.roots[i];

		if (root && root->type == WEAK && root->slot[0] && !root->slot[0]->marked)
			root->slot[0] = NULL;
	}
}

static void collect(const char *cause)
{
	uint64_t before = heap.used_bytes, start_ns = now_ns();
	uint64_t survived = books.survived, collected = books.collected;

	GCBPF_GC_BEGIN("mark-sweep", cause);
	GCBPF_PHASE_BEGIN("mark");
	mark_all();
	clear_weak_references();
	GCBPF_PHASE_END();

	GCBPF_PHASE_BEGIN("sweep");
	memset(heap.free_list, 0, sizeof(heap.free_list));
	for (int chunk = 0; chunk < heap.touched; chunk++)
		if (heap.chunks[chunk].cell_bytes)
			sweep_chunk(chunk);
	GCBPF_PHASE_END();

	heap.budget = 256 + (int)(heap.used_bytes / CHUNK_BYTES);
	if (heap.log >= 0)
		dprintf(heap.log, "GC %" PRIu64 " -> %" PRIu64 " bytes\n", before, heap.used_bytes);
	GCBPF_COUNT("survived", books.survived - survived);
	GCBPF_COUNT("collected", books.collected - collected);
	GCBPF_HEAP(before, heap.used_bytes);
	GCBPF_MEMORY("heap", HEAP_BYTES, (size_t)heap.touched * CHUNK_BYTES, heap.used_bytes);
	GCBPF_INT("budget in chunks", heap.budget);
	GCBPF_GC_END();
	books.cycles++;
	books.pause_ns += now_ns() - start_ns;
}

static __attribute__((noinline)) void refill(int size_class)
{
	int chunk;

	if (--heap.budget < 0 || (!heap.empties && heap.touched == CHUNKS))
		collect("heap full");
	if (heap.free_list[size_class])
		return;
	if (heap.empties) {
		chunk = heap.empty[--heap.empties];
		GCBPF_CHUNK_REUSED(chunk_start(chunk), CHUNK_BYTES);
		books.chunks_reused++;
	} else if (heap.touched < CHUNKS) {
		chunk = heap.touched++;
		GCBPF_CHUNK_NEW(chunk_start(chunk), CHUNK_BYTES);
		books.chunks_new++;
	} else {
		fputs("out of memory\n", stderr);
		exit(1);
	}
	heap.chunks[chunk].cell_bytes = 32 << size_class;
	for_each_cell(cell, chunk) {
		*cell = (struct object){.bytes = 32 << size_class};
		cell->slot[0] = heap.free_list[size_class];
		heap.free_list[size_class] = cell;
	}
}

/*
 * It may collect, so whatever the caller still needs must be reachable from a root. Probes make a
 * function look larger to the compiler, which might then stop inlining it.
 */
static inline __attribute__((always_inline)) struct object *allocate(enum type type, int size_class,
								     int pointers)
{
	struct object *object;

	while (!(object = heap.free_list[size_class]))
		refill(size_class);
	heap.free_list[size_class] = object->slot[0];
	memset(object->slot, 0, object->bytes - sizeof(*object));
	object->type = type;
	object->length = pointers;
	heap.used_bytes += object->bytes;
	GCBPF_ALLOC(object->bytes);
	if (type == VECTOR)
		GCBPF_ARRAY_NEW(heap.types[PAIR], object->bytes);
	else
		GCBPF_OBJECT_NEW(heap.types[type], object->bytes);
	books.allocs++;
	books.alloc_bytes += object->bytes;
	books.made[type]++;
	return object;
}

/* Grows and drops lists at random, as an interpreter might. */
static void mutate(uint64_t random)
{
	struct object **root = &heap.roots[random % ROOTS], *object;
	uint64_t choice = (random >> 20) % 64;

	if (choice < 40) {
		object = allocate(PAIR, 0, 2);
		object->slot[0] = *root && (*root)->type != WEAK ? *root : NULL;
	} else if (choice < 60) {
		object = allocate(TEXT, (int)(random >> 40) % 3, 0);
		memcpy(object->slot, &random, sizeof(random));
	} else if (choice < 63) {
		object = allocate(VECTOR, FIRST_VECTOR_CLASS + (int)(random >> 40) % 2, 8);
		object->slot[0] = *root && (*root)->type != WEAK ? *root : NULL;
	} else {
		object = allocate(WEAK, 0, 0);
		object->slot[0] = *root;
		GCBPF_WEAK_NEW(heap.types[PAIR]);
	}
	*root = object;
}

static void create_heap(const char *path)
{
	int file = path ? open(path, O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;

	heap.memory = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE,
			   path ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
	if (heap.memory == MAP_FAILED || (path && ftruncate(file, HEAP_BYTES))) {
		perror("heap");
		exit(1);
	}
	GCBPF_HEAP_CREATED(heap.memory, HEAP_BYTES);
	heap.types[PAIR] = GCBPF_TYPE("pair");
	heap.types[TEXT] = GCBPF_TYPE("text");
	heap.types[WEAK] = GCBPF_TYPE("weak box");
}

#define PRINT(field) printf("%s=%" PRIu64 "\n", #field, books.field)

static void print_books(void)
{
	PRINT(cycles), PRINT(pause_ns), PRINT(allocs), PRINT(alloc_bytes);
	PRINT(survived), PRINT(collected), PRINT(roots), PRINT(slowly_marked);
	PRINT(chunks_new), PRINT(chunks_reused), PRINT(chunks_marked);
	PRINT(chunks_swept), PRINT(chunks_freed);
	PRINT(made[PAIR]), PRINT(made[TEXT]), PRINT(made[VECTOR]), PRINT(made[WEAK]);
	PRINT(freed[PAIR]), PRINT(freed[TEXT]), PRINT(freed[VECTOR]), PRINT(freed[WEAK]);
	printf("used_bytes=%" PRIu64 "\n", heap.used_bytes);
}

int main(int argc, char **argv)
{
	uint64_t allocations = 100000000, random = 88172645463325252ULL;
	const char *heap_path = NULL;
	bool waits = false;

	for (int option; (option = getopt(argc, argv, "n:l:f:w")) != -1;) {
		if (option == 'n')
			allocations = strtoull(optarg, NULL, 10);
		else if (option == 'l')
			heap.log = open(optarg, O_WRONLY | O_CREAT | O_APPEND, 0666);
		else if (option == 'f')
			heap_path = optarg;
		else if (option == 'w')
			waits = true;
		else
			return 2;
	}
	create_heap(heap_path);
	while (allocations--) {
		random ^= random << 13;
		random ^= random >> 7;
		random ^= random << 17;
		mutate(random);
	}
	for (const char *answer = "ready"; waits; answer = "ok") {
		char line[80];

		if (puts(answer) < 0 || fflush(stdout) || !fgets(line, sizeof(line), stdin))
			break;
		collect("asked");
	}
	collect("exit");
	GCBPF_HEAP_DISPOSED(heap.memory, HEAP_BYTES);
	print_books();
	return 0;
}
