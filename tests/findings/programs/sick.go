// A service with one sickness. Its arguments: which, the megabytes that it holds, the megabytes that
// it allocates in a second, and a number that the sickness gives a meaning to.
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
const ticks = 100

var cured = os.Getenv("CURED") != ""
var held, garbage *record
var total int

func argument(index int) int {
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
func handleRequests(count int) {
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

// With GODEBUG=asyncpreemptoff=1 this stands for assembly, which cannot be stopped either.
//
//go:noinline
func checksum(length int) (sum int) {
	for i := 0; i < length; i++ {
		sum += (sum ^ i) * 31
	}
	return
}

func sumForever(length int) {
	if cured {
		length /= 1000
	}
	for {
		total += checksum(length)
		time.Sleep(time.Microsecond)
	}
}

func main() {
	sickness, perTick, number := os.Args[1], argument(3)*recordsPerMegabyte/ticks, argument(4)
	hold(argument(2) * recordsPerMegabyte)
	runtime.GC()
	if sickness == "late" {
		go sumForever(number * 1_000_000)
	}
	fmt.Println("ready")
	for tick, ticker := 0, time.NewTicker(time.Second/ticks); ; tick++ {
		<-ticker.C
		handleRequests(perTick)
		if sickness == "explicit" && tick%number == 0 {
			tidyUp()
		}
		if sickness == "leak" && !cured {
			hold(number * recordsPerMegabyte / ticks)
		}
	}
}
