/* One or more recordings, read and merged. */
#ifndef REPORT_ANALYSIS_H
#define REPORT_ANALYSIS_H

#include "model/history.h"
#include "recording/replay.h"

struct analysis {
	/* Set these, and leave the rest zero. */
	struct range range;
	bool wants_timelines;
	struct replay_client client;
	bool client_uses_terminal; /* so there is no room for a progress bar */

	struct snapshot *snapshot;
	GArray *sources; /* of struct source */
	u64 end_ns;
	struct process *merged;	       /* all processes together */
	struct snapshot *merged_owner; /* of `merged` */
	struct scatter *pauses;	       /* of all processes, if timelines are wanted */
	guint timelines;
	GPtrArray *pipes; /* for each path, the FILE of a pipe that was peeked at, or NULL */
};

/* Says why if it fails. Release the analysis either way. A path may be "-". */
bool analysis_read(struct analysis *analysis, char *const *paths, guint count);
bool analysis_read_stream(struct analysis *analysis, FILE *file, const char *name);

/*
 * Checks the headers of the regular files. With `origin_ns` it finds a time before all events, and
 * for that reads pipes too, to their end.
 */
bool analysis_peek(struct analysis *analysis, char *const *paths, guint count, u64 *origin_ns);

void analysis_release(struct analysis *analysis);

/* What the file lacks, to follow its name: "is incomplete: ...". NULL if nothing; to be freed. */
char *analysis_caveat(const struct source *source);

/* Appends a sentence for each file whose figures are not whole, so that no gate may pass it. */
void analysis_append_gaps(GString *out, const struct analysis *analysis);

/* As in model/history.h. For `merged` they are the worst process's, and the mean of the rates. */
double analysis_utilisation(const struct analysis *analysis, const struct process *process,
			    int window);
struct rates analysis_rates(const struct analysis *analysis, const struct process *process);

/* The processes, those with the most pause time first. */
GPtrArray *analysis_ranked(const struct analysis *analysis);

/* "java 4312 on web-1", to be freed. */
char *analysis_title(const struct analysis *analysis, const struct process *process);

#endif
