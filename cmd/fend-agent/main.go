//go:build linux

// Command fend-agent is the first process of every sandbox.
package main

import (
	"fmt"
	"os"

	agent "github.com/fend-dev/fend/guest-agent"
)

func main() {
	if err := agent.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "fend-agent:", err)
		os.Exit(1)
	}
}
