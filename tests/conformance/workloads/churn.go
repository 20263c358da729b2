// Keeps a changing set of lists alive, and answers with the runtime's own figures.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

type cell struct {
	next    *cell
	payload [6]uint64
}

var kept [2][2000]*cell
var ticks = make([]int64, 0, 1<<16)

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

// Reads the clock until the returned function is called, which writes the gaps.
func watch(path string) func() {
	var done atomic.Bool
	finished := make(chan struct{})
	ticks = append(ticks[:0], time.Now().UnixNano())
	go func() {
		for isLast := false; !isLast && len(ticks) < cap(ticks); {
			isLast = done.Load()
			time.Sleep(200 * time.Microsecond)
			ticks = append(ticks, time.Now().UnixNano())
		}
		close(finished)
	}()
	return func() {
		done.Store(true)
		<-finished
		var text []byte
		for i := 1; i < len(ticks); i++ {
			text = fmt.Appendln(text, ticks[i-1], ticks[i])
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			panic(err)
		}
	}
}

func main() {
	var before, after runtime.MemStats
	input := bufio.NewScanner(os.Stdin)
	debug.SetGCPercent(-1)
	gaps := os.Getenv("GAPS")
	if gaps != "" {
		runtime.GOMAXPROCS(len(kept) + 2) // room for a marker and the watcher
	}
	fmt.Println("ready")
	for input.Scan() {
		rounds, _ := strconv.Atoi(input.Text())
		earlier := pauses()
		finish := func() {}
		if gaps != "" {
			finish = watch(gaps)
		}
		runtime.ReadMemStats(&before)
		debug.SetGCPercent(100)
		for i := 0; i < rounds; i++ {
			round()
		}
		debug.SetGCPercent(-1)
		runtime.GC()
		runtime.ReadMemStats(&after)
		finish()
		var lengths, ends []uint64
		for cycle := before.NumGC; cycle < after.NumGC; cycle++ {
			lengths = append(lengths, after.PauseNs[cycle%256])
			ends = append(ends, after.PauseEnd[cycle%256])
		}
		json.NewEncoder(os.Stdout).Encode(map[string]any{
			"pauses": pauses() - earlier, "pause_ns": after.PauseTotalNs - before.PauseTotalNs,
			"cycles": after.NumGC - before.NumGC, "forced": after.NumForcedGC - before.NumForcedGC,
			"paused_ns": lengths, "ends_unix_ns": ends, "processors": runtime.GOMAXPROCS(0)})
	}
}
