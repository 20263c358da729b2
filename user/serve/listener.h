/* The socket that `gcbpf serve` listens on. */
#ifndef SERVE_LISTENER_H
#define SERVE_LISTENER_H

#include <netinet/in.h>

#include "types.h"

#define LISTENER_BACKLOG 128

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* "10.0.0.1:80", "[::]:80", "localhost:80". With only a port, the address is loopback. */
bool listener_parse(const char *text, union address *address);

/* Says where it listens, or why it cannot. Returns a descriptor or -1. */
int listener_open(union address address);

#endif
