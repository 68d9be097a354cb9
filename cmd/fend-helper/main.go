// Command fend-helper owns a user's sandboxes and serves fend's API. The fend
// command starts it when it is needed.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/fend-dev/fend/helper"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/selftest"
	"github.com/fend-dev/fend/vmm/share"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == share.Command {
		os.Exit(share.Main(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == selftest.Command {
		os.Exit(selftest.Main(os.Args[2:]))
	}
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, facts.HelperUsage)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	err := helper.Serve(ctx)
	stop()
	if err != nil {
		// Whoever started the helper reads this: the cause, then the remedy.
		fmt.Fprintf(os.Stderr, "%v\nhint: %s\n", err, hint.Of(err))
		os.Exit(1)
	}
}
