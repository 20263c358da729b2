// Keeps the heap profile on, as importing net/http/pprof does.
package main

import (
	"os"
	"runtime/pprof"
)

func init() {
	if len(os.Args) > 1 {
		pprof.WriteHeapProfile(os.Stdout)
	}
}
