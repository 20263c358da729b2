// For each line, sets that memory limit, makes garbage, and answers with its collector's CPU time.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
)

type cell struct {
	next    *cell
	payload [6]uint64
}

var kept [200000]*cell

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		limit, _ := strconv.ParseInt(input.Text(), 10, 64)
		debug.SetMemoryLimit(limit)
		for i := 0; i < 5*len(kept); i++ {
			kept[i*7919%len(kept)] = &cell{}
		}
		runtime.GC()
		total := []metrics.Sample{{Name: "/cpu/classes/gc/total:cpu-seconds"}}
		if metrics.Read(total); total[0].Value.Kind() == metrics.KindFloat64 {
			fmt.Println(total[0].Value.Float64())
		} else {
			fmt.Println("unknown")
		}
	}
}
