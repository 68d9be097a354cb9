// Command verifymacos checks a build of fend on this machine, and prints a report
// that names nothing private. `make verify-macos` runs it from the root of the
// checkout. On Linux it skips the steps that need a Mac.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"syscall"
)

var steps = slices.Concat(bootSteps, fileSteps, commandSteps, helperSteps, packageSteps)

func main() {
	bin := flag.String("bin", "bin", "the `folder` of the programs to check")
	only := flag.String("run", "", "run only the steps whose names match this `pattern`, and those that they need")
	files := flag.Int("files", 30_000, "how many files the large install has")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err == nil && (flag.NArg() > 0 || *files < filesPerPackage || !slices.ContainsFunc(steps, func(s step) bool { return chosen.MatchString(s.name) })) {
		err = fmt.Errorf("want only flags, -files of at least %d, and a -run that matches a step", filesPerPackage)
	}
	if err == nil {
		err = verify(*bin, *files, choose(steps, chosen))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "verifymacos:", err)
		os.Exit(1)
	}
}

func verify(bin string, files int, steps []step) (err error) {
	// None of these may end the program before it has cleaned up.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	u, err := newUser(bin, files)
	if err != nil {
		return err
	}
	report := &report{to: os.Stdout, redact: newRedactor(u.privateNames())}
	report.heading(u.describeHost(ctx))
	runSteps(ctx, u, steps, runtime.GOOS, report)
	report.add("cleanup", outcomeOf("stopped its helper, and removed its folder", u.remove()))
	report.summary(u.timings)
	if report.count[failed] > 0 {
		return errors.New("not every step passed")
	}
	return context.Cause(ctx)
}
