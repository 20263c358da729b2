#include "recording/writer.h"

#include <sys/utsname.h>
#include <zlib.h>

#include "base/array.h"
#include "recording/tally.h"

/* Larger blocks get the fastest level, to keep up with a busy target. */
#define SMALL_BLOCK_BYTES 8192
/* Damage can spoil the rest of its gzip member, and each member must spell out the tables again. */
#define MEMBER_BYTES 8192
#define MEMBER_BLOCKS 10
/* Stacks are long, so they are spelled out less often. Damage can cost their names for as long. */
#define STACK_BLOCKS 60

struct writer {
	piece_handler *handler;
	void *context;
	bool for_excerpts;
	u64 start_ns;
	struct builder *builder;
	Recording__Block block; /* the plain fields of the next one */
	z_stream zlib;
	GByteArray *packed;
	GString *compressed;
	u64 lost, recent_lost;
	u64 missed_processes; /* up to the last interval */
	/*
	 * Events and blocks share one clock. It follows the wall clock only between intervals, and
	 * only forwards, since a reader takes later events to be later.
	 */
	s64 clock_step_ns;
};

static void writer_open_zlib(z_stream *zlib)
{
	if (deflateInit2(zlib, Z_BEST_SPEED, Z_DEFLATED, FORMAT_GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
		g_error("zlib is out of memory");
}

static void writer_compress(z_stream *zlib, const GByteArray *packed, bool ends_member,
			    GString *out)
{
	u8 buffer[1 << 16];

	zlib->next_out = buffer;
	zlib->avail_out = sizeof(buffer);
	deflateParams(zlib, packed->len <= SMALL_BLOCK_BYTES ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED,
		      Z_DEFAULT_STRATEGY);
	g_string_append_len(out, (char *)buffer, sizeof(buffer) - zlib->avail_out);
	ends_member |= zlib->total_out >= MEMBER_BYTES || packed->len >= MEMBER_BYTES;
	zlib->next_in = packed->data;
	zlib->avail_in = packed->len;
	do {
		zlib->next_out = buffer;
		zlib->avail_out = sizeof(buffer);
		deflate(zlib, ends_member ? Z_FINISH : Z_SYNC_FLUSH);
		g_string_append_len(out, (char *)buffer, sizeof(buffer) - zlib->avail_out);
	} while (!zlib->avail_out);
	if (ends_member)
		deflateReset(zlib);
}

static void writer_append_member(GString *out, const ProtobufCMessage *message)
{
	g_autoptr(GByteArray) packed = g_byte_array_new();
	z_stream zlib = {0};

	builder_append_message(packed, message);
	writer_open_zlib(&zlib);
	writer_compress(&zlib, packed, true, out);
	deflateEnd(&zlib);
}

struct writer *writer_new(u64 start_ns, bool for_excerpts, piece_handler *handler, void *context)
{
	struct writer *writer = g_new(struct writer, 1);

	*writer = (struct writer){
		handler,
		context,
		for_excerpts,
		start_ns,
		builder_new(for_excerpts ? 1 : STACK_BLOCKS),
		RECORDING__BLOCK__INIT,
		.packed = g_byte_array_new(),
		.compressed = g_string_new(NULL),
	};
	writer->block.start_ns = writer->block.end_ns = start_ns;
	writer_open_zlib(&writer->zlib);
	return writer;
}

void writer_free(struct writer *writer)
{
	deflateEnd(&writer->zlib);
	builder_free(writer->builder);
	g_byte_array_unref(writer->packed);
	g_string_free(writer->compressed, true);
	g_free(writer);
}

void writer_append_header(const struct writer *writer, GString *out)
{
	Recording__Header header = RECORDING__HEADER__INIT;
	struct utsname system;

	uname(&system);
	header.magic = FORMAT_MAGIC;
	header.version = FORMAT_VERSION;
	header.writer = "gcbpf " GCBPF_VERSION;
	header.host = system.nodename;
	header.kernel = system.release;
	header.start_ns = writer->start_ns;
	header.is_excerpt = writer->for_excerpts;
	header.has_checksums = true;
	writer_append_member(out, &header.base);
}

void writer_append_trailer(const struct writer *writer, GString *out)
{
	Recording__Block block = writer->block;

	block.is_last = true;
	writer_append_member(out, &block.base);
}

static void writer_emit(struct writer *writer)
{
	const Recording__Block block = writer->block;
	bool ends_member =
		writer->for_excerpts || block.is_last || (block.sequence + 1) % MEMBER_BLOCKS == 0;

	builder_pack(writer->builder, block, g_byte_array_set_size(writer->packed, 0));
	writer_compress(&writer->zlib, writer->packed, ends_member,
			g_string_truncate(writer->compressed, 0));
	recording__block__init(&writer->block);
	writer->block.sequence = block.sequence + 1;
	writer->block.start_ns = writer->block.end_ns = block.end_ns;
	writer->block.continues_interval = !block.ends_interval;
	writer->handler(writer->context,
			&(struct piece){(u8 *)writer->compressed->str, writer->compressed->len,
					block.end_ns, !block.continues_interval});
}

void writer_take_event(struct writer *writer, const struct gc_event *event)
{
	struct gc_event dated = *event;

	dated.start_ns += writer->clock_step_ns - event->clock_step_ns;
	builder_add_event(writer->builder, &dated);
	writer->block.end_ns = MAX(writer->block.end_ns, dated.start_ns + dated.duration_ns);
	if (builder_is_full(writer->builder))
		writer_emit(writer);
}

void writer_lose_event(struct writer *writer)
{
	writer->recent_lost++;
}

u64 writer_lost(const struct writer *writer)
{
	return writer->lost;
}

static void writer_date_block(struct writer *writer, const struct snapshot *snapshot)
{
	writer->block.end_ns = snapshot->start_ns + writer->clock_step_ns + snapshot->elapsed_ns;
	writer->block.interval_start_ns = writer->block.end_ns - snapshot->recent_ns;
	writer->block.interval_ns = snapshot->recent_ns;
}

void writer_take_interval(struct writer *writer, const struct snapshot *snapshot)
{
	u64 lost = writer->recent_lost + snapshot->recent_lost;
	enum tally_totals last = writer->lost + lost ? TOTALS_OF_SPANS_TOO : TOTALS_OF_TABLES;

	writer->lost += lost;
	writer->recent_lost = 0;
	array_for_each(struct process, process, snapshot->processes) {
		bool is_last = !writer->for_excerpts && (process->exited || snapshot->final);

		if (process->is_past)
			continue;
		tally_add(writer->builder, process, snapshot->start_ns + snapshot->elapsed_ns,
			  is_last ? last : TOTALS_NONE);
		if (builder_is_full(writer->builder)) {
			writer_date_block(writer, snapshot);
			writer_emit(writer);
		}
	}
	writer_date_block(writer, snapshot);
	writer->block.ends_interval = true;
	writer->block.lost = lost;
	writer->block.missed_processes = snapshot->missed_processes - writer->missed_processes;
	writer->missed_processes = snapshot->missed_processes;
	writer->block.is_last = snapshot->final && !writer->for_excerpts;
	writer_emit(writer);
	writer->block.end_ns += MAX(snapshot->clock_step_ns - writer->clock_step_ns, 0);
	writer->block.start_ns = writer->block.end_ns;
	writer->clock_step_ns = MAX(writer->clock_step_ns, snapshot->clock_step_ns);
}
