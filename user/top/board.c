#include "top/board.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/units.h"
#include "findings/overview.h"
#include "model/group.h"
#include "output/finding_text.h"
#include "output/headline.h"

#define UNKNOWN (-1.0)
#define NARROWEST_SPARKLINE 8
#define NARROWEST_COMMAND 6
#define SERVICES_ADVISED 10
#define WIDEST_COMMAND 36 /* which leaves room for the cost at 80 columns */

#define SERVICE_ID (1ULL << 63) /* with the id of its oldest process */

struct trend {
	struct board_sample samples[BOARD_HISTORY], total;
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
	static const char *const names[ORDERS] = {"cost", "share", "rate",    "p99",
						  "max",  "heap",  "stalled", "cpu",
						  "wait", "pid",   "command"};

	return names[order];
}

static void board_add(struct board_sample *sum, const struct board_sample *sample, s64 sign)
{
	sum->observed_ns += sign * sample->observed_ns;
	sum->paused_ns += sign * sample->paused_ns;
	sum->pauses += sign * sample->pauses;
	sum->stalled_ns += sign * sample->stalled_ns;
	sum->gc_cpu_ns += sign * sample->gc_cpu_ns;
	sum->process_cpu_ns += sign * sample->process_cpu_ns;
}

static struct cost board_cost(const struct board_sample *sample)
{
	struct cost cost = {sample->observed_ns, sample->paused_ns, sample->stalled_ns,
			    .gc_cpu_ns = sample->gc_cpu_ns,
			    .process_cpu_ns = sample->process_cpu_ns};

	/* An open pause that proves to have been abandoned is taken back. */
	cost.paused_ns = MAX((s64)cost.paused_ns, 0);
	cost_set_shares(&cost);
	return cost;
}

static void board_advance(struct trend *trend, const struct process *process)
{
	const struct cost cost = cost_without_wait(&process->total);
	struct board_sample total = {cost.observed_ns,
				     cost.paused_ns + process->open_pause.ns,
				     0,
				     cost.stalled_ns,
				     cost.gc_cpu_ns,
				     cost.process_cpu_ns};

	array_for_each(struct span, span, process->total.spans->children)
		total.pauses += span->type == SPAN_PAUSE ? span->stats.count : 0;
	memmove(trend->samples + 1, trend->samples,
		sizeof(trend->samples) - sizeof(*trend->samples));
	*trend->samples = total;
	board_add(trend->samples, &trend->total, -1);
	trend->total = total;
}

void board_take(struct board *board, const struct snapshot *snapshot)
{
	g_autoptr(GHashTable) before = board->trends;

	board->snapshot = snapshot;
	board->longest_pod = 0;
	board->trends = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	array_for_each(struct process, process, snapshot->processes) {
		void *id = GSIZE_TO_POINTER(process->id), *trend;

		if (!g_hash_table_steal_extended(before, id, NULL, &trend))
			trend = g_new0(struct trend, 1);
		if (*process->kubernetes.pod)
			board->longest_pod = MAX(board->longest_pod,
						 (int)(strlen(process->kubernetes.namespace) + 1 +
						       strlen(process->kubernetes.pod)));
		board_advance(trend, process);
		g_hash_table_insert(board->trends, id, trend);
	}
}

static bool board_matches(const struct process *process, const char *folded_filter)
{
	const struct pod_names *names = &process->kubernetes;
	g_autofree char *text = g_strdup_printf(
		"%u\n%s\n%s\n%s\n%s\n%s\n%s/%s\n%s/%s/%s", process->pid, process->comm,
		snapshot_service(process), process->runtime, process->description,
		process->cgroup ? process->cgroup : "", names->namespace, snapshot_service(process),
		names->namespace, names->pod, names->container);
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
		result = strcmp(snapshot_service(a->process), snapshot_service(b->process));
	else if (order != ORDER_PID)
		result = (a->values[order] < b->values[order]) -
			 (a->values[order] > b->values[order]);
	return (result ? result : by_pid) * (board->is_reversed ? -1 : 1);
}

static const struct trend *board_trend(const struct board *board, const struct process *process)
{
	return g_hash_table_lookup(board->trends, GSIZE_TO_POINTER(process->id));
}

static struct board_sample board_window(const struct board *board, const struct trend *trend)
{
	struct board_sample sum = {0};

	for (int i = 0; i < BOARD_WINDOW; i++)
		board_add(&sum, &trend->samples[i], 1);
	return board->snapshot->final ? trend->total : sum;
}

static void board_set_values(struct board_row *row, const struct group *group,
			     const struct board_sample *window)
{
	struct stats pauses = span_total(group->figures.spans, SPAN_PAUSE);
	const bool tells_pauses = group->worst->tells_pauses && window->observed_ns;
	const u64 heap = group->worst->total.heap_after;
	const struct cost cost = board_cost(window);
	double *values = row->values;

	values[ORDER_COST] = cost_severity(&cost);
	values[ORDER_SHARE] = tells_pauses ? cost.paused_share : UNKNOWN;
	values[ORDER_RATE] =
		tells_pauses ? (double)window->pauses * NS_PER_SECOND / (double)window->observed_ns
			     : UNKNOWN;
	values[ORDER_P99] = pauses.count ? stats_quantile(&pauses, 0.99) : UNKNOWN;
	values[ORDER_MAX] = pauses.count ? (double)pauses.max_ns : UNKNOWN;
	values[ORDER_HEAP] = heap == HEAP_UNKNOWN || row->processes > 1 ? UNKNOWN : (double)heap;
	values[ORDER_STALLED] = group->cost.stalled_ns ? cost.stalled_share : UNKNOWN;
	values[ORDER_CPU] =
		group->cost.has_gc_cpu && cost.process_cpu_ns ? cost.gc_cpu_share : UNKNOWN;
	values[ORDER_WAIT] = pauses.count ? group->cost.wait_ns[WAIT_P99] : UNKNOWN;
	values[ORDER_PID] = group->worst->pid ? group->worst->pid : UNKNOWN;
	stats_clear(&pauses);
}

static u64 board_id(const struct group *group)
{
	u64 id = G_MAXUINT64;

	array_for_each(struct process, process, group->processes)
		id = MIN(id, process->id);
	return group->processes->len > 1 ? id | SERVICE_ID : id;
}

static struct board_row board_row(const struct board *board, const struct group *group)
{
	struct board_row row = {group->worst, group->processes->len, .id = board_id(group)};
	struct board_sample window = {0};

	for (guint i = 0; i < row.processes; i++) {
		const struct process *process = group->processes->pdata[i];
		const struct trend *trend = board_trend(board, process);
		const struct board_sample own = board_window(board, trend);

		row.is_unreliable |= figures_are_unreliable(&process->total);
		if (group->is_idle[i])
			continue;
		board_add(&window, &own, 1);
		for (int at = 0; at < BOARD_HISTORY; at++)
			board_add(&row.samples[at], &trend->samples[at], 1);
	}
	board_set_values(&row, group, &window);
	return row;
}

/* In order. Each stands as a group of one that borrows its figures, which would be slow to copy. */
static GArray *board_member_rows(const struct board *board, const GPtrArray *processes)
{
	GArray *rows = g_array_sized_new(false, false, sizeof(struct board_row), processes->len);

	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];
		struct board_row row = board_row(
			board, &(struct group){&(GPtrArray){processes->pdata + i, 1}, process,
					       .is_idle = &(bool){false}, .figures = process->total,
					       .cost = cost_of(&process->total)});

		row.is_member = true;
		g_array_append_val(rows, row);
	}
	g_array_sort_with_data(rows, board_compare, (void *)board);
	return rows;
}

GPtrArray *board_services(const struct board *board)
{
	g_autofree char *clean = text_clean(board->filter->str, G_MAXSIZE);
	g_autofree char *filter = g_utf8_casefold(clean, -1);
	g_autoptr(GPtrArray) listed = g_ptr_array_new();

	for (guint i = 0; board->snapshot && i < board->snapshot->processes->len; i++) {
		struct process *process = board->snapshot->processes->pdata[i];
		const struct trend *trend = board_trend(board, process);
		struct board_sample window;

		if (!trend || (!board->snapshot->final && !process->pid) ||
		    (*filter && !board_matches(process, filter)))
			continue;
		window = board_window(board, trend);
		if (window.observed_ns || window.pauses || !process->exited)
			g_ptr_array_add(listed, process);
	}
	return group_by_service(listed, true);
}

static GPtrArray *board_members(const GPtrArray *services, u64 id)
{
	array_for_each(struct group, service, services)
		if (board_id(service) == id)
			return service->processes;
	return NULL;
}

GArray *board_rank(const struct board *board, const GPtrArray *services)
{
	g_autoptr(GArray) leaders = g_array_new(false, false, sizeof(struct board_row));
	GArray *rows = g_array_new(false, false, sizeof(struct board_row));
	guint needed = 0;

	array_for_each(struct group, service, services) {
		const struct board_row row = board_row(board, service);

		g_array_append_val(leaders, row);
		needed += row.processes + (row.processes > 1);
	}
	g_array_sort_with_data(leaders, board_compare, (void *)board);
	for (guint i = 0; i < leaders->len; i++) {
		const struct board_row *leader = &g_array_index(leaders, struct board_row, i);
		g_autoptr(GArray) members = NULL;

		g_array_append_vals(rows, leader, 1);
		if (leader->processes == 1)
			continue;
		members = board_member_rows(board, board_members(services, leader->id));
		if (board->room && needed > board->room && leaders->len > 1)
			g_array_set_size(members, 1);
		g_array_append_vals(rows, members->data, members->len);
	}
	return rows;
}

GPtrArray *board_processes(const struct board *board, u64 id)
{
	g_autoptr(GPtrArray) services = board_services(board);
	GPtrArray *processes = board_members(services, id);

	if (processes)
		return g_ptr_array_ref(processes);
	processes = g_ptr_array_new();
	array_for_each(struct process, process, board->snapshot->processes)
		if (process->id == (id & ~SERVICE_ID))
			g_ptr_array_add(processes, process);
	return processes;
}

void board_append_findings(GString *out, const struct board *board, u64 id, int columns)
{
	g_autoptr(GPtrArray) processes = board_processes(board, id);
	struct findings *findings = overview_of(processes);

	finding_text_append(out, &(struct style){columns}, findings, 0);
	findings_free(findings);
}

void board_append_all_findings(GString *out, const GPtrArray *services, int columns)
{
	guint sick = 0;

	array_for_each(struct group, service, services) {
		struct findings *findings = overview_of_service(service);

		if (findings->count && sick++ < SERVICES_ADVISED) {
			g_string_append_printf(out, "\n%s\n", headline_title(service).text);
			finding_text_append(out, &(struct style){columns}, findings, 0);
		}
		findings_free(findings);
	}
	if (sick > SERVICES_ADVISED)
		g_string_append_printf(
			out, "\n%s with findings\n",
			units_counted(sick - SERVICES_ADVISED, "more service", "more services")
				.text);
}

static struct quantity board_figure(enum order order, double value)
{
	struct quantity pid;

	if (value < 0)
		return (struct quantity){"-"};
	switch (order) {
	case ORDER_SHARE:
	case ORDER_STALLED:
	case ORDER_CPU:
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

static double board_share(const struct board_sample *sample)
{
	const struct cost cost = board_cost(sample);

	return cost_severity(&cost);
}

/* Each row has its own scale, so that the shape shows for a quiet process too. */
static void board_append_sparkline(GString *out, const struct board_sample *samples, int columns)
{
	static const char *const bars[] = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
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
		if (g_array_index(rows, struct board_row, i).is_unreliable)
			return "! its figures cannot be trusted: many begins or ends had no "
			       "partner";
	return NULL;
}

enum {
	COLUMN_RUNTIME = ORDERS,
	COLUMN_CONTAINER,
};

/* A negative width aligns right. On a narrow screen, those with the highest rank go first. */
static const struct column {
	int shows;
	const char *title;
	int width, rank;
} layout[] = {
	{ORDER_PID, "PID", -7, 0},
	{ORDER_COMMAND, "COMMAND", 18, 0},
	{COLUMN_CONTAINER, "CONTAINER", 14, 6},
	{COLUMN_RUNTIME, "RUNTIME", 7, 4},
	{ORDER_SHARE, "PAUSED", -7, 0},
	{ORDER_RATE, "PAUSES/S", -9, 7},
	{ORDER_P99, "P99", -7, 8},
	{ORDER_MAX, "MAX", -7, 6},
	{ORDER_HEAP, "HEAP", -7, 9},
	{ORDER_STALLED, "STALLED", -8, 1},
	{ORDER_CPU, "GC-CPU", -7, 2},
	{ORDER_WAIT, "WAIT-P99", -9, 3},
};
#define SPARKLINE_RANK 5
#define LAST_RANK 9

static bool board_shows(const struct board *board, const struct column *column, int rank)
{
	if (column->shows == COLUMN_CONTAINER && !board->longest_pod)
		return false;
	return column->rank <= rank || column->shows == (int)board->order;
}

static int board_column_width(const struct board *board, const struct column *column)
{
	return column->shows == ORDER_COMMAND
		       ? CLAMP(board->longest_pod, column->width, WIDEST_COMMAND)
		       : column->width;
}

static bool board_shows_trend(const struct board *board, int rank)
{
	return rank >= SPARKLINE_RANK && !(board->snapshot && board->snapshot->final);
}

static int board_width(const struct board *board, int rank)
{
	int width = board_shows_trend(board, rank) ? NARROWEST_SPARKLINE + 1 : -1;

	for (size_t i = 0; i < G_N_ELEMENTS(layout); i++)
		width += board_shows(board, &layout[i], rank)
				 ? ABS(board_column_width(board, &layout[i])) + 1
				 : 0;
	return width;
}

/* In Kubernetes a service is "namespace/service", and a process goes by its pod. */
static char *board_name(const struct board_row *row)
{
	const struct process *process = row->process;
	const struct pod_names *names = &process->kubernetes;
	const bool has_namespace = *names->namespace && !row->is_member;
	const char *name = process->pid ? snapshot_service(process) : process->comm;

	if (*names->pod && row->processes == 1 &&
	    (row->is_member || g_str_has_prefix(names->pod, name)))
		name = names->pod;
	return g_strconcat(row->is_member ? "  " : "", row->is_unreliable ? "! " : "",
			   has_namespace ? names->namespace : "", has_namespace ? "/" : "", name,
			   NULL);
}

static char *board_cell(const struct board *board, const struct column *column,
			const struct board_row *row)
{
	bool rises = (board->order >= ORDER_PID) != board->is_reversed;

	if (!row)
		return g_strconcat(column->shows != (int)board->order ? "" : (rises ? "▴" : "▾"),
				   column->title, NULL);
	if (column->shows == ORDER_COMMAND)
		return board_name(row);
	if (column->shows == COLUMN_CONTAINER)
		return g_strdup(row->process->kubernetes.container);
	if (column->shows == ORDER_PID && row->processes > 1)
		return g_strdup_printf("%u ×", row->processes);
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
		int width = board_column_width(board, column);

		if (column->shows == ORDER_COMMAND && spare < 0)
			width = MAX(width + spare, NARROWEST_COMMAND);
		if (!board_shows(board, column, rank))
			continue;
		text_append_column(line, cell, width);
		g_string_append_c(line, ' ');
	}
	if (row && row->processes == 1 && row->process->was_oom_killed) {
		g_string_append(line, " OOM kill");
	} else if (board_shows_trend(board, rank)) {
		g_string_append(line, row ? " " : " HISTORY");
		if (row && row->processes == 1 && row->process->exited)
			g_string_append(line, "exited");
		else if (row)
			board_append_sparkline(line, row->samples,
					       MIN(NARROWEST_SPARKLINE + spare, BOARD_HISTORY));
	}
	text_append_column(cut, g_strchomp(line->str), columns);
	return g_strchomp(g_string_free(cut, false));
}
