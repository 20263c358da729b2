"""A Go program of any size, which collects for each line that it reads.

It has 1,000 functions to the megabyte, as kubelet does. They are in assembly, which builds far
sooner than Go, and data makes up the rest of the size.
"""
import subprocess

from support.build import made_once
from support.paths import BUILT

FUNCTIONS_PER_FILE = 1000
DATA_PER_FILE = 765_000
MAIN = """package main

import (
    "bufio"
    _ "embed"
    "fmt"
    "os"
    "runtime"
)

//go:embed data
var data string

func first()

func main() {
    if len(os.Args) > 1 {
        first()
        fmt.Print(data)
    }
    fmt.Println("ready")
    for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("collected") {
        runtime.GC()
    }
}
"""


def name(number):
    return f"api·ConvertGeneratedResourceDefinition{number}ToTheNextVersion" if number else "·first"


def program(megabytes):
    def fill():
        (folder / "go.mod").write_text("module large\ngo 1.19\n")
        (folder / "main.go").write_text(MAIN)
        with (folder / "data").open("wb") as data:
            data.truncate(megabytes * DATA_PER_FILE)
        for file in range(megabytes):
            numbers = range(file * FUNCTIONS_PER_FILE, (file + 1) * FUNCTIONS_PER_FILE)
            (folder / f"part{file}.s").write_text("".join(
                f"TEXT {name(number)}(SB), $0\nCALL {name((number + 1) % count)}(SB)\nRET\n"
                for number in numbers))
        subprocess.run(["env", "CGO_ENABLED=0", f"GOCACHE={folder}/cache", "sh", "-c",
                        "/usr/bin/go build -buildvcs=false && rm -r cache data *.s"],
                       cwd=folder, check=True)

    folder, count = BUILT / f"large-go-{megabytes}", megabytes * FUNCTIONS_PER_FILE
    made_once(folder, fill)
    return folder / "large"
