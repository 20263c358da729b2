#ifndef BASE_FD_H
#define BASE_FD_H

/* Takes over a descriptor, and leaves -1. GLib has this only from 2.70. */
static inline int fd_steal(int *place)
{
	const int fd = *place;

	*place = -1;
	return fd;
}

#endif
