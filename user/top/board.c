#include "top/board.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/units.h"

#define UNKNOWN (-1.0)
#define NARROWEST_SPARKLINE 8
#define NARROWEST_COMMAND 6

struct sample {
	u64 observed_ns, paused_ns, pauses;
};

struct trend {
	struct sample samples[BOARD_HISTORY]; /* latest first */
	double p99_ns, max_ns;
	struct sample total;
};

void board_init(struct board *board)
{
	*board = (struct board){
		.filter = g_string_new(NULL),
		.trends = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
}

void board_release(struct board *board)
{
	g_string_free(board->filter, true);
	g_hash_table_unref(board->trends);
}

const char *board_order_name(enum order order)
{
	static const char *const names[ORDERS] = {"share", "rate", "p99",    "max",
						  "heap",  "pid",  "command"};

	return names[order];
}

static void board_advance(struct trend *trend, const struct process *process)
{
	struct stats pauses = span_total(process->total.spans, SPAN_PAUSE);
	const struct sample total = {process->total.observed_ns, pauses.sum_ns, pauses.count};

	memmove(trend->samples + 1, trend->samples,
		sizeof(trend->samples) - sizeof(*trend->samples));
	*trend->samples = (struct sample){total.observed_ns - trend->total.observed_ns,
					  total.paused_ns - trend->total.paused_ns,
					  total.pauses - trend->total.pauses};
	trend->total = total;
	trend->p99_ns = pauses.count ? stats_quantile(&pauses, 0.99) : UNKNOWN;
	trend->max_ns = pauses.count ? (double)pauses.max_ns : UNKNOWN;
	stats_clear(&pauses);
}

void board_take(struct board *board, const struct snapshot *snapshot)
{
	g_autoptr(GHashTable) before = board->trends;

	board->snapshot = snapshot;
	board->trends = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	array_for_each(struct process, process, snapshot->processes) {
		void *id = GSIZE_TO_POINTER(process->id), *trend;

		if (!g_hash_table_steal_extended(before, id, NULL, &trend))
			trend = g_new0(struct trend, 1);
		board_advance(trend, process);
		g_hash_table_insert(board->trends, id, trend);
	}
}

static bool board_matches(const struct process *process, const char *folded_filter)
{
	g_autofree char *text =
		g_strdup_printf("%u\n%s\n%s\n%s\n%s", process->pid, process->comm, process->runtime,
				process->description, process->cgroup ? process->cgroup : "");
	g_autofree char *folded = g_utf8_casefold(text, -1);

	return strstr(folded, folded_filter);
}

static int board_compare(const void *left, const void *right, void *context)
{
	const struct board_row *a = left, *b = right;
	const struct board *board = context;
	enum order order = board->order;
	int by_pid = (a->process->pid > b->process->pid) - (a->process->pid < b->process->pid);
	int result = by_pid;

	if (order == ORDER_COMMAND)
		result = strcmp(a->process->comm, b->process->comm);
	else if (order != ORDER_PID)
		result = (a->values[order] < b->values[order]) -
			 (a->values[order] > b->values[order]);
	return (result ? result : by_pid) * (board->is_reversed ? -1 : 1);
}

static struct sample board_window(const struct trend *trend)
{
	struct sample sum = {0};

	for (int i = 0; i < BOARD_WINDOW; i++) {
		sum.observed_ns += trend->samples[i].observed_ns;
		sum.paused_ns += trend->samples[i].paused_ns;
		sum.pauses += trend->samples[i].pauses;
	}
	return sum;
}

static struct board_row board_make_row(const struct process *process, const struct trend *trend,
				       struct sample span)
{
	double seconds = process->tells_pauses ? (double)span.observed_ns / NS_PER_SECOND : 0;
	u64 heap = process->total.heap_after;
	struct board_row row = {process, trend};

	row.values[ORDER_SHARE] =
		seconds > 0 ? (double)span.paused_ns / (double)span.observed_ns : UNKNOWN;
	row.values[ORDER_RATE] = seconds > 0 ? (double)span.pauses / seconds : UNKNOWN;
	row.values[ORDER_P99] = trend->p99_ns;
	row.values[ORDER_MAX] = trend->max_ns;
	row.values[ORDER_HEAP] = heap == HEAP_UNKNOWN ? UNKNOWN : (double)heap;
	row.values[ORDER_PID] = process->pid ? process->pid : UNKNOWN;
	return row;
}

GArray *board_rank(const struct board *board)
{
	GArray *rows = g_array_new(false, false, sizeof(struct board_row));
	g_autofree char *clean = text_clean(board->filter->str, G_MAXSIZE);
	g_autofree char *filter = g_utf8_casefold(clean, -1);

	if (!board->snapshot)
		return rows;
	array_for_each(struct process, process, board->snapshot->processes) {
		const struct trend *trend =
			g_hash_table_lookup(board->trends, GSIZE_TO_POINTER(process->id));
		bool final = board->snapshot->final;
		struct board_row row;
		struct sample span;

		if (!trend || (!final && !process->pid) ||
		    (*filter && !board_matches(process, filter)))
			continue;
		span = final ? trend->total : board_window(trend);
		row = board_make_row(process, trend, span);
		if (span.observed_ns || span.pauses || !process->exited)
			g_array_append_val(rows, row);
	}
	g_array_sort_with_data(rows, board_compare, (void *)board);
	return rows;
}

static struct quantity board_figure(enum order order, double value)
{
	struct quantity pid;

	if (value < 0)
		return (struct quantity){"-"};
	switch (order) {
	case ORDER_SHARE:
		return units_percent(value, 1);
	case ORDER_RATE:
		return units_rough(value);
	case ORDER_HEAP:
		return units_bytes(value);
	case ORDER_PID:
		g_snprintf(pid.text, sizeof(pid.text), "%.0f", value);
		return pid;
	default:
		return units_duration(value);
	}
}

static double board_share(const struct sample *sample)
{
	return sample->observed_ns ? (double)sample->paused_ns / (double)sample->observed_ns : 0;
}

/* Each row has its own scale, so that the shape shows for a quiet process too. */
static void board_append_sparkline(GString *out, const struct trend *trend, int columns)
{
	static const char *const bars[] = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	const struct sample *samples = trend->samples;
	double peak = G_MINDOUBLE;

	for (int i = 0; i < columns; i++)
		peak = MAX(peak, board_share(&samples[i]));
	for (int i = columns - 1; i >= 0; i--)
		g_string_append(out, samples[i].observed_ns
					     ? bars[(int)ceil(board_share(&samples[i]) / peak * 8)]
					     : " ");
}

const char *board_footnote(const GArray *rows)
{
	for (guint i = 0; i < rows->len; i++)
		if (figures_are_unreliable(
			    &g_array_index(rows, struct board_row, i).process->total))
			return "! its figures cannot be trusted: many begins or ends had no "
			       "partner";
	return NULL;
}

#define COLUMN_RUNTIME ORDERS

/* A negative width aligns right. On a narrow screen, those with the highest rank go first. */
static const struct column {
	int shows;
	const char *title;
	int width, rank;
} layout[] = {
	{ORDER_PID, "PID", -7, 0},	   {ORDER_COMMAND, "COMMAND", 15, 0},
	{COLUMN_RUNTIME, "RUNTIME", 8, 4}, {ORDER_SHARE, "GC", -6, 0},
	{ORDER_RATE, "PAUSES/S", -9, 3},   {ORDER_P99, "P99", -7, 2},
	{ORDER_MAX, "MAX", -7, 1},	   {ORDER_HEAP, "HEAP", -7, 6},
};
#define SPARKLINE_RANK 5
#define LAST_RANK 6

static bool board_shows(const struct board *board, const struct column *column, int rank)
{
	return column->rank <= rank || column->shows == (int)board->order;
}

static bool board_shows_trend(const struct board *board, int rank)
{
	return rank >= SPARKLINE_RANK && !(board->snapshot && board->snapshot->final);
}

static int board_width(const struct board *board, int rank)
{
	int width = board_shows_trend(board, rank) ? NARROWEST_SPARKLINE + 1 : -1;

	for (size_t i = 0; i < G_N_ELEMENTS(layout); i++)
		width += board_shows(board, &layout[i], rank) ? ABS(layout[i].width) + 1 : 0;
	return width;
}

static char *board_cell(const struct board *board, const struct column *column,
			const struct board_row *row)
{
	bool rises = (board->order >= ORDER_PID) != board->is_reversed;

	if (!row)
		return g_strconcat(column->shows != (int)board->order ? "" : (rises ? "▴" : "▾"),
				   column->title, NULL);
	if (column->shows == ORDER_COMMAND)
		return g_strconcat(figures_are_unreliable(&row->process->total) ? "! " : "",
				   row->process->comm, NULL);
	if (column->shows == COLUMN_RUNTIME)
		return g_strdup(row->process->runtime);
	return g_strdup(board_figure(column->shows, row->values[column->shows]).text);
}

char *board_line(const struct board *board, const struct board_row *row, int columns)
{
	g_autoptr(GString) line = g_string_new(NULL);
	GString *cut = g_string_new(NULL);
	int rank = LAST_RANK, spare;

	while (rank && board_width(board, rank) > columns)
		rank--;
	spare = columns - board_width(board, rank);
	for (const struct column *column = layout; column < layout + G_N_ELEMENTS(layout);
	     column++) {
		g_autofree char *cell = board_cell(board, column, row);
		int width = column->width;

		if (column->shows == ORDER_COMMAND && spare < 0)
			width = MAX(width + spare, NARROWEST_COMMAND);
		if (!board_shows(board, column, rank))
			continue;
		text_append_column(line, cell, width);
		g_string_append_c(line, ' ');
	}
	if (board_shows_trend(board, rank)) {
		g_string_append(line, row ? " " : " HISTORY");
		if (row && row->process->exited)
			g_string_append(line, "exited");
		else if (row)
			board_append_sparkline(line, row->trend,
					       MIN(NARROWEST_SPARKLINE + spare, BOARD_HISTORY));
	}
	text_append_column(cut, g_strchomp(line->str), columns);
	return g_strchomp(g_string_free(cut, false));
}
