#include "base/units.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define LONGEST_DURATION_NS 3e18

/* Two or three significant digits, in the first unit that keeps it below 1,000. */
static struct quantity units_scale(double amount, double step, const char *const *names)
{
	struct quantity result;
	int unit = 0;

	for (; fabs(amount) >= 999.5 && names[unit + 1]; unit++)
		amount /= step;
	snprintf(result.text, sizeof(result.text), "%.*f%s",
		 fabs(amount) < 9.95 && (unit || amount != floor(amount)), amount, names[unit]);
	return result;
}

struct quantity units_duration(double ns)
{
	static const char *const names[] = {" ns", " µs", " ms", " s", NULL};
	double minutes = ns / 60e9;
	struct quantity result;

	if (ns < 999.5e9)
		return units_scale(round(ns), 1000, names);
	if (minutes < 180)
		snprintf(result.text, sizeof(result.text), "%.0f min", minutes);
	else
		snprintf(result.text, sizeof(result.text), "%.1f h", minutes / 60);
	return result;
}

struct quantity units_bytes(double bytes)
{
	static const char *const names[] = {" B", " kB", " MB", " GB", " TB", " PB", " EB", NULL};

	return units_scale(round(bytes), 1024, names);
}

struct quantity units_rough(double count)
{
	static const char *const names[] = {"", "k", "M", "G", "T", "P", "E", NULL};

	return units_scale(count, 1000, names);
}

struct quantity units_count(u64 count)
{
	struct quantity result;
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" G_GUINT64_FORMAT, count), at = 0;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			result.text[at++] = ',';
		result.text[at++] = digits[i];
	}
	result.text[at] = '\0';
	return result;
}

struct quantity units_counted(u64 count, const char *one, const char *many)
{
	struct quantity result;

	g_snprintf(result.text, sizeof(result.text), "%s %s", units_count(count).text,
		   count == 1 ? one : many);
	return result;
}

struct quantity units_percent(double part, double whole)
{
	double percent = whole > 0 ? 100 * part / whole : 0;
	struct quantity result = {"<0.01%"};
	int decimals = (percent < 9.95) + (percent < 0.095);

	if (percent == 0 || percent >= 0.005)
		snprintf(result.text, sizeof(result.text), "%.*f%%", percent ? decimals : 0,
			 percent);
	return result;
}

struct quantity units_clock(u64 unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	struct quantity result;
	struct tm local;
	size_t length;

	localtime_r(&seconds, &local);
	length = strftime(result.text, sizeof(result.text), "%H:%M:%S", &local);
	snprintf(result.text + length, sizeof(result.text) - length, ".%03u",
		 (unsigned int)(unix_ns % NS_PER_SECOND / NS_PER_MS));
	return result;
}

bool units_parse_duration(const char *text, u64 bare_unit_ns, u64 *ns)
{
	const struct {
		const char *name;
		double ns;
	} units[] = {
		{"", (double)bare_unit_ns},
		{"ns", 1},
		{"us", 1e3},
		{"µs", 1e3},
		{"μs", 1e3},
		{"ms", 1e6},
		{"s", 1e9},
		{"m", 60e9},
		{"min", 60e9},
		{"h", 3600e9},
	};
	char *unit;
	double amount = g_ascii_strtod(text, &unit);

	if (unit == text || !(amount >= 0))
		return false;
	unit += strspn(unit, " ");
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (g_ascii_strcasecmp(unit, units[i].name) != 0 || (!units[i].ns && amount > 0) ||
		    !(amount * units[i].ns < LONGEST_DURATION_NS))
			continue;
		*ns = (u64)llround(amount * units[i].ns);
		return true;
	}
	return false;
}
