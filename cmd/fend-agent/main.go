//go:build linux

// Command fend-agent is the first process of every sandbox.
package main

import (
	"fmt"
	"os"

	agent "github.com/fend-dev/fend/guest-agent"
	"github.com/fend-dev/fend/guest-agent/nested"
)

func main() {
	if status, ran := nested.Main(os.Args); ran {
		os.Exit(status)
	}
	if err := agent.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "fend-agent:", err)
		os.Exit(1)
	}
}
