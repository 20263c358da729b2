#include "top/browser.h"

#include <curses.h>
#include <unistd.h>

#include "base/units.h"
#include "output/view.h"

#define ESCAPE 0x1b
#define DELETE 0x7f
#define CONTROL(letter) ((letter)&0x1f)
#define LONGEST_FILTER 128
#define FAR (G_MAXINT / 4)

/* The summary and the heading above the rows, and the keys below. */
#define TOP_LINES 2
#define FINDINGS_LINES 6 /* with a blank one above */
#define FRAME_LINES 3

static void browser_put(int line, attr_t look, const char *text)
{
	g_autoptr(GString) cut = g_string_new(NULL);

	text_append_column(cut, text, COLS);
	attrset(look);
	mvaddstr(line, 0, cut->str);
}

static int browser_findings_room(void)
{
	return LINES >= 3 * FINDINGS_LINES ? FINDINGS_LINES : 0;
}

static int browser_room(void)
{
	return MAX(LINES - FRAME_LINES - browser_findings_room(), 1);
}

/* The cursor follows its process as the order changes. */
static void browser_find_cursor(struct browser *browser, const GArray *ranked)
{
	for (guint i = 0; i < ranked->len; i++)
		if (g_array_index(ranked, struct board_row, i).id == browser->chosen)
			browser->cursor = (int)i;
	browser->cursor = MAX(MIN(browser->cursor, (int)ranked->len - 1), 0);
}

static void browser_draw_summary(const struct browser *browser, const GArray *ranked)
{
	const struct board *board = browser->board;
	g_autoptr(GString) line = g_string_new(NULL);
	guint shown = 0;

	for (guint i = 0; i < ranked->len; i++) {
		const struct board_row *row = &g_array_index(ranked, struct board_row, i);

		shown += row->is_member ? 0 : row->processes;
	}
	g_string_printf(line, "%u process%s · by %s", shown, shown == 1 ? "" : "es",
			board_order_name(board->order));
	if (board->filter->len)
		g_string_append_printf(line, " · filter: %s", board->filter->str);
	if (board->snapshot && board->snapshot->lost)
		g_string_append_printf(line, " · %s events lost",
				       units_count(board->snapshot->lost).text);
	if (board->snapshot)
		g_string_append_printf(line, " · %s",
				       units_duration((double)board->snapshot->elapsed_ns).text);
	browser_put(0, A_BOLD, line->str);
}

/* Those of the row under the cursor. A small screen is kept for the rows. */
static void browser_draw_findings(const struct browser *browser, u64 id, int first_line)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_auto(GStrv) lines = NULL;

	board_append_findings(text, browser->board, id, COLS);
	lines = g_strsplit(text->str, "\n", 0);
	for (int i = 0; lines[i] && i < browser_findings_room() - 1; i++)
		browser_put(first_line + 1 + i, A_NORMAL, lines[i]);
}

static void browser_draw_table(struct browser *browser)
{
	const struct board *board = browser->board;
	g_autoptr(GPtrArray) services = board_services(board);
	g_autoptr(GArray) ranked = board_rank(board, services);
	g_autofree char *heading = board_line(board, NULL, COLS);
	g_autofree char *message = terminal_last_message(browser->terminal);
	g_autofree char *prompt = g_strdup_printf("filter: %s_", board->filter->str);
	const char *footnote = board_footnote(ranked);
	int room = MAX(browser_room() - !!*message - !!footnote, 1), count = (int)ranked->len;

	browser_find_cursor(browser, ranked);
	browser->first_row = CLAMP(MIN(browser->first_row, MAX(count - room, 0)),
				   browser->cursor - room + 1, browser->cursor);
	browser_draw_summary(browser, ranked);
	browser_put(1, A_UNDERLINE, heading);
	if (footnote)
		browser_put(LINES - 2 - !!*message, A_BOLD, footnote);
	if (*message)
		browser_put(LINES - 2, A_NORMAL, message);
	browser_put(LINES - 1, browser->is_typing ? A_BOLD : A_DIM,
		    browser->is_typing
			    ? prompt
			    : "q quit  Enter open  s sort  r reverse  / filter  ↑↓ move");
	if (!count)
		browser_put(TOP_LINES, A_NORMAL,
			    board->filter->len ? "no process matches; Esc clears the filter"
					       : "waiting for a runtime");
	for (int row = browser->first_row; row < MIN(count, browser->first_row + room); row++) {
		g_autofree char *line =
			board_line(board, &g_array_index(ranked, struct board_row, row), COLS);

		browser_put(TOP_LINES + row - browser->first_row,
			    row == browser->cursor ? A_REVERSE : A_NORMAL, line);
	}
	if (count)
		browser_draw_findings(browser,
				      g_array_index(ranked, struct board_row, browser->cursor).id,
				      TOP_LINES + MIN(count - browser->first_row, room));
}

static void browser_draw_process(struct browser *browser)
{
	const struct style style = {.columns = style_for(STDOUT_FILENO).columns,
				    .is_verbose = true};
	g_autoptr(GPtrArray) processes = board_processes(browser->board, browser->chosen);
	g_autoptr(GString) view = g_string_new("this process has exited\n");
	g_auto(GStrv) lines = NULL;
	int room = MAX(LINES - 1, 1), count;

	if (processes->len)
		view_append_snapshot(g_string_truncate(view, 0), &style,
				     &(struct snapshot){.processes = processes},
				     &(struct view_options){.of_totals = true});
	lines = g_strsplit(g_strchomp(view->str), "\n", 0);
	count = (int)g_strv_length(lines);
	browser->first_line = MAX(MIN(browser->first_line, count - room), 0);
	browser_put(LINES - 1, A_DIM,
		    browser->first_line + room < count ? "Esc back  q quit  ↑↓ scroll (more below)"
						       : "Esc back  q quit  ↑↓ scroll");
	for (int i = browser->first_line; i < MIN(count, browser->first_line + room); i++)
		browser_put(i - browser->first_line, i ? A_NORMAL : A_BOLD, lines[i]);
}

void browser_draw(struct browser *browser)
{
	browser->board->room = browser_room();
	erase();
	if (browser->shares_terminal)
		clearok(curscr, true);
	if (browser->is_open)
		browser_draw_process(browser);
	else
		browser_draw_table(browser);
	terminal_refresh(browser->terminal);
}

/* False if there is no row to choose. */
static bool browser_move(struct browser *browser, int rows)
{
	g_autoptr(GPtrArray) services = board_services(browser->board);
	g_autoptr(GArray) ranked = board_rank(browser->board, services);

	if (!ranked->len)
		return false;
	browser_find_cursor(browser, ranked);
	browser->cursor = CLAMP(browser->cursor + rows, 0, (int)ranked->len - 1);
	browser->chosen = g_array_index(ranked, struct board_row, browser->cursor).id;
	return true;
}

/* Special keys become the letters that do the same, as in less. */
static gunichar browser_plain_key(gunichar key)
{
	static const gunichar pairs[][2] = {
		{KEY_UP, 'k'},	   {KEY_DOWN, 'j'},    {KEY_PPAGE, 'b'},
		{KEY_NPAGE, ' '},  {KEY_HOME, 'g'},    {KEY_END, 'G'},
		{KEY_ENTER, '\n'}, {KEY_LEFT, ESCAPE}, {KEY_BACKSPACE, DELETE},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
		if (pairs[i][0] == key)
			return pairs[i][1];
	return 0;
}

static int browser_distance(gunichar key)
{
	switch (key) {
	case 'j':
	case 'k':
		return key == 'j' ? 1 : -1;
	case ' ':
	case 'b':
		return key == ' ' ? browser_room() : -browser_room();
	case 'G':
	case 'g':
		return key == 'G' ? FAR : -FAR;
	default:
		return 0;
	}
}

static void browser_type(struct browser *browser, gunichar key)
{
	GString *filter = browser->board->filter;

	if ((key == DELETE || key == '\b') && filter->len)
		g_string_truncate(filter,
				  g_utf8_prev_char(filter->str + filter->len) - filter->str);
	else if (key == ESCAPE || key == CONTROL('u'))
		g_string_truncate(filter, 0);
	else if (g_unichar_isprint(key) && filter->len < LONGEST_FILTER)
		g_string_append_unichar(filter, key);
	browser->is_typing = key != '\n' && key != ESCAPE;
}

static void browser_command(struct browser *browser, gunichar key)
{
	struct board *board = browser->board;

	if (key == '\n') {
		browser->is_open = browser_move(browser, 0);
		browser->first_line = 0;
	} else if (key == '/') {
		browser->is_typing = true;
	} else if (key == ESCAPE) {
		g_string_truncate(board->filter, 0);
	} else if (key == 's' || key == 'S' || key == 'r') {
		board->is_reversed = key == 'r' && !board->is_reversed;
		if (key != 'r')
			board->order = (board->order + (key == 's' ? 1 : ORDERS - 1)) % ORDERS;
		browser->chosen = browser->cursor = 0;
	} else if (browser_distance(key)) {
		browser_move(browser, browser_distance(key));
	}
}

static void browser_on_key(void *context, gunichar pressed, bool is_special)
{
	gunichar key = is_special ? browser_plain_key(pressed) : pressed;
	struct browser *browser = context;

	if (key == CONTROL('l')) {
		clearok(curscr, true);
	} else if (browser->is_typing) {
		if (!is_special || key == DELETE || key == '\n')
			browser_type(browser, key);
	} else if (key == 'q') {
		browser->quit();
	} else if (browser->is_open) {
		browser->first_line = CLAMP(browser->first_line + browser_distance(key), 0, FAR);
		browser->is_open = key != ESCAPE && key != '\n' && key != DELETE;
	} else {
		browser_command(browser, key);
	}
}

static void browser_on_draw(void *browser)
{
	browser_draw(browser);
}

bool browser_start(struct browser *browser, struct event_base *loop, struct sink *sink)
{
	browser->terminal = terminal_new(
		loop, sink, &(struct terminal_client){browser, browser_on_key, browser_on_draw});
	return browser->terminal;
}

void browser_stop(struct browser *browser)
{
	g_clear_pointer(&browser->terminal, terminal_free);
}
