// Holds BASE MB, which it keeps replacing, and leaks LEAK MB a second. Usage: holder BASE LEAK
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

const churn = 48 // MB a second

var held [][]byte

func main() {
	base, _ := strconv.ParseFloat(os.Args[1], 64)
	leak, _ := strconv.ParseFloat(os.Args[2], 64)
	for float64(len(held)) < base*256 {
		held = append(held, make([]byte, 4096))
	}
	fmt.Println("ready")
	fmt.Scanln()
	start := time.Now()
	for replaced := 0; ; time.Sleep(10 * time.Millisecond) {
		seconds := time.Since(start).Seconds()
		for ; float64(replaced) < churn*256*seconds; replaced++ {
			held[replaced%len(held)] = make([]byte, 4096)
		}
		for float64(len(held)) < (base+leak*seconds)*256 {
			held = append(held, make([]byte, 4096))
		}
	}
}
