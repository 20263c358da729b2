// Collects as many times as the file $FILE.ask says, and counts its pauses in $FILE.said.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"
)

func main() {
	debug.SetGCPercent(-1)
	for file := os.Getenv("FILE"); ; time.Sleep(500 * time.Millisecond) {
		text, err := os.ReadFile(file + ".ask")
		if err != nil {
			continue
		}
		os.Remove(file + ".ask")
		for times, _ := strconv.Atoi(string(text)); times > 0; times-- {
			runtime.GC()
		}
		sample, pauses := []metrics.Sample{{Name: "/gc/pauses:seconds"}}, uint64(0)
		metrics.Read(sample)
		for _, count := range sample[0].Value.Float64Histogram().Counts {
			pauses += count
		}
		os.WriteFile(file+".said", []byte(fmt.Sprintln(pauses)), 0o644)
	}
}
