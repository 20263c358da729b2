/* One or more recordings, read and merged. */
#ifndef REPORT_STUDY_H
#define REPORT_STUDY_H

#include "model/history.h"
#include "recording/replay.h"

struct study {
	/* Set these, and leave the rest zero. */
	struct range range;
	bool wants_timelines;
	struct replay_client client;
	bool client_uses_terminal; /* so there is no room for a progress bar */

	struct snapshot *snapshot;
	GArray *sources; /* of struct source */
	u64 end_ns;
	struct process *merged;	 /* all processes together */
	struct snapshot *keeper; /* of `merged` */
	struct scatter *pauses;	 /* of all processes, if timelines are wanted */
	guint timelines;
	GPtrArray *pipes; /* for each path, the FILE of a pipe that was peeked at, or NULL */
};

/* Says why if it fails. Release the study either way. A path may be "-". */
bool study_read(struct study *study, char *const *paths, guint count);
bool study_read_stream(struct study *study, FILE *file, const char *name);

/*
 * Checks the headers of the regular files. With `origin_ns` it finds a time before all events, and
 * for that reads pipes too, to their end.
 */
bool study_peek(struct study *study, char *const *paths, guint count, u64 *origin_ns);

void study_release(struct study *study);

/* As in model/history.h. For `merged` they are the worst process's, and the mean of the rates. */
double study_utilisation(const struct study *study, const struct process *process, int window);
double study_rate(const struct study *study, const struct process *process,
		  double (*rate)(const struct process *));

/* The processes, those with the most pause time first. */
GPtrArray *study_ranked(const struct study *study);

/* "java 4312 on web-1", to be freed. */
char *study_title(const struct study *study, const struct process *process);

#endif
