/* Short integer names, and the words that every stage uses. */
#ifndef GCBPF_TYPES_H
#define GCBPF_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int32_t s32;
typedef int64_t s64;

#define NS_PER_US 1000UL
#define NS_PER_MS 1000000UL
#define NS_PER_SECOND 1000000000UL

#define COMM_SIZE 16
#define NAME_SIZE 64  /* a name is cut to this, with its terminator */
#define SPAN_DEPTH 12 /* a top-level span and eleven levels of phases */

enum span_type {
	SPAN_PAUSE,
	SPAN_CONCURRENT,
	SPAN_STALL,
	SPAN_OTHER_STOP,
	SPAN_TYPES,
	SPAN_PHASE = SPAN_TYPES, /* in a step only: takes the type of its parent */
};

enum value_kind {
	VALUE_MARK,
	VALUE_INT,
	VALUE_FLOAT,
	VALUE_BOOL,
	VALUE_STRING,
};

/*
 * The kernel side knows a name by 64 bits, and user space turns them into text.
 *   label:  a number, and the table of a hooked file that names such numbers
 *   static: the address of a string in a read-only part of a hooked file. It is read from the
 *           file, so it costs the target nothing and its page need not be resident.
 *   hashed: any other string. Its text is in a ROW_NAME.
 */
#define NAME_UNKNOWN 0ULL
#define NAME_OTHER 1ULL
#define NAME_KIND_SHIFT 62
#define NAME_FILE_SHIFT 44
#define NAME_LABEL_SHIFT 32
#define NAME_ADDRESS_MASK ((1ULL << NAME_FILE_SHIFT) - 1)

enum name_kind {
	NAME_SPECIAL,
	NAME_LABEL,
	NAME_STATIC,
	NAME_HASHED,
};

/*
 * A process's identity: its PID in gcbpf's namespace, then 32 bits of its start time, which tell
 * reused PIDs apart. The low byte is zero, or the index of one of its runtimes.
 */
#define IDENTITY_PID_SHIFT 40
#define IDENTITY_BIRTH_SHIFT 8
#define IDENTITY_RUNTIME_MASK 0xffULL

#endif
