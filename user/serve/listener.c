#include "serve/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/say.h"

bool listener_parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');
	size_t length = colon ? colon - text : 0;
	g_autofree char *host = g_strndup(text, length);
	guint64 port;

	if (!g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, G_MAXUINT16, &port, NULL))
		return false;
	if (*host == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		address->v6 = (struct sockaddr_in6){AF_INET6, htons(port)};
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	return !*host || !strcmp(host, "localhost") ||
	       inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

static char *listener_describe(const union address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		return g_strdup_printf(
			"[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			ntohs(address->v6.sin6_port));
	return g_strdup_printf("%s:%u",
			       inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			       ntohs(address->v4.sin_port));
}

int listener_open(union address address)
{
	int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);
	bool failed = fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
		      bind(fd, &address.any, size) || listen(fd, LISTENER_BACKLOG) ||
		      getsockname(fd, &address.any, &size);
	const char *why = g_strerror(errno);
	g_autofree char *where = listener_describe(&address);

	if (!failed) {
		say("Listening on http://%s/metrics", where);
		return fd;
	}
	say_error("cannot listen on %s: %s; give another address or port to --listen", where, why);
	if (fd >= 0)
		close(fd);
	return -1;
}
