// A plugin or a C library. Its collections start in its own copy of the runtime's code.
package main

import "C"
import "runtime"

var kept []*int

//export Collect
func Collect(cycles int) {
	for len(kept) < 300000 {
		kept = append(kept, new(int))
	}
	for i := 0; i < cycles; i++ {
		runtime.GC()
	}
}

func main() {}
