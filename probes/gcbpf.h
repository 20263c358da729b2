/* SPDX-License-Identifier: MIT */
/*
 * gcbpf.h: probes for a garbage collector, to be left in production builds.
 *
 * Copy this file into your tree. There is nothing to link. It is for C99 and C++11, gcc and clang,
 * executables and shared libraries, on x86-64 and arm64 Linux. Elsewhere, or with -DGCBPF_DISABLE,
 * every macro compiles to nothing and evaluates no argument. No macro calls malloc, takes a lock or
 * makes a system call. Names are C strings, literal or built at run time, cut to 63 bytes.
 *
 * Spans. Each macro is a nop and an untaken branch until a tracer attaches. They pair on one
 * thread, which times them by the processor's counter and traps when a span ends. Build with
 * -DGCBPF_NO_CLOCK if a sandbox may forbid that counter; then every macro traps while traced.
 *
 *	GCBPF_GC_BEGIN(name, cause);     GCBPF_GC_END();     a stop-the-world cycle: one pause
 *	GCBPF_CYCLE_BEGIN(name, cause);  GCBPF_CYCLE_END();  a concurrent cycle; ends on any thread
 *	GCBPF_PAUSE_BEGIN(name);         GCBPF_PAUSE_END();  from the request to stop the threads
 *	GCBPF_CONCURRENT_BEGIN(name);    GCBPF_CONCURRENT_END();
 *	GCBPF_STALL_BEGIN(name);         GCBPF_STALL_END();  one thread does or awaits GC work
 *	GCBPF_PHASE_BEGIN(name);         GCBPF_PHASE_END();  inside any of them, up to 11 deep
 *	GCBPF_WORLD_STOPPED();                               in a pause: the last thread has stopped
 *
 * For a span that ends on another thread, PAUSE, CONCURRENT and STALL pair by an address:
 *
 *	GCBPF_CONCURRENT_BEGIN_FOR(address, name);  GCBPF_CONCURRENT_END_FOR(address);
 *
 * Where the application itself asks for a collection. The next one is then charged to that stack.
 *
 *	GCBPF_REQUESTED();
 *
 * Figures of a cycle. Put them before its end.
 *
 *	GCBPF_HEAP(bytes_before, bytes_after);
 *	GCBPF_LIVE(bytes);                   what survived, if it looked at the whole heap
 *	GCBPF_COUNT(name, n);
 *
 * Per-object events. While traced they add to counters of the calling thread, and never trap.
 *
 *	GCBPF_ALLOC(bytes);
 *	GCBPF_CHUNK_NEW(address, bytes);     and _REUSED, _MARKED, _SWEPT, _FREED
 *	GCBPF_HEAP_CREATED(address, bytes);  GCBPF_HEAP_DISPOSED(address, bytes);
 *
 *	gcbpf_type type = GCBPF_TYPE(name);  once for each type; a null type is "unknown"
 *	GCBPF_OBJECT_NEW(type, bytes);       GCBPF_OBJECT_FREED(type, bytes);
 *	GCBPF_ARRAY_NEW(type, bytes);        GCBPF_ARRAY_FREED(type, bytes);
 *	GCBPF_WEAK_NEW(type);                GCBPF_WEAK_FREED(type);
 *
 * Memory of a named allocator. It is always kept, so a tracer that comes late has it too.
 *
 *	GCBPF_MEMORY(name, reserved, committed, used);      sets the bytes
 *	GCBPF_MEMORY_ADD(name, reserved, committed, used);  adds to them; negative subtracts
 *
 * Marks and values. They trap while traced.
 *
 *	GCBPF_MARK(name);
 *	GCBPF_INT(name, value);              and GCBPF_FLOAT, GCBPF_BOOL, GCBPF_STRING
 *	GCBPF_INTS(name, array, length);     of int64_t; GCBPF_FLOATS of double, GCBPF_BOOLS of
 *	                                     bool, GCBPF_STRINGS of const char *
 *
 * Everything below is private, apart from those names.
 */
#ifndef GCBPF_H
#define GCBPF_H

#include <stdint.h>

/* The counters, as a tracer reads them. Any change to this layout needs a new GCBPF_MAGIC. */

#define GCBPF_MAGIC 0x3130667062636701ULL
#define GCBPF_SLOTS 128 /* the first is shared by the threads that find no other free */
#define GCBPF_TYPES 512 /* the first is "unknown" */
#define GCBPF_ALLOCATORS 32
#define GCBPF_SIZE_CLASSES 32 /* class n has the sizes of n + 1 bits, and the last all larger */
#define GCBPF_NAME_SIZE 64

enum gcbpf_event {
	GCBPF_EVENT_ALLOC,
	GCBPF_EVENT_CHUNK_NEW,
	GCBPF_EVENT_CHUNK_REUSED,
	GCBPF_EVENT_CHUNK_MARKED,
	GCBPF_EVENT_CHUNK_SWEPT,
	GCBPF_EVENT_CHUNK_FREED,
	GCBPF_EVENT_HEAP_CREATED,
	GCBPF_EVENT_HEAP_DISPOSED,
	GCBPF_EVENTS
};

enum gcbpf_type_event {
	GCBPF_EVENT_OBJECT_NEW,
	GCBPF_EVENT_OBJECT_FREED,
	GCBPF_EVENT_ARRAY_NEW,
	GCBPF_EVENT_ARRAY_FREED,
	GCBPF_EVENT_WEAK_NEW,
	GCBPF_EVENT_WEAK_FREED,
	GCBPF_TYPE_EVENTS
};

struct gcbpf_tally {
	uint64_t count, bytes;
};

/* One thread's counters. They only grow, so reading them needs no agreement with the thread. */
struct gcbpf_slot {
	struct gcbpf_tally sizes[GCBPF_EVENTS][GCBPF_SIZE_CLASSES];
	struct gcbpf_tally types[GCBPF_TYPES][GCBPF_TYPE_EVENTS];
};

struct gcbpf_name {
	uint64_t hash; /* zero while the entry is free */
	char text[GCBPF_NAME_SIZE];
};

struct gcbpf_summary {
	uint64_t magic;
	uint64_t slots; /* the address of the first */
	uint32_t slots_used, types_used, allocators_used;
	uint32_t users; /* translation units that are loaded */
};

/* Each executable and shared library has one. */
struct gcbpf_registry {
	struct gcbpf_summary summary;
	struct gcbpf_name allocators[GCBPF_ALLOCATORS];
	uint64_t memory[GCBPF_ALLOCATORS][3];
	struct gcbpf_name types[GCBPF_TYPES];
};

/* How much of each is in use, given summary.types_used. */
#define GCBPF_REGISTRY_BYTES(types_used)                    \
	(__builtin_offsetof(struct gcbpf_registry, types) + \
	 (types_used) * sizeof(struct gcbpf_name))
#define GCBPF_SLOT_BYTES(types_used)                    \
	(__builtin_offsetof(struct gcbpf_slot, types) + \
	 (types_used) * sizeof(struct gcbpf_tally[GCBPF_TYPE_EVENTS]))

/* What a thread has timed and not yet handed over. A change to this needs a new magic too. */

#define GCBPF_JOURNAL_MAGIC 0x31306c6e726a6701ULL
#define GCBPF_ENTRIES 128
#define GCBPF_STOPPING_NAME "time to safepoint"

enum gcbpf_entry_kind {
	GCBPF_ENTRY_PAUSE,
	GCBPF_ENTRY_CONCURRENT,
	GCBPF_ENTRY_STALL,
	GCBPF_ENTRY_GC,
	GCBPF_ENTRY_PHASE,
	GCBPF_ENTRY_PHASE_END,
	GCBPF_ENTRY_STOPPED,
	GCBPF_ENTRY_HEAP,
	GCBPF_ENTRY_LIVE,
	GCBPF_ENTRY_COUNT,
	GCBPF_ENTRY_KINDS,
	/* These always trap, so no entry has them. */
	GCBPF_ENTRY_PAUSE_END = GCBPF_ENTRY_KINDS,
	GCBPF_ENTRY_GC_END,
	GCBPF_ENTRY_OTHER_END
};

struct gcbpf_entry {
	uint64_t ticks, first, second;
	uint64_t place; /* the stack pointer, above a byte for the kind */
};

struct gcbpf_journal_head {
	uint64_t magic;
	uint32_t written, handed;	    /* entries so far, which go round */
	uint64_t paused_ticks, paused_name; /* of the open pause, or zero */
	uint64_t sampled_ticks, seen_ticks; /* when a begin last trapped, and any entry */
	uint8_t is_busy, is_in_span, is_in_gc, first_begins;
};

struct gcbpf_journal {
	struct gcbpf_journal_head head;
	char padding[64 - sizeof(struct gcbpf_journal_head)];
	struct gcbpf_entry entries[GCBPF_ENTRIES];
};

/* This follows the registry. A thread has the slot and the journal that have its number here. */
struct gcbpf_owners {
	uint64_t of[GCBPF_SLOTS]; /* the first is the address of the journals, or zero */
};

typedef const struct gcbpf_name *gcbpf_type;

#ifndef GCBPF_LAYOUT_ONLY

#ifdef __cplusplus
#define GCBPF_NULL_ nullptr
#else
#define GCBPF_NULL_ ((void *)0)
#endif

#if !defined(GCBPF_DISABLE) && defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && \
	(defined(__x86_64__) || defined(__aarch64__))

/* Lets the header's casts pass under -Wold-style-cast and the like. */
#if !defined(GCBPF_SHOW_WARNINGS) && !defined(__clang_analyzer__)
#pragma GCC system_header
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A SystemTap note, version 3. The "?" keeps it in the COMDAT group of an inline function. */
#define GCBPF_NOTE_(probe, semaphore, arguments) \
	"990: nop\n" GCBPF_DESCRIBE_("gcbpf", probe, semaphore, arguments)
#define GCBPF_DESCRIBE_(provider, probe, semaphore, arguments)                \
	".pushsection .note.stapsdt,\"?\",\"note\"\n"                         \
	".balign 4\n"                                                         \
	".4byte 8, 992f-991f, 3\n"                                            \
	".asciz \"stapsdt\"\n"                                                \
	"991: .8byte 990b, _.stapsdt.base, " semaphore "\n"                   \
	".asciz \"" provider "\", \"" probe "\", \"" arguments "\"\n"         \
	"992: .balign 4\n"                                                    \
	".popsection\n"                                                       \
	".ifndef _.stapsdt.base\n"                                            \
	".pushsection .stapsdt.base,\"aG\",%%progbits,.stapsdt.base,comdat\n" \
	".weak _.stapsdt.base\n"                                              \
	".hidden _.stapsdt.base\n"                                            \
	"_.stapsdt.base: .space 1\n"                                          \
	".size _.stapsdt.base, 1\n"                                           \
	".popsection\n"                                                       \
	".endif\n"

/* Otherwise gcc takes each line of a note for an instruction when it decides what to inline. */
#if __GNUC__ >= 9
#define GCBPF_ASM_ __asm__ __volatile__ __inline__
#else
#define GCBPF_ASM_ __asm__ __volatile__
#endif

/*
 * Operands are always in registers, which every tracer can read. The memory clobber keeps a name
 * that was just built from being stored after the probe, and work from moving out of its span.
 */
#define GCBPF_IN_(value) "r"((uint64_t)(value))
#define GCBPF_PROBE0_(probe) GCBPF_ASM_(GCBPF_NOTE_(probe, "0", "") : : : "memory")
#define GCBPF_PROBE1_(probe, a) \
	GCBPF_ASM_(GCBPF_NOTE_(probe, "0", "8@%0") : : GCBPF_IN_(a) : "memory")
#define GCBPF_PROBE2_(probe, a, b) \
	GCBPF_ASM_(GCBPF_NOTE_(probe, "0", "8@%0 8@%1") : : GCBPF_IN_(a), GCBPF_IN_(b) : "memory")
#define GCBPF_PROBE3_(probe, a, b, c)                         \
	GCBPF_ASM_(GCBPF_NOTE_(probe, "0", "8@%0 8@%1 8@%2")  \
		   :                                          \
		   : GCBPF_IN_(a), GCBPF_IN_(b), GCBPF_IN_(c) \
		   : "memory")

/*
 * An event has two 16-bit semaphores, one for counting and one for its own probe. They are
 * neighbours, so one load tests both.
 */
#define GCBPF_GATES_ 14 /* both kinds of event */
#define GCBPF_COUNTED_ 0x0000ffffU
#define GCBPF_PROBED_ 0xffff0000U
#define GCBPF_PAGE_ 65536 /* the largest that either architecture has */
#define GCBPF_HIDDEN_ __attribute__((visibility("hidden")))

/* Where libc is musl, the default model allocates nothing and initial-exec bars dlopen. */
#ifdef __GLIBC__
#define GCBPF_TLS_ __attribute__((tls_model("initial-exec")))
#else
#define GCBPF_TLS_
#endif

/* These are defined in assembly so that all translation units share one copy, in C too. */
#define GCBPF_DEFINE_(symbol, section, flags, type, alignment, bytes) \
	GCBPF_DEFINE_AS_(symbol, section, flags, type, alignment, ".zero " bytes)
#define GCBPF_DEFINE_AS_(symbol, section, flags, type, alignment, contents)     \
	".ifndef " symbol "\n"                                                  \
	".pushsection " section ",\"" flags "G\",%" type "," symbol ",comdat\n" \
	".weak " symbol "\n.hidden " symbol "\n.type " symbol ",%object\n"      \
	".balign " alignment "\n" symbol ": " contents "\n"                     \
	".size " symbol ",.-" symbol "\n.popsection\n.endif\n"

/*
 * The kernel raises a semaphore in the first writable mapping of its page of the file, and lld
 * maps a page twice where two segments meet. So the semaphores start a page.
 */
#ifdef __x86_64__
#define GCBPF_FILE_PAGE_ "4096"
#else
#define GCBPF_FILE_PAGE_ "65536"
#endif

struct gcbpf_state_ {
	struct gcbpf_registry registry;
	struct gcbpf_owners owners;
	char slots[GCBPF_SLOTS * sizeof(struct gcbpf_slot) + GCBPF_PAGE_];
};

typedef char gcbpf_size_check_[sizeof(struct gcbpf_state_) == 6922272 ? 1 : -1];
__asm__(GCBPF_DEFINE_("gcbpf_shared_", ".bss.gcbpf_shared_", "aw", "nobits", "8", "6922272"));
__asm__(GCBPF_DEFINE_("gcbpf_gates_", ".probes", "aw", "progbits", GCBPF_FILE_PAGE_, "56"));
__asm__(GCBPF_DEFINE_("gcbpf_mine_", ".tbss.gcbpf_mine_", "awT", "nobits", "8", "8"));
extern struct gcbpf_state_ gcbpf_shared_ GCBPF_HIDDEN_;
extern volatile uint32_t gcbpf_gates_[GCBPF_GATES_] GCBPF_HIDDEN_;
extern __thread struct gcbpf_slot *gcbpf_mine_ GCBPF_HIDDEN_ GCBPF_TLS_;

#define GCBPF_INLINE_ static __inline__ __attribute__((always_inline, unused))
/* Not "cold", which would have gcc compile the counting around each call for size. */
#define GCBPF_RARE_ static __attribute__((noinline, unused))

GCBPF_INLINE_ void *gcbpf_first_page_(char *room)
{
	return room + (-(uintptr_t)room & (GCBPF_PAGE_ - 1));
}

GCBPF_INLINE_ struct gcbpf_slot *gcbpf_slots_(void)
{
	return (struct gcbpf_slot *)gcbpf_first_page_(gcbpf_shared_.slots);
}

GCBPF_INLINE_ void gcbpf_raise_(uint32_t *used, uint32_t least)
{
	uint32_t seen = __atomic_load_n(used, __ATOMIC_RELAXED);

	while (seen < least && !__atomic_compare_exchange_n(used, &seen, least, 0, __ATOMIC_RELEASE,
							    __ATOMIC_RELAXED))
		;
}

/* Whether *word is `value`, after making it so if it was zero. */
GCBPF_INLINE_ int gcbpf_claim_(uint64_t *word, uint64_t value, int *is_new)
{
	uint64_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);

	*is_new = !seen && __atomic_compare_exchange_n(word, &seen, value, 0, __ATOMIC_RELAXED,
						       __ATOMIC_RELAXED);
	return *is_new || seen == value;
}

/* The index of a name in a table, entering it if it is new; `size` if the table is full. */
GCBPF_RARE_ uint32_t gcbpf_enter_(struct gcbpf_name *table, uint32_t first, uint32_t size,
				  uint32_t *used, const char *name, uint64_t hash)
{
	uint32_t index, i;
	int is_new;

	if (!hash) {
		for (i = 0; i < GCBPF_NAME_SIZE - 1 && name[i]; i++)
			hash = (hash + (unsigned char)name[i]) * 0x9e3779b97f4a7c15ULL ^ hash >> 32;
		hash |= 1ULL << 63;
	}
	for (index = first; index < size; index++) {
		if (!gcbpf_claim_(&table[index].hash, hash, &is_new))
			continue;
		if (is_new && name[0]) {
			for (i = 1; i < GCBPF_NAME_SIZE - 1 && name[i]; i++)
				table[index].text[i] = name[i];
			/* Last, so that a reader never sees half a name. */
			__atomic_store_n(&table[index].text[0], name[0], __ATOMIC_RELEASE);
		}
		gcbpf_raise_(used, index + 1);
		break;
	}
	return index;
}

GCBPF_INLINE_ uint32_t gcbpf_type_index_(const char *name, uint64_t hash)
{
	struct gcbpf_registry *registry = &gcbpf_shared_.registry;

	return gcbpf_enter_(registry->types, 1, GCBPF_TYPES, &registry->summary.types_used, name,
			    hash) %
	       GCBPF_TYPES;
}

GCBPF_INLINE_ gcbpf_type gcbpf_type_(const char *name)
{
	return &gcbpf_shared_.registry.types[name && *name ? gcbpf_type_index_(name, 0) : 0];
}

/*
 * A thread is known by the address of its TLS. A later thread at the same address takes over its
 * number, so threads that end need no clean-up. It is 0 if none is free.
 */
GCBPF_INLINE_ uint32_t gcbpf_number_thread_(void)
{
	uint32_t index = 1;
	int is_new;

	while (index < GCBPF_SLOTS &&
	       !gcbpf_claim_(&gcbpf_shared_.owners.of[index], (uintptr_t)&gcbpf_mine_, &is_new))
		index++;
	return index % GCBPF_SLOTS;
}

GCBPF_RARE_ void gcbpf_add_first_(uint64_t offset, uint64_t bytes)
{
	const uint32_t index = gcbpf_number_thread_();
	struct gcbpf_tally *tally;

	gcbpf_raise_(&gcbpf_shared_.registry.summary.slots_used, index + 1);
	if (index)
		gcbpf_mine_ = gcbpf_slots_() + index;
	tally = (struct gcbpf_tally *)(void *)((char *)(gcbpf_slots_() + index) + offset);
	__atomic_fetch_add(&tally->count, 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&tally->bytes, bytes, __ATOMIC_RELAXED);
}

GCBPF_INLINE_ void gcbpf_add_(uint64_t offset, uint64_t bytes)
{
	char *mine = (char *)gcbpf_mine_;
	struct gcbpf_tally *tally;

	if (__builtin_expect(!mine, 0)) {
		gcbpf_add_first_(offset, bytes);
		return;
	}
	tally = (struct gcbpf_tally *)(void *)(mine + offset);
	tally->count++;
	tally->bytes += bytes;
}

GCBPF_INLINE_ void gcbpf_count_size_(enum gcbpf_event event, uint64_t bytes)
{
	uint64_t size_class = (uint64_t)(63 ^ __builtin_clzll(bytes | 1));

	if (size_class >= GCBPF_SIZE_CLASSES)
		size_class = GCBPF_SIZE_CLASSES - 1;
	gcbpf_add_(((uint64_t)event * GCBPF_SIZE_CLASSES + size_class) * sizeof(struct gcbpf_tally),
		   bytes);
}

GCBPF_INLINE_ void gcbpf_count_type_(enum gcbpf_type_event event, gcbpf_type type, uint64_t bytes)
{
	uint64_t distance = (uintptr_t)type - (uintptr_t)gcbpf_shared_.registry.types;
	/* Tallies take 4/3 of the room of a name. Built for size, a division would be a slow one.
	 */
	uint64_t offset = GCBPF_SLOT_BYTES(0) + (uint32_t)((uint32_t)distance * 0xaaaaaaacU);

	/* It is null, or another library registered it. */
	if (__builtin_expect(distance >= sizeof(gcbpf_shared_.registry.types), 0))
		offset = GCBPF_SLOT_BYTES(
			type && type->hash ? gcbpf_type_index_(type->text, type->hash) : 0);
	gcbpf_add_(offset + (uint64_t)event * sizeof(struct gcbpf_tally), bytes);
}

/* The last allocator has no name, and takes those that find the table full. */
GCBPF_INLINE_ void gcbpf_memory_(const char *name, int add, uint64_t reserved, uint64_t committed,
				 uint64_t used)
{
	struct gcbpf_registry *registry = &gcbpf_shared_.registry;
	uint32_t index = gcbpf_enter_(registry->allocators, 0, GCBPF_ALLOCATORS - 1,
				      &registry->summary.allocators_used, name ? name : "", 0);
	const uint64_t bytes[3] = {reserved, committed, used};
	int i;

	gcbpf_raise_(&registry->summary.allocators_used, index + 1);
	for (i = 0; i < 3; i++) {
		if (!add)
			__atomic_store_n(&registry->memory[index][i], bytes[i], __ATOMIC_RELAXED);
		else if (bytes[i])
			__atomic_fetch_add(&registry->memory[index][i], bytes[i], __ATOMIC_RELAXED);
	}
}

GCBPF_INLINE_ uint64_t gcbpf_float_bits_(double value)
{
	uint64_t bits;

	__builtin_memcpy(&bits, &value, sizeof(bits));
	return bits;
}

/* madvise(MADV_WIPEONFORK), so that a child starts from zero. */
GCBPF_INLINE_ void gcbpf_wipe_on_fork_(const void *address, uint64_t bytes)
{
#ifdef __x86_64__
	uint64_t call = 28;

	__asm__ __volatile__("syscall"
			     : "+a"(call)
			     : "D"(address), "S"(bytes), "d"(18L)
			     : "rcx", "r11", "memory");
#else
	__asm__ __volatile__("mov x0, %0\nmov x1, %1\nmov x2, 18\nmov x8, 233\nsvc 0"
			     :
			     : "r"(address), "r"(bytes)
			     : "x0", "x1", "x2", "x8", "memory");
#endif
}

#ifndef GCBPF_NO_CLOCK

#define GCBPF_FIRST_BEGINS_ 4
#define GCBPF_JOURNALS_BYTES_ (9 * GCBPF_PAGE_)

typedef char gcbpf_room_check_[GCBPF_SLOTS * sizeof(struct gcbpf_journal) <= GCBPF_JOURNALS_BYTES_
				       ? 1
				       : -1];
__asm__(GCBPF_DEFINE_("gcbpf_room_", ".bss.gcbpf_room_", "aw", "nobits", "8", "10 * 65536"));
__asm__(GCBPF_DEFINE_("gcbpf_timing_", ".probes", "aw", "progbits", "4", "4"));
__asm__(GCBPF_DEFINE_("gcbpf_journal_", ".tbss.gcbpf_journal_", "awT", "nobits", "8", "8"));
/* Linkers put notes before all that is constant, and relocated constants after it. */
__asm__(GCBPF_DEFINE_AS_("gcbpf_lowest_", ".note.gcbpf_lowest_", "a", "note", "4",
			 ".4byte 6, 0, 2\n.asciz \"gcbpf\"\n.balign 4"));
__asm__(GCBPF_DEFINE_("gcbpf_highest_", ".data.rel.ro.gcbpf_highest_", "aw", "progbits", "1", "1"));
extern char gcbpf_room_[GCBPF_JOURNALS_BYTES_ + GCBPF_PAGE_] GCBPF_HIDDEN_;
extern volatile uint16_t gcbpf_timing_ GCBPF_HIDDEN_;
extern __thread struct gcbpf_journal *gcbpf_journal_ GCBPF_HIDDEN_ GCBPF_TLS_;
extern const char gcbpf_lowest_[] GCBPF_HIDDEN_, gcbpf_highest_[] GCBPF_HIDDEN_;

#ifdef __x86_64__
#define GCBPF_READ_STACK_ "mov{q %%rsp, %0| %0, rsp}"
#define GCBPF_RARELY_ (1ULL << 28) /* ticks; about a tenth of a second */

GCBPF_INLINE_ uint64_t gcbpf_ticks_(void)
{
	return __builtin_ia32_rdtsc();
}
#else
#define GCBPF_READ_STACK_ "mov %0, sp"
#define GCBPF_RARELY_ (gcbpf_ticks_per_second_() / 8)

GCBPF_INLINE_ uint64_t gcbpf_ticks_(void)
{
	uint64_t ticks;

	__asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

GCBPF_INLINE_ uint64_t gcbpf_ticks_per_second_(void)
{
	uint64_t ticks;

	__asm__("mrs %0, cntfrq_el0" : "=r"(ticks));
	return ticks;
}
#endif

/* Any other name may have changed by the time that a tracer reads it. */
GCBPF_INLINE_ int gcbpf_is_constant_(uint64_t name)
{
	return !name || (name >= (uintptr_t)gcbpf_lowest_ && name < (uintptr_t)gcbpf_highest_);
}

/* The first journal stays empty, for the threads that find no other free. */
GCBPF_RARE_ struct gcbpf_journal *gcbpf_open_journal_(void)
{
	struct gcbpf_journal *journals = (struct gcbpf_journal *)gcbpf_first_page_(gcbpf_room_);
	struct gcbpf_journal *journal = &journals[gcbpf_number_thread_()];
	struct gcbpf_journal_head *head = &journal->head;

	head->is_busy = journal == journals;
	head->is_in_span = head->is_in_gc = head->first_begins = 0;
	head->sampled_ticks = head->seen_ticks = head->paused_ticks = 0;
	head->handed = head->written;
	head->magic = GCBPF_JOURNAL_MAGIC;
	return gcbpf_journal_ = journal;
}

/*
 * Whether a begin can wait for its end. The first few trap, and then one now and then, since only
 * that shows the tracer how much of a span is spent on a CPU.
 */
GCBPF_INLINE_ int gcbpf_note_begin_(struct gcbpf_journal_head *head, enum gcbpf_entry_kind kind,
				    uint64_t name, uint64_t ticks)
{
	head->is_in_span = 1;
	if (kind == GCBPF_ENTRY_GC || (kind == GCBPF_ENTRY_PAUSE && !head->is_in_gc)) {
		head->is_in_gc = kind == GCBPF_ENTRY_GC;
		head->paused_name = gcbpf_is_constant_(name) ? name : 0;
		head->paused_ticks = ticks;
	}
	if (head->first_begins < GCBPF_FIRST_BEGINS_)
		head->first_begins++;
	else if (ticks - head->sampled_ticks < GCBPF_RARELY_)
		return 1;
	head->sampled_ticks = head->seen_ticks = ticks;
	return 0;
}

GCBPF_INLINE_ void gcbpf_note_end_(struct gcbpf_journal_head *head, enum gcbpf_entry_kind kind)
{
	head->is_in_span = 0;
	if (kind == GCBPF_ENTRY_GC_END || (kind == GCBPF_ENTRY_PAUSE_END && !head->is_in_gc)) {
		head->paused_ticks = 0;
		head->is_in_gc = 0;
	}
}

GCBPF_INLINE_ int gcbpf_write_entry_(struct gcbpf_journal *journal, enum gcbpf_entry_kind kind,
				     uint64_t first, uint64_t second, uint64_t stack)
{
	struct gcbpf_journal_head *head = &journal->head;
	struct gcbpf_entry *entry = &journal->entries[head->written % GCBPF_ENTRIES];
	const uint64_t ticks = gcbpf_ticks_();
	const int has_name = kind != GCBPF_ENTRY_HEAP && kind != GCBPF_ENTRY_LIVE;

	if (kind <= GCBPF_ENTRY_GC ? !gcbpf_note_begin_(head, kind, first, ticks)
				   : kind > GCBPF_ENTRY_PHASE_END && !head->is_in_span)
		return 0;
	/* A tracer knows only the journals that it has been handed. */
	if (!head->seen_ticks || ticks - head->seen_ticks >= GCBPF_RARELY_) {
		head->seen_ticks = ticks;
		return 0;
	}
	if ((has_name && !gcbpf_is_constant_(first)) ||
	    (kind == GCBPF_ENTRY_GC && !gcbpf_is_constant_(second)) ||
	    head->written - head->handed >= GCBPF_ENTRIES)
		return 0;
	entry->ticks = ticks;
	entry->first = first;
	entry->second = second;
	entry->place = stack << 8 | (uint64_t)kind;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	head->written++;
	return 1;
}

/* Null if the event has been written down. Otherwise it must trap, and hand this over. */
GCBPF_RARE_ struct gcbpf_journal *gcbpf_time_(enum gcbpf_entry_kind kind, uint64_t first,
					      uint64_t second, uint64_t stack)
{
	struct gcbpf_journal *journal = gcbpf_journal_;
	int is_written;

	if (!journal || !journal->head.magic)
		journal = gcbpf_open_journal_();
	if (kind >= GCBPF_ENTRY_KINDS) {
		gcbpf_note_end_(&journal->head, kind);
		return journal;
	}
	/* A signal has interrupted another macro. */
	if (journal->head.is_busy)
		return journal;
	journal->head.is_busy = 1;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	is_written = gcbpf_write_entry_(journal, kind, first, second, stack);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	journal->head.is_busy = 0;
	return is_written ? GCBPF_NULL_ : journal;
}

static __attribute__((constructor(101), used)) void gcbpf_load_timing_(void)
{
	if (!gcbpf_shared_.owners.of[0]) {
		gcbpf_shared_.owners.of[0] = (uintptr_t)gcbpf_first_page_(gcbpf_room_);
		gcbpf_wipe_on_fork_(gcbpf_first_page_(gcbpf_room_), GCBPF_JOURNALS_BYTES_);
	}
	/* clang-format off */
	__asm__ __volatile__(
		".ifndef gcbpf_timing_switch_\n"
		".pushsection .text.gcbpf_timing_switch_,\"axG\",%%progbits,gcbpf_timing_switch_,comdat\n"
		".weak gcbpf_timing_switch_\n.hidden gcbpf_timing_switch_\n.balign 4\n"
		"gcbpf_timing_switch_:\n990: nop\n"
		GCBPF_DESCRIBE_("gcbpf_timed", "switch", "gcbpf_timing_", "")
		".popsection\n.endif\n"
		".reloc ., BFD_RELOC_NONE, gcbpf_timing_switch_\nnop\n"
		: : "r"(gcbpf_gates_)); /* which keeps the semaphores at the start of a page */
	/* clang-format on */
}

/* The plain probe is for other tracers, and a second note there tells gcbpf to pass it over. */
#define GCBPF_TIMED_(probe, arguments, kind, first, second, hand_over, ...)                       \
	do {                                                                                      \
		const uint64_t gcbpf_a_ = (uint64_t)(first), gcbpf_b_ = (uint64_t)(second);       \
		struct gcbpf_journal *gcbpf_own_;                                                 \
		uint64_t gcbpf_word_;                                                             \
		GCBPF_ASM_(GCBPF_NOTE_(probe, "0", arguments)                                     \
				   GCBPF_DESCRIBE_("gcbpf_timed", "plain", "0", "")               \
			   :                                                                      \
			   : __VA_ARGS__                                                          \
			   : "memory");                                                           \
		if (__builtin_expect(!gcbpf_timing_, 1))                                          \
			break;                                                                    \
		__asm__ __volatile__(GCBPF_READ_STACK_ : "=r"(gcbpf_word_));                      \
		gcbpf_own_ = gcbpf_time_(GCBPF_ENTRY_##kind, gcbpf_a_, gcbpf_b_, gcbpf_word_);    \
		if (!gcbpf_own_)                                                                  \
			break;                                                                    \
		gcbpf_word_ = (uint64_t)gcbpf_own_->head.handed << 32 | gcbpf_own_->head.written; \
		hand_over(probe);                                                                 \
		gcbpf_own_->head.handed = (uint32_t)gcbpf_word_;                                  \
	} while (0)

/* The timed probe has two arguments as the plain one does, then the journal, its counts and the
 * time. */
#define GCBPF_TIMED_PROBE_(probe, more, a, b, ...)                                              \
	GCBPF_ASM_("990: nop\n" GCBPF_DESCRIBE_("gcbpf_timed", probe, "0",                      \
						"8@%0 8@%1 8@%2 8@%3 8@%4" more)                \
		   :                                                                            \
		   : GCBPF_IN_(a), GCBPF_IN_(b), GCBPF_IN_(gcbpf_own_), GCBPF_IN_(gcbpf_word_), \
		     GCBPF_IN_(gcbpf_ticks_()), __VA_ARGS__                                     \
		   : "memory")
#define GCBPF_HAND_OVER_(probe) GCBPF_TIMED_PROBE_(probe, "", gcbpf_a_, gcbpf_b_, "i"(0))
/* An end has the last entry too, which spares the tracer a read if that is its begin. */
#define GCBPF_LAST_ (&gcbpf_own_->entries[((uint32_t)gcbpf_word_ - 1) % GCBPF_ENTRIES])
#define GCBPF_HAND_OVER_WITH_LAST_(probe)                                          \
	GCBPF_TIMED_PROBE_(probe, " 8@%5", GCBPF_LAST_->first, GCBPF_LAST_->place, \
			   GCBPF_IN_(GCBPF_LAST_->ticks))

#define GCBPF_TIMED_END_(probe, kind) \
	GCBPF_TIMED_(probe, "", kind, 0, 0, GCBPF_HAND_OVER_WITH_LAST_, "i"(0))
#define GCBPF_TIMED0_(probe, kind, first) \
	GCBPF_TIMED_(probe, "", kind, first, 0, GCBPF_HAND_OVER_, "i"(0))
#define GCBPF_TIMED1_(probe, kind, a) \
	GCBPF_TIMED_(probe, "8@%0", kind, a, 0, GCBPF_HAND_OVER_, GCBPF_IN_(gcbpf_a_))
#define GCBPF_TIMED2_(probe, kind, a, b)                                                    \
	GCBPF_TIMED_(probe, "8@%0 8@%1", kind, a, b, GCBPF_HAND_OVER_, GCBPF_IN_(gcbpf_a_), \
		     GCBPF_IN_(gcbpf_b_))

#endif /* GCBPF_NO_CLOCK */

static __attribute__((constructor(101), used)) void gcbpf_load_(void)
{
	struct gcbpf_summary *summary = &gcbpf_shared_.registry.summary;

	if (summary->users++)
		return;
	gcbpf_wipe_on_fork_(gcbpf_slots_(), GCBPF_SLOTS * sizeof(struct gcbpf_slot));
	gcbpf_raise_(&summary->types_used, 1);
	summary->slots = (uintptr_t)gcbpf_slots_();
	summary->magic = GCBPF_MAGIC;
	GCBPF_PROBE1_("registry_open", summary);
	/* clang-format off */
	__asm__ __volatile__(
		".ifndef gcbpf_switches_\n"
		".pushsection .text.gcbpf_switches_,\"axG\",%%progbits,gcbpf_switches_,comdat\n"
		".weak gcbpf_switches_\n.hidden gcbpf_switches_\n.balign 4\ngcbpf_switches_:\n"
		".pushsection .note.gcbpf,\"?\",\"note\"\n" /* where the registry is */
		".balign 4\n.4byte 6, 8, 1\n.asciz \"gcbpf\"\n.balign 4\n.8byte gcbpf_shared_\n"
		".popsection\n"
		/* A tracer raises a counting semaphore by attaching to a nop that never runs. */
		".set .Lgcbpf_gate, 0\n"
		".irp event,alloc,chunk_new,chunk_reused,chunk_marked,chunk_swept,chunk_freed,"
		"heap_created,heap_disposed,object_new,object_freed,array_new,array_freed,"
		"weak_new,weak_freed\n"
		GCBPF_NOTE_("count_\\event", "gcbpf_gates_+.Lgcbpf_gate", "")
		".set .Lgcbpf_gate, .Lgcbpf_gate+4\n.endr\n"
		".popsection\n.endif\n"
		".reloc ., BFD_RELOC_NONE, gcbpf_switches_\nnop\n" : :);
	/* clang-format on */
}

static __attribute__((destructor(101), used)) void gcbpf_unload_(void)
{
	if (!--gcbpf_shared_.registry.summary.users)
		GCBPF_PROBE1_("registry_close", &gcbpf_shared_.registry.summary);
}

#ifdef __cplusplus
}
#endif

/* `first` is evaluated only for the event's own probe. */
#define GCBPF_GATED_(probe, gate, first, second, count)                                            \
	do {                                                                                       \
		const uint64_t gcbpf_bytes_ = (uint64_t)(second);                                  \
		const uint32_t gcbpf_gate_ = gcbpf_gates_[gate];                                   \
		if (__builtin_expect(gcbpf_gate_ != 0, 0)) {                                       \
			if (__builtin_expect((gcbpf_gate_ & GCBPF_COUNTED_) != 0, 1))              \
				count;                                                             \
			if (__builtin_expect((gcbpf_gate_ & GCBPF_PROBED_) != 0, 0))               \
				GCBPF_ASM_(                                                        \
					GCBPF_NOTE_(probe, "gcbpf_gates_+2+4*" #gate, "8@%0 8@%1") \
					:                                                          \
					: GCBPF_IN_(first), GCBPF_IN_(gcbpf_bytes_));              \
		}                                                                                  \
	} while (0)
/* The arguments are evaluated once, traced or not, so tracing cannot change what a program does. */
#define GCBPF_SIZED_(probe, gate, address, bytes)                                        \
	do {                                                                             \
		const uint64_t gcbpf_address_ = (uint64_t)(address);                     \
		GCBPF_GATED_(probe, gate, gcbpf_address_, bytes,                         \
			     gcbpf_count_size_((enum gcbpf_event)(gate), gcbpf_bytes_)); \
	} while (0)
/* The probe's first argument is the name, which lies just past the hash. */
#define GCBPF_TYPED_(probe, gate, type, bytes)                                                    \
	do {                                                                                      \
		const gcbpf_type gcbpf_named_ = (type);                                           \
		GCBPF_GATED_(probe, gate, gcbpf_named_ ? gcbpf_named_->text : GCBPF_NULL_, bytes, \
			     gcbpf_count_type_((enum gcbpf_type_event)((gate)-GCBPF_EVENTS),      \
					       gcbpf_named_, gcbpf_bytes_));                      \
	} while (0)
#define GCBPF_MEMORY_(name, add, reserved, committed, used) \
	gcbpf_memory_(name, add, (uint64_t)(reserved), (uint64_t)(committed), (uint64_t)(used))
#define GCBPF_TYPE(name) gcbpf_type_(name)
#define GCBPF_FLOAT_BITS_(value) gcbpf_float_bits_((double)(value))

#else /* disabled */

#define GCBPF_UNUSED_(value) ((void)sizeof(0 ? ((void)(value), 0) : 0))
#define GCBPF_PROBE0_(probe) ((void)0)
#define GCBPF_PROBE1_(probe, a) GCBPF_UNUSED_(a)
#define GCBPF_PROBE2_(probe, a, b) (GCBPF_UNUSED_(a), GCBPF_UNUSED_(b))
#define GCBPF_PROBE3_(probe, a, b, c) (GCBPF_UNUSED_(a), GCBPF_UNUSED_(b), GCBPF_UNUSED_(c))
#define GCBPF_SIZED_(probe, gate, first, bytes) GCBPF_PROBE2_(probe, first, bytes)
#define GCBPF_TYPED_(probe, gate, type, bytes) GCBPF_PROBE2_(probe, type, bytes)
#define GCBPF_MEMORY_(name, add, reserved, committed, used) \
	(GCBPF_UNUSED_(name), GCBPF_PROBE3_("", reserved, committed, used))
#define GCBPF_TYPE(name) (GCBPF_UNUSED_(name), (gcbpf_type)GCBPF_NULL_)
#define GCBPF_FLOAT_BITS_(value) (value)

#endif

#ifndef GCBPF_TIMED_
#define GCBPF_TIMED_END_(probe, kind) GCBPF_PROBE0_(probe)
#define GCBPF_TIMED0_(probe, kind, first) GCBPF_PROBE0_(probe)
#define GCBPF_TIMED1_(probe, kind, a) GCBPF_PROBE1_(probe, a)
#define GCBPF_TIMED2_(probe, kind, a, b) GCBPF_PROBE2_(probe, a, b)
#endif

#define GCBPF_REQUESTED() GCBPF_PROBE0_("requested")
#define GCBPF_GC_BEGIN(name, cause) GCBPF_TIMED2_("gc_begin", GC, name, cause)
#define GCBPF_GC_END() GCBPF_TIMED_END_("gc_end", GC_END)
#define GCBPF_CYCLE_BEGIN(name, cause) GCBPF_PROBE2_("cycle_begin", name, cause)
#define GCBPF_CYCLE_END() GCBPF_PROBE0_("cycle_end")
#define GCBPF_PAUSE_BEGIN(name) GCBPF_TIMED1_("pause_begin", PAUSE, name)
#define GCBPF_PAUSE_END() GCBPF_TIMED_END_("pause_end", PAUSE_END)
#define GCBPF_CONCURRENT_BEGIN(name) GCBPF_TIMED1_("concurrent_begin", CONCURRENT, name)
#define GCBPF_CONCURRENT_END() GCBPF_TIMED_END_("concurrent_end", OTHER_END)
#define GCBPF_STALL_BEGIN(name) GCBPF_TIMED1_("stall_begin", STALL, name)
#define GCBPF_STALL_END() GCBPF_TIMED_END_("stall_end", OTHER_END)
#define GCBPF_PHASE_BEGIN(name) GCBPF_TIMED1_("phase_begin", PHASE, name)
#define GCBPF_PHASE_END() GCBPF_TIMED0_("phase_end", PHASE_END, 0)
#define GCBPF_WORLD_STOPPED() GCBPF_TIMED0_("world_stopped", STOPPED, GCBPF_STOPPING_NAME)

#define GCBPF_PAUSE_BEGIN_FOR(address, name) GCBPF_PROBE2_("pause_begin_for", address, name)
#define GCBPF_PAUSE_END_FOR(address) GCBPF_PROBE1_("pause_end_for", address)
#define GCBPF_CONCURRENT_BEGIN_FOR(address, name) \
	GCBPF_PROBE2_("concurrent_begin_for", address, name)
#define GCBPF_CONCURRENT_END_FOR(address) GCBPF_PROBE1_("concurrent_end_for", address)
#define GCBPF_STALL_BEGIN_FOR(address, name) GCBPF_PROBE2_("stall_begin_for", address, name)
#define GCBPF_STALL_END_FOR(address) GCBPF_PROBE1_("stall_end_for", address)

#define GCBPF_HEAP(bytes_before, bytes_after) GCBPF_TIMED2_("heap", HEAP, bytes_before, bytes_after)
#define GCBPF_LIVE(bytes) GCBPF_TIMED1_("live", LIVE, bytes)
#define GCBPF_COUNT(name, n) GCBPF_TIMED2_("count", COUNT, name, n)

#define GCBPF_ALLOC(bytes) GCBPF_SIZED_("alloc", 0, 0, bytes)
#define GCBPF_CHUNK_NEW(address, bytes) GCBPF_SIZED_("chunk_new", 1, address, bytes)
#define GCBPF_CHUNK_REUSED(address, bytes) GCBPF_SIZED_("chunk_reused", 2, address, bytes)
#define GCBPF_CHUNK_MARKED(address, bytes) GCBPF_SIZED_("chunk_marked", 3, address, bytes)
#define GCBPF_CHUNK_SWEPT(address, bytes) GCBPF_SIZED_("chunk_swept", 4, address, bytes)
#define GCBPF_CHUNK_FREED(address, bytes) GCBPF_SIZED_("chunk_freed", 5, address, bytes)
#define GCBPF_HEAP_CREATED(address, bytes) GCBPF_SIZED_("heap_created", 6, address, bytes)
#define GCBPF_HEAP_DISPOSED(address, bytes) GCBPF_SIZED_("heap_disposed", 7, address, bytes)

#define GCBPF_OBJECT_NEW(type, bytes) GCBPF_TYPED_("object_new", 8, type, bytes)
#define GCBPF_OBJECT_FREED(type, bytes) GCBPF_TYPED_("object_freed", 9, type, bytes)
#define GCBPF_ARRAY_NEW(type, bytes) GCBPF_TYPED_("array_new", 10, type, bytes)
#define GCBPF_ARRAY_FREED(type, bytes) GCBPF_TYPED_("array_freed", 11, type, bytes)
#define GCBPF_WEAK_NEW(type) GCBPF_TYPED_("weak_new", 12, type, 0)
#define GCBPF_WEAK_FREED(type) GCBPF_TYPED_("weak_freed", 13, type, 0)

#define GCBPF_MEMORY(name, reserved, committed, used) \
	GCBPF_MEMORY_(name, 0, reserved, committed, used)
#define GCBPF_MEMORY_ADD(name, reserved, committed, used) \
	GCBPF_MEMORY_(name, 1, reserved, committed, used)

#define GCBPF_MARK(name) GCBPF_PROBE1_("mark", name)
#define GCBPF_INT(name, value) GCBPF_PROBE2_("int", name, (int64_t)(value))
#define GCBPF_FLOAT(name, value) GCBPF_PROBE2_("float", name, GCBPF_FLOAT_BITS_(value))
#define GCBPF_BOOL(name, value) GCBPF_PROBE2_("bool", name, !!(value))
#define GCBPF_STRING(name, value) GCBPF_PROBE2_("string", name, value)
#define GCBPF_INTS(name, array, length) GCBPF_PROBE3_("ints", name, array, length)
#define GCBPF_FLOATS(name, array, length) GCBPF_PROBE3_("floats", name, array, length)
#define GCBPF_BOOLS(name, array, length) GCBPF_PROBE3_("bools", name, array, length)
#define GCBPF_STRINGS(name, array, length) GCBPF_PROBE3_("strings", name, array, length)

#endif /* GCBPF_LAYOUT_ONLY */
#endif
