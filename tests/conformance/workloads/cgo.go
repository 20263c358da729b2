// With this file the program has C in it, and an external linker lays it out.
package main

// static int one(void) { return 1; }
import "C"

var one = C.one()
