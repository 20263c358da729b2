#include "output/screen.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/say.h"

#define DEFAULT_ROWS 24
#define ROWS_FOR_COMMAND 4

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define WHOLE_SCREEN_SCROLLS "\033[r"
#define ERASE_BELOW "\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static int screen_rows(const struct screen *screen)
{
	struct winsize size;

	return !ioctl(screen->fd, TIOCGWINSZ, &size) && size.ws_row ? size.ws_row : DEFAULT_ROWS;
}

int screen_room(const struct screen *screen)
{
	return MAX(screen_rows(screen) - (screen->is_shared ? ROWS_FOR_COMMAND : 1), 1);
}

/* Returns how many lines it drew. The cursor stays on the last. */
static int screen_append_lines(GString *out, const char *view, int most)
{
	int lines = 0;

	g_string_append(out, WRAP_OFF);
	for (; *view && lines < most; lines++) {
		int length = (int)strcspn(view, "\n");

		g_string_append_printf(out, "%s\r%.*s\033[K", lines ? "\n" : "", length, view);
		view += length + (view[length] == '\n');
	}
	g_string_append(out, WRAP_ON ERASE_BELOW);
	return lines;
}

/* The view takes the bottom of the screen, and scrolling is confined to the rest. */
static void screen_draw_footer(struct screen *screen, GString *out, const char *view)
{
	int rows = screen_rows(screen), height = style_count_lines(view) + 1;

	height = MIN(MAX(height, screen->height), screen_room(screen));
	g_string_append(out, SAVE_CURSOR WHOLE_SCREEN_SCROLLS RESTORE_CURSOR ERASE_BELOW);
	for (int i = 0; i < height; i++)
		g_string_append(out, "\033D");
	g_string_append_printf(out, "\033[%dA" SAVE_CURSOR "\033[%dH", height, rows - height + 2);
	screen_append_lines(out, view, height - 1);
	g_string_append_printf(out, "\033[1;%dr" RESTORE_CURSOR, rows - height);
	screen->height = height;
}

void screen_draw(struct screen *screen, GString *out, const char *view)
{
	int lines;

	if (screen->is_shared) {
		screen_draw_footer(screen, out, view);
		return;
	}
	lines = screen_append_lines(out, view, screen_room(screen));
	if (lines > 1)
		g_string_append_printf(out, "\033[%dA", lines - 1);
	g_string_append_c(out, '\r');
	say_over_view(isatty(STDERR_FILENO));
}

void screen_erase(struct screen *screen, GString *out)
{
	g_string_append(out,
			screen->is_shared ? SAVE_CURSOR WHOLE_SCREEN_SCROLLS RESTORE_CURSOR : "\r");
	g_string_append(out, ERASE_BELOW);
	say_over_view(false);
}
