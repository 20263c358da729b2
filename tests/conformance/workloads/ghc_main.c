/* The main program of Maps.hs. It keeps GHC's account from gcDoneHook. */
#include <Rts.h>

#include "timing.h"

void work(HsInt rounds);
void tick(void);

static struct series pauses;
static long by_generation[2], copied_bytes;

void tick(void)
{
	timing_tick();
}

static void on_done(const struct GCDetails_ *details)
{
	by_generation[details->gen]++;
	/* Without threads, the second field has no meaning. */
	timing_add(&pauses, details->elapsed_ns +
				    (rtsSupportsBoundThreads() ? details->sync_elapsed_ns : 0));
	copied_bytes += (long)details->copied_bytes;
}

int main(int argc, char **argv)
{
	RtsConfig config = defaultRtsConfig;
	char line[32];

	config.rts_opts_enabled = RtsOptsAll;
	config.gcDoneHook = on_done;
	hs_init_ghc(&argc, &argv, config);
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		by_generation[0] = by_generation[1] = copied_bytes = 0;
		tick();
		work(strtol(line, NULL, 10));
		tick();
		timing_write_gaps();
		timing_print("{", "pauses_ns", &pauses);
		printf(", \"generations\": [%ld, %ld], \"copied_bytes\": %ld}\n", by_generation[0],
		       by_generation[1], copied_bytes);
	}
	hs_exit();
	return 0;
}
