#include "output/histogram.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define LABEL_COLUMNS 17
#define LONGEST_BAR 48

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

void histogram_append_label(GString *out, u32 row)
{
	struct quantity low = row ? histogram_bound(row - 1) : units_duration(0),
			high = histogram_bound(row);
	char *unit = strchr(low.text, ' ');
	g_autofree char *label = NULL;

	if (g_str_has_suffix(high.text, unit))
		*unit = '\0';
	label = g_strdup_printf("%s - %s", low.text, high.text);
	text_append_column(out, label, -LABEL_COLUMNS);
}

void histogram_append(GString *out, const struct style *style, const struct stats *stats)
{
	u32 first = histogram_row(bucket_of(stats->min_ns)),
	    last = histogram_row(bucket_of(stats->max_ns));
	u64 counts[HISTOGRAM_ROWS], most = 0;
	int digits;

	if (!stats->count)
		return;
	histogram_sum_rows(stats, counts);
	for (u32 row = first; row <= last; row++)
		most = MAX(most, counts[row]);
	digits = (int)strlen(units_count(most).text) + 2;
	g_string_append_c(out, '\n');
	for (u32 row = first; row <= last; row++) {
		if (row < last && !counts[row] && !counts[row + 1]) {
			style_append(out, style, TONE_FAINT, "%*s", LABEL_COLUMNS - 4, "...");
			while (row < last && !counts[row + 1])
				row++;
		} else {
			histogram_append_label(out, row);
			g_string_append_printf(out, "%*s |", digits, units_count(counts[row]).text);
			style_append_bar(
				out, style, (double)counts[row] / (double)most,
				CLAMP(style->columns - LABEL_COLUMNS - digits - 3, 1, LONGEST_BAR));
		}
		g_string_append_c(out, '\n');
	}
}
