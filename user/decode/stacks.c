#include "decode/stacks.h"

#include <string.h>

#include "base/array.h"
#include "decode/frames.h"
#include "resolve/runtime.h"
#include "resolve/sampler.h"

/* Of one instance. Named frames and stacks count alike. */
#define REMEMBERED_IDS 4096
#define MOST_IDS (4 * REMEMBERED_IDS)
#define MOST_HELD 65536
#define MOST_UNNAMED_BYTES (4 << 20)
#define DESCRIBING_THREADS 256

struct unnamed {
	u64 id;
	struct naming naming;
	size_t size;
	u8 *messages; /* its fields, each padded to a word */
};

struct naming_job {
	struct job job;
	struct naming_source source;
	void (*name_frame)(struct naming *naming);
	u32 count;
	struct unnamed *frames;
};

struct held {
	u64 frames_needed;
	struct message message[];
};

struct stacks {
	const struct stacks_config *config;
	struct kernel *kernel;
	struct instance *instance;
	/* A frame is kept as a stack of its calls. Rows can still name the older ones. */
	GHashTable *by_id, *older;
	GHashTable
		*fields; /* thread IDs to a GByteArray of the description that they are sending */
	GArray *unnamed;
	size_t unnamed_bytes;
	u64 frames_taken, frames_named;
	struct job *job;
	struct frames *native; /* in place of those, for frames that are named from files */
	GQueue held;
};

static GHashTable *stacks_new_table(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)callstack_release);
}

static void stacks_clear_unnamed(void *data)
{
	struct unnamed *frame = data;

	g_free(frame->messages);
	g_free(frame->naming.calls);
}

static struct stacks *stacks_of(const struct stacks_config *config, const struct decoder *decoder)
{
	struct stacks *stacks = decoder->instance->stacks;

	if (stacks)
		return stacks;
	stacks = decoder->instance->stacks = g_new(struct stacks, 1);
	*stacks = (struct stacks){
		config,
		decoder->kernel,
		decoder->instance,
		stacks_new_table(),
		stacks_new_table(),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_byte_array_unref),
		g_array_new(false, false, sizeof(struct unnamed))};
	g_array_set_clear_func(stacks->unnamed, stacks_clear_unnamed);
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	workers_cancel(stacks->job);
	g_clear_pointer(&stacks->native, frames_free);
	g_hash_table_unref(stacks->by_id);
	g_hash_table_unref(stacks->older);
	g_hash_table_unref(stacks->fields);
	g_array_unref(stacks->unnamed);
	g_queue_clear_full(&stacks->held, g_free);
	g_free(stacks);
}

static struct callstack *stacks_find(const struct stacks *stacks, u64 id)
{
	struct callstack *stack = g_hash_table_lookup(stacks->by_id, GSIZE_TO_POINTER(id));

	return stack ? stack : g_hash_table_lookup(stacks->older, GSIZE_TO_POINTER(id));
}

static void stacks_keep(struct stacks *stacks, u64 id, struct callstack *stack)
{
	if (g_hash_table_size(stacks->by_id) < MOST_IDS) {
		g_hash_table_insert(stacks->by_id, GSIZE_TO_POINTER(id), stack);
		return;
	}
	kernel_forget_sent(stacks->kernel, id);
	callstack_release(stack);
}

void stacks_forget_old(struct instance *instance)
{
	struct stacks *stacks = instance->stacks;
	GHashTableIter iterator;
	void *id;

	if (!stacks || g_hash_table_size(stacks->by_id) < REMEMBERED_IDS)
		return;
	g_hash_table_iter_init(&iterator, stacks->by_id);
	while (g_hash_table_iter_next(&iterator, &id, NULL))
		kernel_forget_sent(stacks->kernel, GPOINTER_TO_SIZE(id));
	g_hash_table_unref(stacks->older);
	stacks->older = stacks->by_id;
	stacks->by_id = stacks_new_table();
}

static void stacks_join(struct stacks *stacks, const struct stack_message *message)
{
	static const struct call unknown = {UNKNOWN_NAME, ""};
	struct call calls[CALLSTACK_DEPTH + NAMING_CALLS];
	const u32 frames = MIN(message->depth, WALK_FRAMES);
	const char *object_class = "";
	bool has_ended = false;
	u32 depth = 0;

	for (u32 i = 0; i < frames && depth <= CALLSTACK_DEPTH && !has_ended; i++) {
		const struct callstack *frame = stacks_find(stacks, message->frames[i]);

		if (frame) {
			memcpy(calls + depth, frame->calls, frame->depth * sizeof(*calls));
			depth += frame->depth;
			has_ended = frame->is_cut;
			object_class = *frame->object_class ? frame->object_class : object_class;
			continue;
		}
		calls[depth++] = unknown;
		has_ended = stacks->native;
		if (message->frames[i] == FRAME_UNKNOWN)
			continue;
		kernel_forget_sent(stacks->kernel, message->frames[i]);
		kernel_forget_sent(stacks->kernel, message->id);
	}
	stacks_keep(stacks, message->id,
		    callstack_new(calls, depth, message->is_cut || has_ended, object_class));
}

static void stacks_release_first(struct stacks *stacks)
{
	g_autofree struct held *held = g_queue_pop_head(&stacks->held);

	if (held->message->kind == MESSAGE_STACK)
		stacks_join(stacks, (const struct stack_message *)held->message);
	else
		stacks->config->release(stacks->config->context, held->message);
}

static size_t stacks_field_size(const struct field_message *field)
{
	return sizeof(*field) + (field->size + sizeof(u64) - 1) / sizeof(u64) * sizeof(u64);
}

static void stacks_name(struct job *job)
{
	struct naming_job *work = (struct naming_job *)job;
	struct field fields[WALK_FIELDS];

	for (struct unnamed *frame = work->frames; frame < work->frames + work->count; frame++) {
		struct naming *naming = &frame->naming;

		for (size_t at = 0; at < frame->size && naming->field_count < WALK_FIELDS;) {
			struct field_message *field =
				(struct field_message *)(frame->messages + at);
			/* Its page was of a file, or swapped out, and so has not changed since. */
			const bool is_read =
				!field->is_unread || sampler_read(work->source.pid, field->value,
								  field->bytes, field->size);

			fields[naming->field_count++] = (struct field){
				field->value, is_read ? field->size : 0, field->bytes};
			at += stacks_field_size(field);
		}
		naming->source = &work->source;
		naming->fields = fields;
		work->name_frame(naming);
		naming->fields = NULL;
	}
}

static void stacks_clear_job(struct job *job)
{
	struct naming_job *work = (struct naming_job *)job;

	for (u32 i = 0; i < work->count; i++)
		stacks_clear_unnamed(&work->frames[i]);
	g_free(work->frames);
}

static void stacks_start_naming(struct stacks *stacks);

static void stacks_release_named(void *context)
{
	struct stacks *stacks = context;
	const struct held *first;

	while ((first = g_queue_peek_head(&stacks->held)) &&
	       first->frames_needed <= stacks->frames_named)
		stacks_release_first(stacks);
	stacks_start_naming(stacks);
	stacks->config->released(stacks->config->context);
}

static void stacks_on_named(struct job *job)
{
	const struct naming_job *work = (struct naming_job *)job;
	struct stacks *stacks = job->context;
	struct call calls[NAMING_CALLS];

	for (const struct unnamed *frame = work->frames; frame < work->frames + work->count;
	     frame++) {
		const struct naming *naming = &frame->naming;

		for (u32 i = 0; i < naming->call_count; i++)
			calls[i] =
				(struct call){naming->calls[i].function, naming->calls[i].file,
					      naming->calls[i].line, naming->calls[i].is_library};
		stacks_keep(stacks, frame->id,
			    callstack_new(calls, naming->call_count, false, naming->object_class));
	}
	stacks->job = NULL;
	stacks->frames_named += work->count;
	stacks_release_named(stacks);
}

static void stacks_start_naming(struct stacks *stacks)
{
	const struct instance *instance = stacks->instance;
	struct naming_job *work;
	gsize count;

	if (stacks->job || !stacks->unnamed->len)
		return;
	work = g_new(struct naming_job, 1);
	*work = (struct naming_job){{stacks_name, NULL, stacks_on_named, NULL, stacks_clear_job,
				     instance->process->uid, stacks},
				    *instance->source,
				    runtime_at(instance->runtime)->name_frame};
	work->frames = g_array_steal(stacks->unnamed, &count);
	work->count = count;
	stacks->unnamed_bytes = 0;
	stacks->job = workers_submit(stacks->config->workers, &work->job);
}

static void stacks_take_field(struct stacks *stacks, const struct field_message *field)
{
	void *tid = GUINT_TO_POINTER(field->head.tid);
	GByteArray *fields = g_hash_table_lookup(stacks->fields, tid);

	if (!field->index) {
		if (g_hash_table_size(stacks->fields) >= DESCRIBING_THREADS)
			g_hash_table_remove_all(stacks->fields);
		fields = g_byte_array_new();
		g_hash_table_insert(stacks->fields, tid, fields);
	}
	if (fields)
		g_byte_array_append(fields, (const u8 *)field, stacks_field_size(field));
}

static void stacks_take_frame(struct stacks *stacks, const struct frame_message *message)
{
	void *tid = GUINT_TO_POINTER(message->head.tid);
	GByteArray *fields = g_hash_table_lookup(stacks->fields, tid);
	struct unnamed frame = {message->id, {.is_incomplete = message->is_incomplete}};

	if ((fields || !message->fields) && stacks->unnamed_bytes < MOST_UNNAMED_BYTES &&
	    runtime_at(stacks->instance->runtime)->name_frame) {
		memcpy(frame.naming.words, message->words, sizeof(message->words));
		if (message->fields)
			frame.messages = g_byte_array_steal(fields, &frame.size);
		g_array_append_val(stacks->unnamed, frame);
		stacks->unnamed_bytes += sizeof(frame) + frame.size;
		stacks->frames_taken++;
	}
	g_hash_table_remove(stacks->fields, tid);
}

static void stacks_on_native_frame(void *context, u64 id, struct callstack *calls)
{
	struct stacks *stacks = context;

	stacks_keep(stacks, id, calls);
	stacks->frames_named++;
}

static void stacks_take_native_frame(struct stacks *stacks, const struct decoder *decoder,
				     const struct frame_message *message)
{
	if (!stacks->native)
		stacks->native =
			frames_new(decoder, stacks_on_native_frame, stacks_release_named, stacks);
	stacks->frames_taken += frames_take(stacks->native, message);
}

static void stacks_hold(struct stacks *stacks, const struct message *message, size_t size)
{
	struct held *held = g_malloc(sizeof(*held) + size);

	held->frames_needed = stacks->frames_taken;
	memcpy(held->message, message, size);
	g_queue_push_tail(&stacks->held, held);
	if (stacks->held.length > MOST_HELD)
		stacks_release_first(stacks);
	stacks_start_naming(stacks);
}

bool stacks_take(const struct stacks_config *config, const struct decoder *decoder,
		 const struct message *message, size_t size)
{
	struct stacks *stacks = decoder->instance->stacks;

	if (message->kind == MESSAGE_FIELD)
		stacks_take_field(stacks_of(config, decoder), (const void *)message);
	else if (message->kind == MESSAGE_FRAME &&
		 runtime_at(decoder->instance->runtime)->has_native_frames)
		stacks_take_native_frame(stacks_of(config, decoder), decoder,
					 (const void *)message);
	else if (message->kind == MESSAGE_FRAME)
		stacks_take_frame(stacks_of(config, decoder), (const void *)message);
	else if (stacks && stacks->frames_named < stacks->frames_taken)
		stacks_hold(stacks, message, size);
	else if (message->kind == MESSAGE_STACK)
		stacks_join(stacks_of(config, decoder), (const void *)message);
	else
		return false;
	return true;
}

bool stacks_are_behind(const struct instance *instance, u64 time_ns)
{
	const struct held *first =
		instance->stacks ? g_queue_peek_head(&instance->stacks->held) : NULL;

	return first && first->message->time_ns <= time_ns;
}

void stacks_catch_up(struct instance *instance, u64 time_ns)
{
	while (stacks_are_behind(instance, time_ns))
		stacks_release_first(instance->stacks);
}

struct origin stacks_origin(const struct decoder *decoder, const struct origin_row *row,
			    char thread[NAME_SIZE])
{
	const struct raw_origin *raw = &row->origin;
	const struct stacks *stacks = decoder->instance->stacks;
	struct origin origin = {MIN(raw->kind, ORIGIN_KINDS - 1),
				raw->is_explicit,
				decode_cause(decoder, raw->name),
				decode_cause(decoder, raw->cause),
				thread,
				stacks ? stacks_find(stacks, raw->stack) : NULL,
				row->sums};

	text_clean_into(thread, NAME_SIZE, raw->comm, COMM_SIZE);
	if (raw->stack && !origin.stack) {
		origin.name = OTHER_NAME;
		origin.cause = origin.thread = "";
	}
	return origin;
}
