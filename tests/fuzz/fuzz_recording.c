/* Reads a recording and renders it in every form. Input that is not gzip is compressed first. */
#include <stdio.h>
#include <zlib.h>

#include "recording/format.h"
#include "report/chrome.h"
#include "report/comparison.h"
#include "report/folded.h"
#include "report/listing.h"
#include "report/page.h"
#include "report/pprof.h"

struct streams {
	GString *out;
	struct listing *text, *json;
	struct chrome *chrome;
};

static void on_event(void *context, const struct gc_event *event)
{
	struct streams *streams = context;

	listing_take(streams->text, event);
	listing_take(streams->json, event);
	chrome_take(streams->chrome, event);
	g_string_truncate(streams->out, 0);
}

static void on_tally(void *context, struct process *process, u64 start_ns)
{
	chrome_take_tally(((struct streams *)context)->chrome, process, start_ns);
}

static GByteArray *as_gzip(const u8 *data, size_t size)
{
	GByteArray *file = g_byte_array_new();
	z_stream zlib = {.next_in = (u8 *)data, .avail_in = size};

	if (size && *data == 0x1f)
		return g_byte_array_append(file, data, size);
	deflateInit2(&zlib, Z_NO_COMPRESSION, Z_DEFLATED, FORMAT_GZIP_WINDOW, 1,
		     Z_DEFAULT_STRATEGY);
	zlib.avail_out = deflateBound(&zlib, size);
	zlib.next_out = g_byte_array_set_size(file, zlib.avail_out)->data;
	deflate(&zlib, Z_FINISH);
	deflateEnd(&zlib);
	return g_byte_array_set_size(file, zlib.total_out);
}

static bool read_into(struct analysis *analysis, const GByteArray *bytes)
{
	FILE *file = fmemopen(bytes->data, bytes->len, "r");
	bool is_read = analysis_read_stream(analysis, file, "input");

	fclose(file);
	return is_read;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	g_autoptr(GByteArray) bytes = as_gzip(data, size);
	g_autoptr(GString) out = g_string_new(NULL);
	struct streams streams = {out, listing_new(out, LISTING_FOLDED),
				  listing_new(out, LISTING_JSON), chrome_new(out, 0)};
	struct comparison comparison = {{
		[BEFORE] = {.wants_timelines = true, .client = {&streams, on_event, on_tally}},
		[AFTER] = {.range.from = {MOMENT_OFFSET, 10 * NS_PER_MS}},
	}};
	const struct style style = {STYLE_COLUMNS};

	if (read_into(&comparison.analyses[BEFORE], bytes)) {
		summary_append(out, &style, &comparison.analyses[BEFORE]);
		summary_append(out, &(struct style){STYLE_COLUMNS, .is_verbose = true},
			       &comparison.analyses[BEFORE]);
		folded_append(out, &comparison.analyses[BEFORE], size % ORIGIN_KINDS);
		pprof_append(out, &comparison.analyses[BEFORE], ORIGIN_TRIGGER);
		page_append(out, &comparison.analyses[BEFORE]);
		json_append_line(out, summary_json(&comparison.analyses[BEFORE]));
		if (read_into(&comparison.analyses[AFTER], bytes)) {
			comparison_judge(&comparison);
			comparison_append(out, &style, &comparison);
			json_append_line(out, comparison_json(&comparison));
		}
	}
	listing_finish(streams.text);
	listing_finish(streams.json);
	chrome_finish(streams.chrome);
	comparison_release(&comparison);
	return 0;
}
