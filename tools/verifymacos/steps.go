package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
)

const (
	usualLimit = 3 * time.Minute
	// cleanupLimit is how long a step that is out of time may take to undo what it did.
	cleanupLimit = time.Minute
)

// A step is one item of the report.
type step struct {
	name string
	// needs names an earlier step, without which this one cannot work.
	needs string
	// macOnly, if set, is what only a Mac has.
	macOnly string
	// limit is usualLimit if it is zero.
	limit time.Duration
	// run returns what it has shown.
	run func(ctx context.Context, u *user) (string, error)
}

// A skip is a step's reason for not running.
type skip string

func (s skip) Error() string { return string(s) }

// choose returns the steps that match, with all that those need.
func choose(steps []step, pattern *regexp.Regexp) (chosen []step) {
	needed := map[string]bool{}
	for _, s := range slices.Backward(steps) {
		if needed[s.name] || pattern.MatchString(s.name) {
			needed[s.needs], chosen = true, append(chosen, s)
		}
	}
	slices.Reverse(chosen)
	return chosen
}

func runSteps(ctx context.Context, u *user, steps []step, goos string, r *report) {
	results := map[string]result{}
	for _, s := range steps {
		var o outcome
		switch {
		case s.macOnly != "" && goos != "darwin":
			o = outcome{result: skipped, text: "only a Mac has " + s.macOnly}
		case ctx.Err() != nil:
			o = outcome{result: skipped, text: "the run was interrupted"}
		case s.needs != "" && results[s.needs] != passed:
			o = outcome{result: skipped, text: fmt.Sprintf("it needs the step %q", s.needs)}
		default:
			began := time.Now()
			o = outcomeOf(s.runBounded(ctx, u))
			o.took = time.Since(began)
		}
		results[s.name] = o.result
		r.add(s.name, o)
	}
}

func (s step) runBounded(ctx context.Context, u *user) (string, error) {
	limit := cmp.Or(s.limit, usualLimit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer cancel()
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = s.run(ctx, u)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil && ctx.Err() != nil {
			err = errors.Join(context.Cause(ctx), err)
		}
		return text, err
	case <-time.After(limit + cleanupLimit):
		return "", context.Cause(ctx)
	}
}

// cleanupContext outlasts a step that was interrupted, or is out of time.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
}

// await returns once holds is true, or fails after limit.
func await(ctx context.Context, limit time.Duration, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waited in vain for %s", what)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}
