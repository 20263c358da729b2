/* The main program of Maps.hs. It keeps GHC's account from gcDoneHook. */
#include <Rts.h>
#include <stdio.h>
#include <stdlib.h>

void work(HsInt rounds);

static long by_generation[2], pause_ns, copied_bytes;

static void on_done(const struct GCDetails_ *details)
{
	by_generation[details->gen]++;
	pause_ns += details->elapsed_ns;
	/* Without threads, this field has no meaning. */
	if (rtsSupportsBoundThreads())
		pause_ns += details->sync_elapsed_ns;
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
		by_generation[0] = by_generation[1] = pause_ns = copied_bytes = 0;
		work(strtol(line, NULL, 10));
		printf("{\"pauses\": %ld, \"pause_ns\": %ld, \"generations\": [%ld, %ld], "
		       "\"copied_bytes\": %ld}\n",
		       by_generation[0] + by_generation[1], pause_ns, by_generation[0],
		       by_generation[1], copied_bytes);
	}
	hs_exit();
	return 0;
}
