#include "serve/exposition.h"

#include <math.h>
#include <metrics.pb-c.h>
#include <string.h>

#include "io/varint.h"

/* Classic bounds are powers of two seconds: those are bounds of bucket.h, so counts are exact. */
#define CLASSIC_FIRST_POWER (-18)
#define CLASSIC_BUCKETS 23

/* Below a nanosecond, so it holds nothing. With 0, an empty histogram would be read as classic. */
#define ZERO_THRESHOLD 0x1p-128

#define NUMBER_BYTES G_ASCII_DTOSTR_BUF_SIZE

struct exposition {
	enum format format;
	struct family family;
	GString *out;
	GString *series; /* of the current family */
	GString *labels;
	char bounds[CLASSIC_BUCKETS][G_ASCII_DTOSTR_BUF_SIZE];
	struct relay relay;
};

static const struct {
	const char *word;
	Prom__Type number;
} types[] = {
	[METRIC_COUNTER] = {"counter", PROM__TYPE__COUNTER},
	[METRIC_GAUGE] = {"gauge", PROM__TYPE__GAUGE},
	[METRIC_HISTOGRAM] = {"histogram", PROM__TYPE__HISTOGRAM},
};

const char *exposition_content_type(enum format format)
{
	return format == FORMAT_TEXT
		       ? "text/plain; version=0.0.4; charset=utf-8"
		       : "application/vnd.google.protobuf; "
			 "proto=io.prometheus.client.MetricFamily; encoding=delimited";
}

static double exposition_bound(int classic)
{
	return ldexp(1, CLASSIC_FIRST_POWER + classic);
}

struct exposition *exposition_new(enum format format)
{
	struct exposition *exposition = g_new(struct exposition, 1);

	*exposition = (struct exposition){
		format, {0}, g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};
	for (int i = 0; i < CLASSIC_BUCKETS; i++)
		g_ascii_dtostr(exposition->bounds[i], G_ASCII_DTOSTR_BUF_SIZE, exposition_bound(i));
	return exposition;
}

struct exposition *exposition_new_relay(const struct relay *relay)
{
	struct exposition *exposition = exposition_new(FORMAT_TEXT);

	exposition->relay = *relay;
	return exposition;
}

static void exposition_pack(GString *out, const Prom__Family *family)
{
	size_t at = out->len;

	g_string_set_size(out, at + prom__family__get_packed_size(family));
	prom__family__pack(family, (u8 *)out->str + at);
}

static void exposition_end_family(struct exposition *exposition)
{
	const struct family *family = &exposition->family;
	Prom__Family head = PROM__FAMILY__INIT;
	GString *out = exposition->out;
	size_t size = exposition->series->len;
	struct varint prefix;

	if (!size)
		return;
	if (exposition->format == FORMAT_TEXT) {
		g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name,
				       family->help, family->name, types[family->type].word);
	} else {
		head.name = (char *)family->name;
		head.help = (char *)family->help;
		head.has_type = true;
		head.type = types[family->type].number;
		/* Messages that are joined read as one. */
		prefix = varint_of(size + prom__family__get_packed_size(&head));
		g_string_append_len(out, (const char *)prefix.bytes, prefix.length);
		exposition_pack(out, &head);
	}
	g_string_append_len(out, exposition->series->str, (gssize)exposition->series->len);
	g_string_truncate(exposition->series, 0);
}

void exposition_begin(struct exposition *exposition, const struct family *family)
{
	exposition_end_family(exposition);
	exposition->family = *family;
	if (exposition->relay.begin)
		exposition->relay.begin(exposition->relay.context, family);
}

GBytes *exposition_finish(struct exposition *exposition)
{
	GBytes *bytes;

	exposition_end_family(exposition);
	bytes = g_string_free_to_bytes(exposition->out);
	g_string_free(exposition->series, true);
	g_string_free(exposition->labels, true);
	g_free(exposition);
	return bytes;
}

/* Values are clean text, so they hold no newline. */
static void exposition_write_labels(GString *out, const char *const *labels)
{
	for (; labels && *labels; labels += 2) {
		g_string_append_c(out, out->len ? ',' : '{');
		g_string_append(g_string_append(out, labels[0]), "=\"");
		for (const char *at = labels[1]; *at; at++) {
			if (*at == '"' || *at == '\\')
				g_string_append_c(out, '\\');
			g_string_append_c(out, *at);
		}
		g_string_append_c(out, '"');
	}
}

/* printf would take longer than all the rest of a line. */
static char *exposition_format_number(char *at, double value)
{
	char digits[NUMBER_BYTES], *first = digits + sizeof(digits);
	u64 whole;

	if (value != floor(value) || value < 0 || value >= 0x1p63)
		return at + strlen(g_ascii_formatd(at, NUMBER_BYTES, "%.9f", value));
	whole = (u64)value;
	do
		*--first = (char)('0' + whole % 10);
	while (whole /= 10);
	return mempcpy(at, first, digits + sizeof(digits) - first);
}

/* A scrape has tens of thousands of lines, so each makes room once. */
static void exposition_write_line(struct exposition *exposition, const char *suffix,
				  const char *bound, double value)
{
	GString *out = exposition->series, *labels = exposition->labels;
	const char *name = exposition->family.name;
	size_t start = out->len;
	char *at;

	g_string_set_size(out, start + strlen(name) + strlen(suffix) + labels->len +
				       sizeof(",le=\"\"} \n") + sizeof(*exposition->bounds) +
				       NUMBER_BYTES);
	at = mempcpy(stpcpy(stpcpy(out->str + start, name), suffix), labels->str, labels->len);
	if (bound) {
		at = stpcpy(stpcpy(at, labels->len ? ",le=\"" : "{le=\""), bound);
		*at++ = '"';
	}
	if (bound || labels->len)
		*at++ = '}';
	*at++ = ' ';
	at = exposition_format_number(at, value);
	*at++ = '\n';
	g_string_truncate(out, at - out->str);
}

static void exposition_pack_series(struct exposition *exposition, Prom__Series series,
				   char *const *labels, const char *const *more)
{
	const char *const *lists[] = {(const char *const *)labels, more};
	Prom__Label items[EXPOSITION_LABELS], *pointers[EXPOSITION_LABELS];
	Prom__Family family = PROM__FAMILY__INIT;
	Prom__Series *only = &series;

	for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
		for (const char *const *at = lists[list]; at && *at; at += 2) {
			Prom__Label *label = &items[series.n_labels];

			prom__label__init(label);
			label->name = (char *)at[0];
			label->value = (char *)at[1];
			pointers[series.n_labels++] = label;
		}
	}
	series.labels = pointers;
	family.n_series = 1;
	family.series = &only;
	exposition_pack(exposition->series, &family);
}

void exposition_add(struct exposition *exposition, char *const *labels, const char *const *more,
		    double value)
{
	Prom__Series series = PROM__SERIES__INIT;
	Prom__Value number = PROM__VALUE__INIT;

	if (exposition->relay.add) {
		exposition->relay.add(exposition->relay.context, labels, more, value);
		return;
	}
	if (exposition->format == FORMAT_TEXT) {
		g_string_truncate(exposition->labels, 0);
		exposition_write_labels(exposition->labels, (const char *const *)labels);
		exposition_write_labels(exposition->labels, more);
		exposition_write_line(exposition, "", NULL, value);
		return;
	}
	number.value = value;
	*(exposition->family.type == METRIC_GAUGE ? &series.gauge : &series.counter) = &number;
	exposition_pack_series(exposition, series, labels, more);
}

static void exposition_accumulate(const struct stats *stats, u64 *cumulative)
{
	u64 seen = 0;
	u32 at = 0;

	for (int i = 0; i < CLASSIC_BUCKETS; i++) {
		u32 last = BUCKET_ONE_SECOND + (CLASSIC_FIRST_POWER + i) * BUCKETS_PER_OCTAVE;

		for (; at < stats->length && stats->first + at <= last; at++)
			seen += stats->counts[at];
		cumulative[i] = seen;
	}
}

/*
 * The classic buckets go too, for a scraper that wants both or passes over the native ones. With
 * native histograms off, Prometheus before 3.8 does neither and stores 0; see docs/fleet.md.
 */
static void exposition_pack_histogram(struct exposition *exposition, char *const *labels,
				      const struct stats *stats, const u64 *cumulative)
{
	Prom__ClassicBucket classic[CLASSIC_BUCKETS], *classic_pointers[CLASSIC_BUCKETS];
	g_autofree Prom__Run *runs = g_new(Prom__Run, stats->length);
	g_autofree Prom__Run **run_pointers = g_new(Prom__Run *, stats->length);
	g_autofree int64_t *deltas = g_new(int64_t, stats->length);
	Prom__Histogram histogram = PROM__HISTOGRAM__INIT;
	Prom__Series series = PROM__SERIES__INIT;
	int next = BUCKET_ONE_SECOND;
	Prom__Run *run = NULL;
	u64 previous = 0;

	for (int i = 0; i < CLASSIC_BUCKETS; i++) {
		prom__classic_bucket__init(classic_pointers[i] = &classic[i]);
		classic[i].cumulative_count = cumulative[i];
		classic[i].upper_bound = exposition_bound(i);
	}
	for (u32 i = 0; i < stats->length; i++) {
		int bucket = (int)(stats->first + i);

		if (!stats->counts[i])
			continue;
		if (!run || bucket != next) {
			prom__run__init(run = &runs[histogram.n_runs]);
			run_pointers[histogram.n_runs++] = run;
			run->offset = bucket - next;
		}
		run->length++;
		deltas[histogram.n_deltas++] = (int64_t)(stats->counts[i] - previous);
		previous = stats->counts[i];
		next = bucket + 1;
	}
	histogram.count = stats->count;
	histogram.sum = (double)stats->sum_ns / NS_PER_SECOND;
	histogram.n_classic = CLASSIC_BUCKETS;
	histogram.classic = classic_pointers;
	histogram.schema = BUCKET_SCHEMA;
	histogram.zero_threshold = ZERO_THRESHOLD;
	histogram.runs = run_pointers;
	histogram.deltas = deltas;
	series.histogram = &histogram;
	exposition_pack_series(exposition, series, labels, NULL);
}

void exposition_add_histogram(struct exposition *exposition, char *const *labels,
			      const struct stats *stats)
{
	u64 cumulative[CLASSIC_BUCKETS];

	if (exposition->relay.add_histogram) {
		exposition->relay.add_histogram(exposition->relay.context, labels, stats);
		return;
	}
	exposition_accumulate(stats, cumulative);
	if (exposition->format == FORMAT_PROTOBUF) {
		exposition_pack_histogram(exposition, labels, stats, cumulative);
		return;
	}
	exposition_write_labels(g_string_truncate(exposition->labels, 0),
				(const char *const *)labels);
	for (int i = 0; i < CLASSIC_BUCKETS; i++)
		exposition_write_line(exposition, "_bucket", exposition->bounds[i],
				      (double)cumulative[i]);
	exposition_write_line(exposition, "_bucket", "+Inf", (double)stats->count);
	exposition_write_line(exposition, "_sum", NULL, (double)stats->sum_ns / NS_PER_SECOND);
	exposition_write_line(exposition, "_count", NULL, (double)stats->count);
}
