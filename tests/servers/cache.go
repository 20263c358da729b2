// An HTTP server on the port that it prints. It holds about 60 MB, and each request allocates 1 MB.
package main

import (
	"fmt"
	"net"
	"net/http"
)

type item struct {
	next    *item
	payload [7]uint64
}

var kept [1_000_000]*item
var sink []byte

func main() {
	for i := range kept {
		kept[i] = new(item)
	}
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	http.Serve(listener, http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		for i := 0; i < 1000; i++ {
			sink = make([]byte, 1000)
		}
		fmt.Fprint(response, "ok")
	}))
}
