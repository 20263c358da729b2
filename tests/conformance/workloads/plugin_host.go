// For each number that it reads, collects that often in a plugin, and once here.
package main

import (
	"fmt"
	"os"
	"plugin"
	"runtime"
)

func main() {
	guest, err := plugin.Open(os.Args[1])
	if err != nil {
		panic(err)
	}
	collect, _ := guest.Lookup("Collect")
	fmt.Println("ready")
	for cycles := 0; ; {
		if _, err := fmt.Scan(&cycles); err != nil {
			return
		}
		collect.(func(int))(cycles)
		runtime.GC()
		fmt.Println("done")
	}
}
