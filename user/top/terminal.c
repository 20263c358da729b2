#include "top/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/say.h"
#include "base/text.h"

#define ESCAPE_DELAY_MS 50
#define MESSAGE_BYTES 1024

struct terminal {
	struct terminal_client client;
	SCREEN *screen;
	struct event *keys, *resize;
	int real_stderr, held; /* or -1, where stderr is not the terminal */
};

static void terminal_on_keys(evutil_socket_t fd, short what, void *context)
{
	struct terminal *terminal = context;
	wint_t key;

	(void)what;
	for (int kind; (kind = get_wch(&key)) != ERR;)
		terminal->client.key(terminal->client.context, key, kind == KEY_CODE_YES);
	/* A terminal that has hung up is readable for ever. */
	if (!isatty(fd))
		event_del(terminal->keys);
	terminal->client.draw(terminal->client.context);
}

static void terminal_on_resize(evutil_socket_t signal, short what, void *context)
{
	struct terminal *terminal = context;
	struct winsize size;

	(void)signal, (void)what;
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
	terminal->client.draw(terminal->client.context);
}

struct terminal *terminal_new(struct event_base *loop, const struct terminal_client *client)
{
	struct terminal *terminal = g_new(struct terminal, 1);

	*terminal = (struct terminal){*client, .real_stderr = -1, .held = -1};
	/* All of gcbpf's text is UTF-8, and sudo may have dropped the locale. */
	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
	terminal->screen = newterm(NULL, stdout, stdin);
	if (!terminal->screen) {
		say_error("this host has no description of the terminal; run it with TERM=xterm");
		g_free(terminal);
		return NULL;
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	terminal->resize = evsignal_new(loop, SIGWINCH, terminal_on_resize, terminal);
	terminal->keys =
		event_new(loop, STDIN_FILENO, EV_READ | EV_PERSIST, terminal_on_keys, terminal);
	event_add(terminal->resize, NULL);
	if (isatty(STDIN_FILENO))
		event_add(terminal->keys, NULL);
	if (isatty(STDERR_FILENO) && (terminal->held = memfd_create("stderr", MFD_CLOEXEC)) >= 0) {
		terminal->real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
		dup2(terminal->held, STDERR_FILENO);
	}
	return terminal;
}

char *terminal_last_message(const struct terminal *terminal)
{
	off_t from = MAX(lseek(terminal->held, 0, SEEK_CUR) - MESSAGE_BYTES, 0);
	char tail[MESSAGE_BYTES + 1] = "", *line;

	if (pread(terminal->held, tail, MESSAGE_BYTES, from) < 0)
		return g_strdup("");
	line = strrchr(g_strchomp(tail), '\n');
	return text_clean(line ? line + 1 : tail, MESSAGE_BYTES);
}

void terminal_free(struct terminal *terminal)
{
	char piece[MESSAGE_BYTES];

	event_free(terminal->keys);
	event_free(terminal->resize);
	endwin();
	delscreen(terminal->screen);
	if (terminal->held >= 0) {
		dup2(terminal->real_stderr, STDERR_FILENO);
		lseek(terminal->held, 0, SEEK_SET);
		for (ssize_t size; (size = read(terminal->held, piece, sizeof(piece))) > 0;)
			fwrite(piece, 1, size, stderr);
		close(terminal->real_stderr);
		close(terminal->held);
	}
	g_free(terminal);
}
