#ifndef IO_GZIP_H
#define IO_GZIP_H

#include <glib.h>

GBytes *gzip_bytes(GBytes *plain);

#endif
