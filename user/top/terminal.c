#include "top/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "base/say.h"
#include "base/text.h"

#define ESCAPE_DELAY_MS 50
#define MESSAGE_BYTES 1024

struct terminal {
	struct terminal_client client;
	SCREEN *screen;
	struct event *keys, *resize;
	struct sink *sink;
	FILE *output; /* curses's own descriptor of the terminal */
	int frame;    /* a file in memory that stands in for it */
	struct termios modes;
	FILE *real_stderr;
	int held; /* or -1, where stderr is not the terminal */
};

static void terminal_copy(int from, GString *out)
{
	char piece[MESSAGE_BYTES];

	lseek(from, 0, SEEK_SET);
	for (ssize_t size; (size = read(from, piece, sizeof(piece))) > 0;)
		g_string_append_len(out, piece, size);
}

/* curses would wait for a terminal that has stalled, so what it writes goes by way of the sink. */
static void terminal_capture(struct terminal *terminal, int (*draw)(void))
{
	sigset_t suspend, before;

	/* Its handler of Ctrl-Z needs the real terminal. */
	sigemptyset(&suspend);
	sigaddset(&suspend, SIGTSTP);
	sigprocmask(SIG_BLOCK, &suspend, &before);
	dup3(terminal->frame, fileno(terminal->output), O_CLOEXEC);
	draw();
	fflush(terminal->output);
	dup3(terminal->sink->fd, fileno(terminal->output), O_CLOEXEC);
	terminal_copy(terminal->frame, terminal->sink->pending);
	if (!ftruncate(terminal->frame, 0))
		lseek(terminal->frame, 0, SEEK_SET);
	sink_flush(terminal->sink);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

void terminal_refresh(struct terminal *terminal)
{
	terminal_capture(terminal, refresh);
}

static void terminal_release(struct terminal *terminal)
{
	if (terminal->output)
		fclose(terminal->output);
	close(terminal->frame);
	g_free(terminal);
}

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

struct terminal *terminal_new(struct event_base *loop, struct sink *sink,
			      const struct terminal_client *client)
{
	struct terminal *terminal = g_new(struct terminal, 1);

	*terminal = (struct terminal){*client, .sink = sink, .held = -1};
	terminal->output = fdopen(fcntl(sink->fd, F_DUPFD_CLOEXEC, 0), "w");
	terminal->frame = memfd_create("frame", MFD_CLOEXEC);
	if (!terminal->output || terminal->frame < 0 || tcgetattr(sink->fd, &terminal->modes)) {
		say_error("cannot use the terminal: %s", g_strerror(errno));
		terminal_release(terminal);
		return NULL;
	}
	/* All of gcbpf's text is UTF-8, and sudo may have dropped the locale. */
	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
	terminal->screen = newterm(NULL, terminal->output, stdin);
	if (!terminal->screen) {
		say_error("this host has no description of the terminal; run it with TERM=xterm");
		terminal_release(terminal);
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
		terminal->real_stderr = stderr;
		stderr = fdopen(terminal->held, "w");
		setvbuf(stderr, NULL, _IONBF, 0);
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
	g_autoptr(GString) messages = g_string_new(NULL);

	event_free(terminal->keys);
	event_free(terminal->resize);
	terminal_capture(terminal, endwin);
	tcsetattr(terminal->sink->fd, TCSANOW, &terminal->modes);
	delscreen(terminal->screen);
	if (terminal->held >= 0) {
		terminal_copy(terminal->held, messages);
		fclose(stderr);
		stderr = terminal->real_stderr;
		fputs(messages->str, stderr);
	}
	terminal_release(terminal);
}
