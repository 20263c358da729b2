// Keeps a changing set of lists alive, and answers with the runtime's own figures.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
)

type cell struct {
	next    *cell
	payload [6]uint64
}

var kept [2][2000]*cell

// Recursion makes the stacks grow and move, which a return probe would not survive.
func list(length int) *cell {
	if length == 0 {
		return nil
	}
	return &cell{next: list(length - 1)}
}

func round() {
	var group sync.WaitGroup
	for worker := range kept {
		group.Add(1)
		go func(lists []*cell) {
			defer group.Done()
			for i := range lists {
				lists[i] = list(50)
			}
		}(kept[worker][:])
	}
	group.Wait()
}

func pauses() (count uint64) {
	samples := []metrics.Sample{{Name: "/gc/pauses:seconds"}}
	metrics.Read(samples)
	for _, inBucket := range samples[0].Value.Float64Histogram().Counts {
		count += inBucket
	}
	return count
}

func main() {
	var before, after runtime.MemStats
	input := bufio.NewScanner(os.Stdin)
	debug.SetGCPercent(-1)
	fmt.Println("ready")
	for input.Scan() {
		rounds, _ := strconv.Atoi(input.Text())
		earlier := pauses()
		runtime.ReadMemStats(&before)
		debug.SetGCPercent(100)
		for i := 0; i < rounds; i++ {
			round()
		}
		debug.SetGCPercent(-1)
		runtime.GC()
		runtime.ReadMemStats(&after)
		fmt.Printf(`{"pauses": %d, "pause_ns": %d, "cycles": %d, "forced": %d}`+"\n",
			pauses()-earlier, after.PauseTotalNs-before.PauseTotalNs,
			after.NumGC-before.NumGC, after.NumForcedGC-before.NumForcedGC)
	}
}
