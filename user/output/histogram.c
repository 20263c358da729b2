#include "output/histogram.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define LABEL_COLUMNS 17
#define TIME_COLUMNS 9
#define FEWEST_ROWS 3
#define LONGEST_BAR 24

/*
 * Rows end on bucket bounds, so their counts are exact. These bounds are 1 ms times a power of two,
 * to within the 0.2% that the labels round away.
 */
#define ROW_ENDS_AT ((BUCKET_ONE_SECOND - 319) % BUCKETS_PER_OCTAVE)

static u32 histogram_row(u32 bucket)
{
	return (bucket + BUCKETS_PER_OCTAVE - 1 - ROW_ENDS_AT) / BUCKETS_PER_OCTAVE;
}

void histogram_sum_rows(const struct stats *stats, u64 counts[HISTOGRAM_ROWS])
{
	memset(counts, 0, HISTOGRAM_ROWS * sizeof(*counts));
	for (u32 i = 0; i < stats->length; i++)
		counts[histogram_row(stats->first + i)] += stats->counts[i];
}

static struct quantity histogram_bound(u32 row)
{
	struct quantity bound =
		units_duration((double)bucket_upper_ns(row * BUCKETS_PER_OCTAVE + ROW_ENDS_AT) *
			       (1e6 / (double)bucket_upper_ns(BUCKET_ONE_SECOND - 319)));
	char *zero = strstr(bound.text, ".0 ");

	if (zero)
		memmove(zero, zero + 2, strlen(zero + 2) + 1);
	return bound;
}

static void histogram_append_range(GString *out, u32 row, u32 last)
{
	struct quantity low = row ? histogram_bound(row - 1) : units_duration(0),
			high = histogram_bound(last);
	char *unit = strchr(low.text, ' ');
	g_autofree char *label = NULL;

	if (g_str_has_suffix(high.text, unit))
		*unit = '\0';
	label = g_strdup_printf("%s - %s", low.text, high.text);
	text_append_column(out, label, -LABEL_COLUMNS);
}

void histogram_append_label(GString *out, u32 row)
{
	histogram_append_range(out, row, row);
}

static void histogram_append_bar(GString *out, const struct style *style, double fraction,
				 int columns)
{
	const int eighths = MAX((int)(fraction * columns * 8 + 0.5), fraction > 0);

	style_append_bar(out, style, fraction, columns);
	g_string_append_printf(out, "%*s", columns - (eighths + 7) / 8, "");
}

void histogram_append(GString *out, const struct style *style, const char *title,
		      const struct stats *stats)
{
	const u32 first = histogram_row(bucket_of(stats->min_ns)),
		  last = histogram_row(bucket_of(stats->max_ns));
	const u32 step =
		style->most_rows ? (last - first) / MAX(style->most_rows, FEWEST_ROWS) + 1 : 1;
	const u32 rows = (last - first) / step + 1;
	/* These run from the longest to the shortest. */
	double times[HISTOGRAM_ROWS] = {0}, most_ns = 1;
	u64 counts[HISTOGRAM_ROWS] = {0}, most = 0;
	int digits, bar;

	if (!stats->count)
		return;
	for (u32 i = 0; i < stats->length; i++) {
		const u32 row = (last - CLAMP(histogram_row(stats->first + i), first, last)) / step;

		counts[row] += stats->counts[i];
		times[row] += (double)stats->counts[i] * stats_bucket_ns(stats, i);
		most = MAX(most, counts[row]);
		most_ns = MAX(most_ns, times[row]);
	}
	digits = (int)MAX(strlen(units_count(most).text), strlen(title)) + 2;
	bar = CLAMP((style->columns - LABEL_COLUMNS - digits - TIME_COLUMNS - 4) / 2, 1,
		    LONGEST_BAR);
	g_string_append_c(out, '\n');
	style_append(out, style, TONE_FAINT, "%*s%*s", LABEL_COLUMNS + digits, title,
		     2 + bar + TIME_COLUMNS, "time");
	g_string_append_c(out, '\n');
	for (u32 row = rows; row-- > 0;) {
		const u32 high = last - row * step;

		if (row && !counts[row] && !counts[row - 1]) {
			style_append(out, style, TONE_FAINT, "%*s", LABEL_COLUMNS - 4, "...");
			while (row && !counts[row - 1])
				row--;
		} else {
			histogram_append_range(out, high - MIN(step - 1, high - first), high);
			g_string_append_printf(out, "%*s |", digits, units_count(counts[row]).text);
			if (counts[row]) {
				histogram_append_bar(out, style, (double)counts[row] / (double)most,
						     bar);
				text_append_column(out, units_duration(times[row]).text,
						   -TIME_COLUMNS);
				g_string_append(out, " |");
				style_append_bar(out, style, times[row] / most_ns, bar);
			}
		}
		g_string_append_c(out, '\n');
	}
}
