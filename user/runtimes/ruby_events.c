/*
 * An event is told by a call that has its number as the second argument. In nearly every build a
 * test of that bit guards the call, and its branch is the place. The numbers are part of Ruby's C
 * API, so this needs no symbol, and holds however the collector's functions were inlined.
 */
#include "runtimes/ruby_events.h"

#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "resolve/registers.h"

#define FURTHEST 24		  /* instructions from a guard to its call */
#define TELLER "rb_gc_event_hook" /* from 3.4; it has the guard, unless that is inlined */

/* Follows jumps, and steps over calls and the branches that leave when there is no frame. */
static bool ruby_events_leads_to(const GArray *code, u64 address, const struct decoded *number)
{
	for (int i = 0; i < FURTHEST && address != number->address; i++) {
		const struct decoded *at = code_at(code, address);

		if (!at || at->flow == FLOW_RETURN || at->flow == FLOW_TRAP ||
		    at->tested_bits == (u64)number->constant)
			return false;
		address = at->flow == FLOW_JUMP ? at->target : address + at->size;
	}
	return address == number->address;
}

/* The first instruction from `at` on that is not a plain one, or NULL. */
static const struct decoded *ruby_events_end_of_run(const GArray *code, const struct decoded *at)
{
	while (at && at->flow == FLOW_NEXT)
		at = code_at(code, at->address + at->size);
	return at;
}

static void ruby_events_add(GArray *places, u64 address)
{
	for (guint i = 0; i < places->len; i++)
		if (g_array_index(places, u64, i) == address)
			return;
	g_array_append_val(places, address);
}

static bool ruby_events_add_guards(const GArray *code, const struct decoded *number, GArray *places)
{
	bool is_guarded = false;

	code_for_each(test, code) {
		const struct decoded *branch = test->tested_bits == (u64)number->constant
						       ? ruby_events_end_of_run(code, test)
						       : NULL;

		if (branch && branch->flow == FLOW_BRANCH &&
		    (ruby_events_leads_to(code, branch->target, number) ||
		     ruby_events_leads_to(code, branch->address + branch->size, number))) {
			ruby_events_add(places, branch->address);
			is_guarded = true;
		}
	}
	return is_guarded;
}

static void ruby_events_add_call(const struct image *image, const GArray *code,
				 const struct decoded *call, GArray *places)
{
	g_autoptr(GArray) calls = locate_calls(image, code, TELLER);
	const u64 after = call->is_emulated ? 0 : emulated_after_call(code, call, 0);

	if (code_at(calls, call->address))
		ruby_events_add(places, after ? after : call->address);
}

struct ruby_places ruby_events_find(const struct image *image, enum ruby_event event)
{
	g_autoptr(GArray) numbers = code_setters_of(image, event);
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(u64));
	struct ruby_places places = {0};

	code_for_each(number, numbers) {
		g_autoptr(GArray) code = code_around(image, number->address);
		const struct decoded *call =
			ruby_events_end_of_run(code, code_at(code, number->address));

		if (call && (call->flow == FLOW_CALL || call->flow == FLOW_JUMP) &&
		    code_setter(code, call, registers_argument(1)) ==
			    code_at(code, number->address) &&
		    !ruby_events_add_guards(code, number, found))
			ruby_events_add_call(image, code, call, found);
	}
	for (; found->len <= RUBY_EVENT_PLACES && places.count < found->len; places.count++)
		places.addresses[places.count] = g_array_index(found, u64, places.count);
	return places;
}
