/* For the child that reads a file, which may take it over. */
#ifndef RESOLVE_SANDBOX_H
#define RESOLVE_SANDBOX_H

#include "types.h"

/*
 * Gives up root and every capability. The process can then read what anyone may, use another
 * gigabyte, and write to stderr. It dies with its parent. False and errno if it fails.
 */
bool sandbox_enter(void);

#endif
