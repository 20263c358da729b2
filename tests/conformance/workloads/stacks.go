// Collects, allocates and holds up stops from known places, and tells runtime.Callers there.
package main

import (
	"bufio"
	"bytes"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"runtime/debug"
	"sort"
	"sync"
	"sync/atomic"
)

var seen = map[string]int{}
var kept []byte

//go:noinline
func witness() int {
	var stack []string
	addresses := make([]uintptr, 100)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		stack = append(stack, fmt.Sprintf("%s %s:%d", frame.Function, frame.File, frame.Line))
	}
	text, _ := json.Marshal(stack)
	seen[string(text)]++
	return 0
}

// Each has both calls on one line.
func collect() { _, _ = witness(), func() int { runtime.GC(); return 0 }() }
func release() { _, _ = witness(), func() int { debug.FreeOSMemory(); return 0 }() }

type stepper interface{ step(path []int) }
type byValue struct{ unused [3]int }
type embedding struct{ *byValue }

func (byValue) step(path []int) { descend(path) }
func inner(path []int)          { descend(path) }
func outer(path []int)          { inner(path) }

func generic[T any](value T, path []int) T {
	outer(path)
	return value
}

var steppers = []stepper{byValue{}, embedding{&byValue{}}}

// Takes one kind of call for each number of the path.
func descend(path []int) {
	rest := path[1:]
	switch {
	case len(rest) == 0 && path[0] == 0:
		release()
	case len(rest) == 0:
		collect()
	case path[0] < 2:
		steppers[path[0]].step(rest)
	case path[0] == 2:
		outer(rest)
	case path[0] == 3:
		generic("text", rest)
	case path[0] == 4:
		defer inner(rest)
	case path[0] == 5:
		sort.Search(1, func(int) bool { descend(rest); return true })
	default:
		method := steppers[0].step
		method(rest)
	}
}

func explicit(times int) {
	dice := rand.New(rand.NewSource(1))
	for i := 0; i < times; i++ {
		descend([]int{dice.Intn(7), dice.Intn(7), dice.Intn(4)})
	}
}

//go:noinline
func small(bytes int) {
	for ; bytes > 0; bytes -= 512 {
		kept = make([]byte, 512)
	}
}

//go:noinline
func large(bytes int) {
	for ; bytes > 0; bytes -= 128 << 10 {
		kept = make([]byte, 128<<10)
	}
}

// Three quarters of the bytes are small objects.
func allocate(megabytes int) {
	dice := rand.New(rand.NewSource(1))
	debug.SetGCPercent(800)
	for i := 0; i < megabytes; i++ {
		size := (1 + dice.Intn(3)) << 17
		small(3 * size)
		large(size)
	}
	debug.SetGCPercent(-1)
}

// Many goroutines ask at once, so most calls of gcStart start nothing.
func crowd(times int) {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for i := 0; i < times; i++ {
				runtime.GC()
			}
		}()
	}
	group.Wait()
}

//go:noinline
func upload(data []byte) byte { return sha512.Sum512(data)[0] }

//go:noinline
func search(data []byte) byte { return byte(bytes.IndexByte(data, 1)) }

// Assembly cannot be preempted.
func late(times int, work func([]byte) byte, megabytes int) {
	var stop, rounds int32
	data, done := make([]byte, megabytes<<20), make(chan bool)
	go func() {
		for atomic.LoadInt32(&stop) == 0 {
			atomic.AddInt32(&rounds, 1)
			work(data)
		}
		done <- true
	}()
	for i := 0; i < times; i++ {
		for before := atomic.LoadInt32(&rounds); atomic.LoadInt32(&rounds) == before; {
			runtime.Gosched()
		}
		runtime.GC()
	}
	atomic.StoreInt32(&stop, 1)
	<-done
}

func main() {
	var before, after runtime.MemStats
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(2)
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var what string
		var n int
		fmt.Sscan(lines.Text(), &what, &n)
		runtime.ReadMemStats(&before)
		switch what {
		case "explicit":
			explicit(n)
		case "allocate":
			allocate(n)
		case "crowd":
			crowd(n)
		case "upload":
			late(n, upload, 16)
		case "search":
			late(n, search, 512)
		case "last":
			runtime.GC()
			os.Exit(0)
		}
		runtime.ReadMemStats(&after)
		json.NewEncoder(os.Stdout).Encode(map[string]any{"stacks": seen,
			"cycles": after.NumGC - before.NumGC, "bytes": after.TotalAlloc - before.TotalAlloc})
	}
}
