/*
 * Reading a file's machine code: for probing returns, and for finding functions that have no
 * symbol. A breakpoint inside an instruction would corrupt the target, so every address given here
 * comes from decoding a function from its start.
 *
 * Each result is a GArray of struct decoded, and is empty if there is nothing that can be trusted.
 */
#ifndef RESOLVE_CODE_H
#define RESOLVE_CODE_H

#include "resolve/machine.h"
#include "resolve/unwind.h"

#define code_for_each(item, code)                                         \
	for (const struct decoded *item = (struct decoded *)(code)->data; \
	     item && item < (struct decoded *)(code)->data + (code)->len; item++)

GArray *code_decode(const struct image *image, u64 address, u64 size);

bool code_is_emulated(const struct image *image, u64 address);
bool code_in_section(const struct image *image, const char *name, u64 address);
bool code_in_plt(const struct image *image, u64 address);

/* As code_decode(), followed by the function's fragments, such as its .cold part. */
GArray *code_function(const struct image *image, u64 address, u64 size);

/* The same for the function that holds an address. */
GArray *code_around(const struct image *image, u64 address);

/* The instruction that holds an address, or NULL. */
const struct decoded *code_at(const GArray *code, u64 address);

/* Whether an instruction of code_function() leaves it: a return, or a tail call. */
bool code_is_exit(const GArray *code, const struct decoded *instruction);

/* The first instruction that calls or jumps to an address, or NULL. */
const struct decoded *code_first_call(const GArray *code, u64 target);

/* The last instruction to set a register in the straight run before `call`, or NULL. */
const struct decoded *code_setter(const GArray *code, const struct decoded *call, int slot);

/* Where the first jump table in the code leads for a number, which must be in range; or NULL. */
const struct decoded *code_case(const struct image *image, const GArray *code, u64 number);

/* In all of a file: the calls, long jumps and, on x86-64, operands that name an address. */
GArray *code_uses_of(const struct image *image, u64 address);

/* With those on arm64 that make the address in two steps, unless a jump lies between the two. */
GArray *code_some_uses_of(const struct image *image, u64 address);

/* In all of a file: the instructions that put a number with one bit in a register. */
GArray *code_setters_of(const struct image *image, u32 bit);

/* The calls and tail calls of an imported function, with a PLT or without. */
GArray *code_calls_of_import(const struct image *image, const char *name);

#endif
