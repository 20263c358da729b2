#include "recording/range.h"

#include <glib.h>
#include <string.h>

#include "base/units.h"

#define HALF_DAY_NS (12 * 3600 * NS_PER_SECOND)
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

/* The first such time that is less than half a day before the start. */
static u64 range_time_of_day(u64 of_day_ns, u64 start_ns)
{
	time_t day = (time_t)(start_ns / NS_PER_SECOND);
	s64 ns = 0;

	for (int shift = -1; shift <= 1 && ns + (s64)HALF_DAY_NS <= (s64)start_ns; shift++) {
		struct tm local;

		localtime_r(&day, &local);
		local.tm_mday += shift;
		local.tm_hour = (int)(of_day_ns / NS_PER_SECOND / 3600);
		local.tm_min = 0;
		local.tm_sec = (int)(of_day_ns / NS_PER_SECOND % 3600);
		local.tm_isdst = -1;
		ns = mktime(&local) * (s64)NS_PER_SECOND + (s64)(of_day_ns % NS_PER_SECOND);
	}
	return MAX(ns, 0);
}

static u64 range_resolve_moment(const struct moment *moment, u64 start_ns, u64 if_unset)
{
	switch (moment->kind) {
	case MOMENT_OFFSET:
		return start_ns + moment->ns;
	case MOMENT_OF_DAY:
		return range_time_of_day(moment->ns, start_ns);
	case MOMENT_ABSOLUTE:
		return moment->ns;
	default:
		return if_unset;
	}
}

void range_resolve(const struct range *range, u64 start_ns, u64 *from_ns, u64 *to_ns)
{
	*from_ns = range_resolve_moment(&range->from, start_ns, 0);
	*to_ns = range_resolve_moment(&range->to, start_ns, G_MAXUINT64);
}
