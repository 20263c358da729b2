// A server under a steady load. Each line of stdin is how much to allocate in each of 300 ticks.
package main

import (
	"fmt"
	"time"
)

var kept [50000]*[8]*int

func main() {
	for i := range kept {
		kept[i] = new([8]*int)
	}
	fmt.Println("ready")
	for load, at := 0, 0; ; {
		if _, err := fmt.Scan(&load); err != nil {
			return
		}
		start := time.Now()
		for tick := 1; tick <= 300; tick++ {
			for end := at + 8000*load; at < end; at++ {
				kept[at%len(kept)] = new([8]*int)
			}
			time.Sleep(time.Until(start.Add(time.Duration(tick) * 10 * time.Millisecond)))
		}
		fmt.Println("done")
	}
}
