// For each line of input, makes garbage and prints a number that depends on all of it.
package main

import (
	"bufio"
	"fmt"
	"os"
)

// It recurses so that stacks grow and move.
func churn(kept *[1000]*[2]int, i, total int) int {
	if i%1000 == 999 {
		return total
	}
	node := &[2]int{i, 0}
	if other := kept[i*7%1000]; other != nil {
		node[1] = other[0]
	}
	kept[i%1000] = node
	return churn(kept, i+1, (total*31+node[1])%1_000_003)
}

func main() {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		kept, totals, total := new([1000]*[2]int), make(chan int), 0
		for i := 0; i < 1_000_000; i += 1000 {
			go func(i int) { totals <- churn(kept, i, total) }(i)
			total = <-totals
		}
		fmt.Println(total)
	}
}
