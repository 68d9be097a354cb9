//go:build maclike

package main

import (
	"os"

	"github.com/fend-dev/fend/vmm/maclike"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == maclike.Command {
		os.Exit(maclike.Main(os.Args[2:]))
	}
}
