// Calls the function that its first argument names, as often as its second says, each time from a
// new goroutine at another stack depth.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

type heap struct{ used int }

var later func()

//go:noinline
func atDepth(depth int, work func()) int {
	var pad [24]byte
	if depth == 0 {
		work()
		return 0
	}
	pad[depth%24] = 1
	return atDepth(depth-1, work) + int(pad[3])
}

//go:noinline
func closure() func() { return func() { atDepth(1, func() {}) } }

//go:noinline
func recurses(depth int) int {
	var pad [200]byte
	if depth == 0 {
		return 0
	}
	pad[depth%200] = 1
	return recurses(depth-1) + int(pad[3])
}

// Its frame is so large that the stack check has two branches.
//
//go:noinline
func large(index int) int {
	var pad [20000]byte
	pad[index] = 1
	return atDepth(0, func() {}) + int(pad[3])
}

// Every call waits until all have begun, so they overlap and change threads.
//
//go:noinline
func (h *heap) collect(generation int, inside *sync.WaitGroup) int {
	inside.Done()
	inside.Wait()
	mark(generation)
	return 3
}

//go:noinline
func mark(generation int) {
	runtime.Gosched()
	time.Sleep(time.Duration(generation) * 50 * time.Millisecond)
}

//go:noinline
func finish() { runtime.Gosched() }

func main() {
	var inside, all sync.WaitGroup
	calls, _ := strconv.Atoi(os.Args[2])
	work := map[string]func(int){
		"closure":  func(int) { later = closure(); later() },
		"recurses": func(int) { recurses(8) },
		"large":    func(call int) { large(call) },
		"collect":  func(call int) { (&heap{4096}).collect(call%2, &inside); finish() },
	}[os.Args[1]]
	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')
	inside.Add(calls)
	for call := 0; call < calls; call++ {
		all.Add(1)
		go func(call int) { atDepth(call%400, func() { work(call) }); all.Done() }(call)
		if os.Args[1] != "collect" {
			all.Wait()
		}
	}
	all.Wait()
}
