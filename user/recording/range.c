#include "recording/range.h"

#include <glib.h>
#include <string.h>

#include "base/units.h"

/* --from 18:00 means the start of a recording that began at 18:00:20, and not a day later. */
#define ROUNDING_NS (60 * NS_PER_SECOND)
#define LAST_YEAR 2100

static bool range_parse_date(const char *text, GTimeZone *zone, u64 *ns)
{
	const char *colon = strchr(text, ':');
	g_autofree char *with_seconds =
		g_strconcat(text, colon && strlen(colon) == strlen(":00") ? ":00" : "", NULL);
	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(with_seconds, zone);

	if (!date || g_date_time_to_unix(date) < 0 || g_date_time_get_year(date) > LAST_YEAR)
		return false;
	*ns = g_date_time_to_unix(date) * NS_PER_SECOND +
	      g_date_time_get_microsecond(date) * NS_PER_US;
	return true;
}

bool range_parse_moment(const char *text, struct moment *moment)
{
	g_autofree char *on_first_day = g_strconcat("1970-01-01T", text, NULL);
	g_autoptr(GTimeZone) local = g_time_zone_new_local(), utc = g_time_zone_new_utc();

	if (units_parse_duration(text, NS_PER_SECOND, &moment->ns))
		moment->kind = MOMENT_OFFSET;
	else if (range_parse_date(text, local, &moment->ns))
		moment->kind = MOMENT_ABSOLUTE;
	else if (!text[strspn(text, "0123456789:.")] &&
		 range_parse_date(on_first_day, utc, &moment->ns))
		moment->kind = MOMENT_OF_DAY;
	else
		return false;
	return true;
}

/* The last such time before `anchor_ns`, and the first from then on. */
static void range_around(u64 of_day_ns, u64 anchor_ns, u64 *before_ns, u64 *after_ns)
{
	time_t day = (time_t)(anchor_ns / NS_PER_SECOND);

	*before_ns = *after_ns = 0;
	for (int shift = -1; shift <= 1 && *after_ns < anchor_ns; shift++) {
		struct tm local;
		time_t seconds;

		localtime_r(&day, &local);
		local.tm_mday += shift;
		local.tm_hour = (int)(of_day_ns / NS_PER_SECOND / 3600);
		local.tm_min = 0;
		local.tm_sec = (int)(of_day_ns / NS_PER_SECOND % 3600);
		local.tm_isdst = -1;
		seconds = mktime(&local);
		*before_ns = *after_ns;
		*after_ns = seconds < 0 ? 0 : seconds * NS_PER_SECOND + of_day_ns % NS_PER_SECOND;
	}
}

/* The first such time within the stretch, or else the one that is nearest to it. */
static u64 range_nearest(u64 of_day_ns, u64 start_ns, u64 end_ns)
{
	u64 before_ns, after_ns;

	range_around(of_day_ns, start_ns, &before_ns, &after_ns);
	return after_ns - MIN(after_ns, end_ns) <= start_ns - before_ns ? after_ns : before_ns;
}

static u64 range_fixed(const struct moment *moment, u64 start_ns, u64 if_unset)
{
	if (moment->kind == MOMENT_OFFSET)
		return start_ns + moment->ns;
	return moment->kind == MOMENT_ABSOLUTE ? moment->ns : if_unset;
}

static u64 range_to(const struct range *range, u64 from_ns, u64 start_ns, u64 end_ns)
{
	u64 before_ns, after_ns;

	if (range->to.kind != MOMENT_OF_DAY)
		return range_fixed(&range->to, start_ns, G_MAXUINT64);
	if (range->from.kind != MOMENT_OF_DAY)
		return range_nearest(range->to.ns, MAX(from_ns, start_ns), end_ns);
	range_around(range->to.ns, from_ns, &before_ns, &after_ns);
	/* Unless the two were given the wrong way round, it may be past midnight. */
	return range->to.ns < range->from.ns && before_ns >= start_ns && after_ns > end_ns
		       ? before_ns
		       : after_ns;
}

static u64 range_from(const struct range *range, u64 start_ns, u64 end_ns)
{
	u64 before_ns, after_ns;

	if (range->from.kind != MOMENT_OF_DAY)
		return range_fixed(&range->from, start_ns, 0);
	range_around(range->from.ns, start_ns, &before_ns, &after_ns);
	if (start_ns - before_ns < ROUNDING_NS ||
	    (after_ns >= end_ns && range->to.kind == MOMENT_OF_DAY &&
	     range_to(range, before_ns, start_ns, end_ns) > start_ns))
		return before_ns;
	return range_nearest(range->from.ns, start_ns, end_ns);
}

bool range_needs_end(const struct range *range)
{
	return range->from.kind == MOMENT_OF_DAY || range->to.kind == MOMENT_OF_DAY;
}

void range_resolve(const struct range *range, u64 start_ns, u64 end_ns, u64 *from_ns, u64 *to_ns)
{
	*from_ns = range_from(range, start_ns, end_ns);
	*to_ns = range_to(range, *from_ns, start_ns, end_ns);
}
