// A service with one sickness. Its arguments: which, the megabytes that it holds, and the
// megabytes that it allocates in a second.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"
)

type record struct {
	next   *record
	fields [7]*int
}

const recordsPerMegabyte = 1 << 20 / 64
const tick = 10 * time.Millisecond

var cured = os.Getenv("CURED") != ""
var held, garbage *record

func number(index int) int {
	value, _ := strconv.Atoi(os.Args[index])
	return value
}

//go:noinline
func hold(count int) {
	for i := 0; i < count; i++ {
		held = &record{next: held}
	}
}

//go:noinline
func handleRequest(count int) {
	for i := 0; i < count; i++ {
		garbage = new(record)
	}
}

//go:noinline
func tidyUp() {
	if !cured {
		runtime.GC()
	}
}

func main() {
	sickness, perTick := os.Args[1], number(3)*recordsPerMegabyte/int(time.Second/tick)
	hold(number(2) * recordsPerMegabyte)
	fmt.Println("ready")
	for round, ticker := 0, time.NewTicker(tick); ; round++ {
		<-ticker.C
		handleRequest(perTick)
		if sickness == "explicit" && round%5 == 0 {
			tidyUp()
		}
	}
}
