/* Keeps a stalled reader of stderr from holding up tracing. */
#ifndef IO_MESSAGES_H
#define IO_MESSAGES_H

/* From now until exit, what is written to the stream `stderr` goes through a spool. */
void messages_spool(void);

#endif
