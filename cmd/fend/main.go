// Command fend runs a command in its project's sandbox.
package main

import (
	"os"

	"github.com/fend-dev/fend/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
