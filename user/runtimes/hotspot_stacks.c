/*
 * A thread asks for a pause by handing the VM thread an operation, which lies on its own stack, and
 * waits until that is done. So the VM thread walks the requester as the stop ends. That takes no
 * trap of its own, cannot mistake the requester, and by then the cause and the kind are known.
 * ZGC and Shenandoah are asked for a cycle instead. There the requester walks itself.
 */
#include "runtimes/hotspot_stacks.h"

#include <string.h>

#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "resolve/registers.h"
#include "runtimes/hotspot_frames.h"
#include "runtimes/hotspot_names.h"

#define OWN_THREAD LATE_THREAD	  /* for a Java thread, which never stops the others */
#define IN_SYSTEM_GC CAUSE_SO_FAR /* likewise */
#define OPERATION_REQUESTER 8	  /* after the table of virtual functions */
#define LEAST_HUMONGOUS_WORDS (256 << 7)
#define FURTHEST_ALLOCATOR 4096
#define SLEEP "_ZN2os17naked_short_sleepEl"

struct threads {
	struct word at, end, next;
};

static u32 hotspot_stacks_version(const struct planner *planner)
{
	return planner->runtime->facts[HOTSPOT_FACT_VERSION];
}

static void hotspot_stacks_cancel_if(struct walker *w, struct word a, enum walk_code test,
				     struct word b)
{
	WALKER_IF(w, a, test, b)
		walker_tell(w, WALK_CANCEL, WORD(0));
}

static struct walker *hotspot_stacks_new_walker(struct planner *planner)
{
	struct walker *w = walker_new(planner);

	hotspot_stacks_cancel_if(w, PARAMETER(VM_THREAD_ANCHOR), WALK_IF_EQUAL, WORD(0));
	return w;
}

/* The Java threads are in an array, or before JDK 13 in a chain. */
static struct threads hotspot_stacks_list_threads(struct walker *w)
{
	const struct threads threads = {PARAMETER(VM_FIRST_THREAD), walker_variable(w, WORD(0)),
					PARAMETER(VM_THREAD_NEXT)};

	WALKER_IF(w, threads.next, WALK_IF_EQUAL, WORD(0)) {
		const struct word list = LOAD(WORD(0), VM_THREAD_LIST, 8);

		walker_assign(w, threads.at, LOAD(list, VM_LIST_THREADS, 8));
		walker_assign(w, threads.end,
			      ADD(threads.at, WORDS(LOAD(list, VM_LIST_LENGTH, 4))));
	}
	return threads;
}

/* Cancels the walk after the last. */
static struct word hotspot_stacks_next_thread(struct walker *w, const struct threads *threads)
{
	hotspot_stacks_cancel_if(w, threads->at, WALK_IF_EQUAL, threads->end);
	const struct word thread = walker_try_load(w, threads->at, 0, 8);

	hotspot_stacks_cancel_if(w, thread, WALK_IF_EQUAL, WORD(0));
	WALKER_IF(w, threads->next, WALK_IF_EQUAL, WORD(0)) {
		walker_assign(w, threads->at, walker_plus(threads->at, 8));
		walker_else(w);
		walker_assign(w, threads->at, ADD(thread, threads->next));
	}
	return thread;
}

/* Opens a block that runs unless the address is on the stack of what may be a thread. */
#define UNLESS_ON_STACK(thread, address)                                                        \
	WALKER_IF(w,                                                                            \
		  MINUS(walker_try_load(w, ADD(thread, PARAMETER(VM_THREAD_STACK_BASE)), 0, 8), \
			address),                                                               \
		  WALK_IF_NOT_BELOW,                                                            \
		  walker_try_load(w, ADD(thread, PARAMETER(VM_THREAD_STACK_SIZE)), 0, 8))

/* By its stack, which needs nothing of the C library's. Cancels the walk if it is not Java's. */
static struct word hotspot_stacks_own_thread(struct walker *w)
{
	const struct word sp = walker_slot(w, registers_stack_pointer());
	const struct word thread = walker_slot(w, OWN_THREAD);

	UNLESS_ON_STACK(thread, sp) {
		const struct threads threads = hotspot_stacks_list_threads(w);

		WALKER_LOOP(w) {
			walker_assign(w, thread, hotspot_stacks_next_thread(w, &threads));
			UNLESS_ON_STACK(thread, sp) {
				walker_else(w);
				walker_break(w);
			}
		}
		walker_keep(w, OWN_THREAD, thread);
	}
	return thread;
}

static void hotspot_stacks_name_thread(struct walker *w, struct word thread)
{
	walker_tell(w, WALK_SET_THREAD_ID,
		    LOAD(LOAD(thread, VM_THREAD_NATIVE, 8), VM_NATIVE_ID, 4));
}

/*
 * From JDK 11 an allocator lies on the stack, below the Java frames. It has the thread (after the
 * heap, at first), the class and the size. Remains of an earlier one would make two that differ.
 */
static void hotspot_stacks_tell_humongous(struct walker *w, u64 allocators, struct word thread,
					  struct word java_sp)
{
	const struct word wanted = walker_address(w, allocators + 2 * sizeof(u64));
	const struct word class = walker_variable(w, WORD(0)), words = walker_variable(w, WORD(0));
	const struct word at = walker_variable(w, WALKER_ARGUMENT);

	WALKER_LOOP(w) {
		walker_assign(w, at, walker_plus(at, 8));
		walker_break_if(w, MINUS(java_sp, at), WALK_IF_NOT_BELOW, WORD(FURTHEST_ALLOCATOR));
		walker_continue_if(w, walker_load(w, at, 0, 8), WALK_IF_DIFFERENT, wanted);
		WALKER_IF(w, walker_load(w, at, 8, 8), WALK_IF_DIFFERENT, thread)
			walker_assign(w, at, walker_plus(at, 8));
		walker_continue_if(w, walker_load(w, at, 8, 8), WALK_IF_DIFFERENT, thread);
		const struct word its_class = walker_load(w, at, 16, 8);
		const struct word its_words = walker_load(w, at, 24, 8);

		walker_continue_if(w, walker_plus(its_words, -LEAST_HUMONGOUS_WORDS),
				   WALK_IF_NOT_BELOW, WORD(G_MAXINT32));
		WALKER_IF(w, class, WALK_IF_DIFFERENT, WORD(0))
			WALKER_IF(w, ADD(class, words), WALK_IF_DIFFERENT,
				  ADD(its_class, its_words)) {
				walker_assign(w, class, WORD(0));
				walker_break(w);
			}
		walker_assign(w, class, its_class);
		walker_assign(w, words, its_words);
	}
	WALKER_IF(w, class, WALK_IF_DIFFERENT, WORD(0)) {
		walker_tell(w, WALK_SET_AMOUNT, WORDS(words));
		hotspot_names_tell_class(w, class);
	}
}

/* Its argument is the operation. One of the collector's own threads gets only its name. */
static struct value hotspot_stacks_requester_walk(struct planner *planner,
						  const struct causes *causes)
{
	struct walker *w = hotspot_stacks_new_walker(planner);
	const struct word thread = walker_try_load(w, WALKER_ARGUMENT, OPERATION_REQUESTER, 8);
	const struct word anchor = ADD(thread, PARAMETER(VM_THREAD_ANCHOR));
	const struct word java_sp = walker_try_load(w, ADD(anchor, PARAMETER(VM_ANCHOR_SP)), 0, 8);
	struct symbol allocators;

	UNLESS_ON_STACK(thread, WALKER_ARGUMENT)
		walker_tell(w, WALK_CANCEL, WORD(0));
	hotspot_stacks_name_thread(w, thread);
	UNLESS_ON_STACK(thread, java_sp)
		walker_tell(w, WALK_END, WORD(0));
	if (image_symbol(planner->image, "_ZTV17ObjArrayAllocator", &allocators))
		WALKER_IF(w, walker_slot(w, CAUSE_SO_FAR), WALK_IF_EQUAL,
			  WORD(hotspot_causes_find(causes, "G1 Humongous Allocation")))
			hotspot_stacks_tell_humongous(w, allocators.address, thread, java_sp);
	hotspot_frames_walk(w, hotspot_stacks_version(planner), thread);
	return walker_finish(w);
}

/* Its argument is the thread. One that may still run gets only its name, unless it has stopped. */
static struct value hotspot_stacks_late_walk(struct planner *planner, bool may_run)
{
	struct walker *w = hotspot_stacks_new_walker(planner);
	struct symbol stub;

	hotspot_stacks_name_thread(w, WALKER_ARGUMENT);
	if (may_run) {
		const struct word state = LOAD(WALKER_ARGUMENT, VM_THREAD_STATE, 4);

		WALKER_IF(w, state, WALK_IF_DIFFERENT, PARAMETER(VM_STATE_BLOCKED))
			WALKER_IF(w, state, WALK_IF_DIFFERENT, PARAMETER(VM_STATE_NATIVE))
				walker_tell(w, WALK_END, WORD(0));
	}
	if (image_symbol(planner->image, "_ZN13SharedRuntime33_polling_page_return_handler_blobE",
			 &stub))
		hotspot_frames_tell_returning(
			w, WALKER_ARGUMENT, walker_load(w, walker_address(w, stub.address), 0, 8));
	hotspot_frames_walk(w, hotspot_stacks_version(planner), WALKER_ARGUMENT);
	return walker_finish(w);
}

void hotspot_stacks_plan_stop(struct planner *planner, const struct causes *causes,
			      struct hook *stopped, struct hook *end)
{
	const struct value walk = hotspot_stacks_requester_walk(planner, causes);
	const struct value operation = VARIABLE(GC_OPERATION), no = CONSTANT(false);

	if (stopped)
		HOOK_APPEND(stopped, WHEN(DIFFERENT(VARIABLE(LATE_THREAD), CONSTANT(0)),
					  LATE(hotspot_stacks_late_walk(planner, false),
					       .a = VARIABLE(LATE_THREAD)),
					  SET(LATE_THREAD, CONSTANT(0))));
	HOOK_APPEND(
		end,
		WHEN(DIFFERENT(VARIABLE(HELD), CONSTANT(HELD_NOTHING)),
		     WHEN(IN_SET(VARIABLE(CAUSE_SO_FAR), CONSTANT(causes->explicit), CONSTANT(0)),
			  TRIGGER(walk, CONSTANT(true), .a = operation)),
		     WHEN(IN_SET(VARIABLE(CAUSE_SO_FAR), CONSTANT(~causes->explicit), CONSTANT(0)),
			  WHEN(EQUAL(VARIABLE(HELD), CONSTANT(HELD_FULL_GC)),
			       TRIGGER(walk, no, .a = operation)),
			  WHEN(EQUAL(VARIABLE(HELD), CONSTANT(HELD_GC)),
			       TRIGGER(walk, no, .a = operation, .flags = STEP_SAMPLED)))));
}

/* Leaves a thread that is still running in LATE_THREAD. Its stack can be walked only later. */
static struct value hotspot_stacks_running_walk(struct planner *planner)
{
	struct walker *w = hotspot_stacks_new_walker(planner);
	const struct threads threads = hotspot_stacks_list_threads(w);
	const struct word field = PARAMETER(VM_THREAD_STATE), new = PARAMETER(VM_STATE_NEW);
	const struct word blocked = PARAMETER(VM_STATE_BLOCKED),
			  native = PARAMETER(VM_STATE_NATIVE);

	WALKER_LOOP(w) {
		const struct word thread = hotspot_stacks_next_thread(w, &threads);
		const struct word state = walker_try_load(w, ADD(thread, field), 0, 4);

		walker_continue_if(w, state, WALK_IF_EQUAL, blocked);
		walker_continue_if(w, state, WALK_IF_EQUAL, native);
		walker_continue_if(w, new, WALK_IF_NOT_BELOW, state);
		walker_keep(w, LATE_THREAD, thread);
		walker_tell(w, WALK_CANCEL, WORD(0));
	}
	return walker_finish(w);
}

static GArray *hotspot_stacks_decode_waiter(const struct image *image)
{
	struct function waiter = {0};

	if (!locate_symbol(image, "_ZN20SafepointSynchronize19synchronize_threadsE*", &waiter))
		locate_symbol(image, "_ZN20SafepointSynchronize5beginEv", &waiter);
	return code_function(image, waiter.address, waiter.size);
}

/* The VM thread wakes from its last sleep to find that the late thread has stopped. */
bool hotspot_stacks_plan_wakings(struct planner *planner)
{
	g_autoptr(GArray) code = hotspot_stacks_decode_waiter(planner->image);
	g_autoptr(GArray) calls = locate_calls(planner->image, code, SLEEP);
	g_autoptr(GArray) hooks = g_array_new(false, false, sizeof(struct hook));
	struct hook hook = {"a late thread's stack",
			    .found_as = "end of the wait for the safepoint",
			    .steps = {WHEN(DIFFERENT(VARIABLE(LATE_THREAD), CONSTANT(0)),
					   LATE(hotspot_stacks_late_walk(planner, true),
						.a = VARIABLE(LATE_THREAD)))}};

	code_for_each(call, calls) {
		hook.address = emulated_after_call(code, code_at(code, call->address), 0);
		if (!hook.address)
			return false;
		g_array_append_val(hooks, hook);
	}
	return hooks->len && planner_add(planner, (struct hook *)hooks->data, hooks->len);
}

/* The VM thread turns to these ways of waiting only when a stop is slow. */
static void hotspot_stacks_plan_waits(struct planner *planner)
{
	static const char *const waits[] = {SLEEP, "_ZN2os11naked_yieldEv", "_ZN2os10NakedYieldEv",
					    "_ZN2os9yield_allEi"};
	struct hook hook = {"a thread is late", .found_as = "located wait for the safepoint",
			    .steps = {LATE(hotspot_stacks_running_walk(planner))}};
	g_autoptr(GArray) code = hotspot_stacks_decode_waiter(planner->image);

	for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
		g_autoptr(GArray) calls = locate_calls(planner->image, code, waits[i]);

		code_for_each(call, calls) {
			hook.address = call->address;
			planner_add(planner, &hook, 1);
		}
	}
	if (!hook.address)
		planner_note_unavailable(planner, "late threads",
					 "the code of this build does not show where it waits");
}

/* The collector's own threads come here too. Their walk is cancelled. */
static void hotspot_stacks_plan_requests(struct planner *planner, const struct causes *causes)
{
	const struct value given = ARG(1, .size = 4), held = ARG(1, FIELD(0), .size = 4);
	const struct value failure = CONSTANT(hotspot_causes_find(causes, "Allocation Failure"));
	const struct {
		const char *symbol;
		struct value cause;
	} requests[] = {
		{"_ZN7ZDriver7collectEN7GCCause5CauseE", given},
		{"_ZN7ZDriver7collectERK14ZDriverRequest", held},
		{"_ZN7XDriver7collectERK14XDriverRequest", held},
		{"_ZN12ZDriverMinor7collectERK14ZDriverRequest", held},
		{"_ZN12ZDriverMajor7collectERK14ZDriverRequest", held},
		{"_ZN23ShenandoahControlThread10request_gcEN7GCCause5CauseE", given},
		{"_ZN35ShenandoahGenerationalControlThread10request_gcEN7GCCause5CauseE", given},
		{"_ZN23ShenandoahControlThread20handle_alloc_failureE*", failure},
		{"_ZN20ShenandoahController20handle_alloc_failureE*", failure},
	};
	struct walker *w = hotspot_stacks_new_walker(planner);

	hotspot_frames_walk(w, hotspot_stacks_version(planner), hotspot_stacks_own_thread(w));
	const struct value walk = walker_finish(w);

	for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
		struct value cause = requests[i].cause;

		cause.labels = (struct labels){causes->names, CAUSES};
		const struct hook hook = {
			"a cycle is asked for", .symbol = requests[i].symbol,
			.steps = {WHEN(IN_SET(requests[i].cause, CONSTANT(causes->explicit),
					      CONSTANT(0)),
				       TRIGGER(walk, CONSTANT(true), .a = cause)),
				  WHEN(IN_SET(requests[i].cause, CONSTANT(~causes->explicit),
					      CONSTANT(0)),
				       TRIGGER(walk, CONSTANT(false), .a = cause,
					       .flags = STEP_SAMPLED))}};

		if (image_symbol(planner->image, hook.symbol, NULL))
			planner_add(planner, &hook, 1);
	}
}

/* A new TLAB is charged whole to the allocation that did not fit the last, as a sample of them. */
static void hotspot_stacks_plan_allocations(struct planner *planner)
{
	static const struct {
		const char *purpose, *symbol;
		int bytes; /* the argument */
	} events[] = {
		{"TLAB refill", "_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP*", 2},
		{"TLAB refill",
		 "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP*", 2},
		{"TLAB refill",
		 "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandlem*", 1},
		{"large allocation", "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP*", 2},
		{"large allocation",
		 "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP*", 2},
		{"large allocation",
		 "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandlem*", 1},
	};
	struct walker *w = hotspot_stacks_new_walker(planner);
	const struct word thread = hotspot_stacks_own_thread(w);

	hotspot_names_tell_class(w, WALKER_ARGUMENT);
	hotspot_frames_walk(w, hotspot_stacks_version(planner), thread);
	const struct value walk = walker_finish(w);

	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		const struct hook hook = {
			events[i].purpose, .symbol = events[i].symbol, .classes = CLASS_ALLOCATORS,
			.steps = {ALLOCATION(walk, ARG(events[i].bytes), .a = ARG(0),
					     .flags = STEP_SAMPLED)}};

		if (image_symbol(planner->image, hook.symbol, NULL))
			planner_add(planner, &hook, 1);
	}
}

void hotspot_stacks_plan(struct planner *planner, const struct causes *causes)
{
	hotspot_stacks_plan_waits(planner);
	if (causes->explicit)
		hotspot_stacks_plan_requests(planner, causes);
	hotspot_stacks_plan_allocations(planner);
}

/*
 * A probe fires as a thread hands over its operation. For a collection it holds the heap's lock by
 * then, so the next pause is its own. Each stop's end drops a trigger that was not claimed.
 */
void hotspot_stacks_plan_probes(struct planner *planner, struct hook *end)
{
	static const char starts[][sizeof(u64) + 1] = {"G1Collec", "G1IncCol", "G1TryIni",
						       "GenColle", "Parallel", "SerialCo",
						       "SerialGC", "CollectF"};
	struct hook hooks[] = {
		{"System.gc() begins", .symbol = "JVM_GC",
		 .steps = {SET(IN_SYSTEM_GC, CONSTANT(true))}},
		{"System.gc() ends", .symbol = "JVM_GC", .at_returns = true,
		 .steps = {SET(IN_SYSTEM_GC, CONSTANT(false))}},
		{"a pause is asked for", .usdt = "hotspot:vmops__request"},
	};
	struct walker *w = hotspot_stacks_new_walker(planner);
	const struct word thread = hotspot_stacks_own_thread(w);

	/* With no Java frame it may be jcmd, which cannot be told from an automatic one. */
	hotspot_stacks_cancel_if(w, LOAD(ADD(thread, PARAMETER(VM_THREAD_ANCHOR)), VM_ANCHOR_SP, 8),
				 WALK_IF_EQUAL, WORD(0));
	hotspot_frames_walk(w, hotspot_stacks_version(planner), thread);
	const struct value walk = walker_finish(w);

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		u64 start;

		memcpy(&start, starts[i], sizeof(start));
		HOOK_APPEND(&hooks[2], WHEN(EQUAL(ARG(0, FIELD(0)), CONSTANT(start)),
					    TRIGGER(walk, VARIABLE(IN_SYSTEM_GC),
						    .flags = STEP_SHARED | STEP_SAMPLED)));
	}
	if (!PLANNER_ADD(planner, hooks))
		return;
	w = walker_new(planner);
	walker_tell(w, WALK_CANCEL, WORD(0));
	HOOK_APPEND(end, TRIGGER(walker_finish(w), CONSTANT(false), .flags = STEP_SHARED));
}
