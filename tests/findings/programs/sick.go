// A service with one sickness. Its arguments: which, the megabytes that it holds, the megabytes that
// it allocates in a second, and a number that the sickness gives a meaning to.
package main

import (
	"crypto/sha512"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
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

// A goroutine cannot be stopped in assembly.
//
//go:noinline
func checksum(data []byte) {
	hash, piece := sha512.New(), len(data)
	if cured {
		piece = 1 << 16
	}
	for ; len(data) > 0; data = data[piece:] {
		hash.Write(data[:piece])
	}
}

func sumForever(megabytes int) {
	data, _ := syscall.Mmap(-1, 0, megabytes<<20, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for {
		checksum(data)
	}
}

func main() {
	sickness, perTick, number := os.Args[1], argument(3)*recordsPerMegabyte/ticks, argument(4)
	hold(argument(2) * recordsPerMegabyte)
	runtime.GC()
	if sickness == "late" {
		go sumForever(number)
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
