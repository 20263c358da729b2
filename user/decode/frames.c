#include "decode/frames.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "files/addresses.h"
#include "resolve/native.h"

#define MOST_WAITING 32768
/* Names are awaited from a child and from a scan. Asking again at doubling times covers both. */
#define FIRST_WAIT_NS NS_PER_MS
#define LONGEST_WAIT_NS (64 * NS_PER_MS)

struct frames {
	struct files *files;
	const struct codemap *code;
	frames_named *named;
	void (*done)(void *context);
	void *context;
	GArray *waiting; /* of struct frame_message */
	struct event *due;
	u64 wait_ns;
};

/* The file with the hook is known without a scan, which a brief process can be too quick for. */
static struct file *frames_find_hooked(const struct frames *frames,
				       const struct frame_message *frame, u64 *offset)
{
	struct file *file =
		g_hash_table_lookup(frames->files->by_id, GUINT_TO_POINTER(frame->file));
	const u64 address = frame->words[NATIVE_ADDRESS] - frame->bias;
	const struct segment *segment =
		file ? image_segment_at(&file->plan->segments, address) : NULL;

	if (!segment)
		return NULL;
	*offset = address - segment->address + segment->offset;
	return file;
}

static struct callstack *frames_unknown(void)
{
	return callstack_new(&(struct call){UNKNOWN_NAME, ""}, 1, true, "");
}

static struct callstack *frames_in_role(struct callstack *named, enum native_role role)
{
	struct call calls[NAMING_CALLS];

	if (role == NATIVE_CALLING)
		return callstack_hold(named);
	memcpy(calls, named->calls, named->depth * sizeof(*calls));
	if (role == NATIVE_COLLECTING)
		calls->is_library = true;
	else
		calls->line = 0;
	return callstack_new(calls, named->depth, false, "");
}

/* NULL if it has to wait. A file that it waits for is added to `unread`. */
static struct callstack *frames_name(const struct frames *frames, const struct frame_message *frame,
				     GHashTable *unread)
{
	const u64 stale_ns = frames->code->stale_since_ns, code = frame->words[NATIVE_CODE];
	u64 offset;
	struct file *file = frames_find_hooked(frames, frame, &offset);
	const struct address *address;

	if (!file && stale_ns && stale_ns <= frame->head.time_ns)
		return NULL;
	if (!file)
		file = codemap_find(frames->code, frame->words[NATIVE_ADDRESS], frame->head.time_ns,
				    &offset);
	if (!file || file->fd < 0)
		return frames_unknown();
	address = addresses_find(file, offset);
	if (!address) {
		g_hash_table_add(unread, file);
		return NULL;
	}
	/* Other code was there, which no scan saw. Probes change the bytes too. */
	if (code && code != address->code && !file->plan)
		return frames_unknown();
	return frames_in_role(address->calls, frame->words[NATIVE_VERSION] & NATIVE_ROLE_MASK);
}

static void frames_on_due(evutil_socket_t fd, short what, void *context)
{
	struct frames *frames = context;
	g_autoptr(GHashTable) unread = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) files = NULL;
	struct timeval wait;
	guint named = 0;

	(void)fd, (void)what;
	for (guint i = 0; i < frames->waiting->len; i++) {
		const struct frame_message *frame =
			&g_array_index(frames->waiting, struct frame_message, i);
		struct callstack *calls = frames_name(frames, frame, unread);

		if (calls && named == i) {
			frames->named(frames->context, frame->id, calls);
			named++;
		} else {
			callstack_release(calls);
		}
	}
	g_array_remove_range(frames->waiting, 0, named);
	files = g_hash_table_get_keys(unread);
	for (const GList *file = files; file; file = file->next)
		addresses_read(file->data);
	frames->wait_ns = named ? FIRST_WAIT_NS : MIN(2 * frames->wait_ns, LONGEST_WAIT_NS);
	wait = clock_timeval(frames->wait_ns);
	if (frames->waiting->len)
		event_add(frames->due, &wait);
	if (named)
		frames->done(frames->context);
}

struct frames *frames_new(const struct decoder *decoder, frames_named *named,
			  void (*done)(void *context), void *context)
{
	struct frames *frames = g_new(struct frames, 1);

	*frames = (struct frames){decoder->files,
				  decoder->instance->code,
				  named,
				  done,
				  context,
				  g_array_new(false, false, sizeof(struct frame_message)),
				  evtimer_new(decoder->files->config.loop, frames_on_due, frames)};
	return frames;
}

void frames_free(struct frames *frames)
{
	event_free(frames->due);
	g_array_unref(frames->waiting);
	g_free(frames);
}

bool frames_take(struct frames *frames, const struct frame_message *message)
{
	if (frames->waiting->len == MOST_WAITING)
		return false;
	if (!frames->waiting->len) {
		frames->wait_ns = FIRST_WAIT_NS;
		event_add(frames->due, &(struct timeval){0});
	}
	g_array_append_vals(frames->waiting, message, 1);
	return true;
}
