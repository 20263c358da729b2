// Runs a collection for each line of stdin. Go's pauses are too short to be hit by much, so for the
// line "dawdle" a goroutine first starts a loop that GODEBUG=asyncpreemptoff=1 keeps from stopping.
// That loop also reads the file that is given as the argument, if there is one. The line "churn"
// allocates.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

var mapped []byte
var sink int
var live [100_000]*[8]int

func dawdle(started chan bool) {
	runtime.LockOSThread()
	name := []byte("dawdler\x00")
	syscall.Syscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
	started <- true
	sum := 0
	for i := 0; i < 30_000_000; i++ {
		sum += (sum ^ i) * 31
	}
	for i := 0; i < len(mapped); i += 4096 {
		sum += int(mapped[i])
	}
	sink = sum
}

func main() {
	if len(os.Args) > 1 {
		file, _ := os.Open(os.Args[1])
		status, _ := file.Stat()
		mapped, _ = syscall.Mmap(int(file.Fd()), 0, int(status.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("ok") {
		if lines.Text() == "dawdle" {
			started := make(chan bool)
			go dawdle(started)
			<-started
		}
		for i := 0; lines.Text() == "churn" && i < 500_000; i++ {
			live[i%len(live)] = new([8]int)
		}
		runtime.GC()
	}
}
