package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fend-dev/fend/internal/safetext"
)

type result string

const (
	passed  result = "ok"
	failed  result = "FAILED"
	skipped result = "skipped"
)

type outcome struct {
	result result
	text   string
	took   time.Duration
}

func outcomeOf(text string, err error) outcome {
	if reason, ok := errors.AsType[skip](err); ok {
		return outcome{result: skipped, text: string(reason)}
	}
	if err != nil {
		return outcome{result: failed, text: err.Error()}
	}
	return outcome{result: passed, text: text}
}

// A timing is of the same work in a sandbox and bare. bare is zero if the host cannot do it.
type timing struct {
	what       string
	fend, bare time.Duration
}

// A report prints each step as it ends, so that one is useful even if the run is killed.
type report struct {
	to     io.Writer
	redact func(string) string
	count  map[result]int
}

func (r *report) heading(text string) { fmt.Fprintf(r.to, "%s\n\n", r.redact(text)) }

func (r *report) add(name string, o outcome) {
	if r.count == nil {
		r.count = map[result]int{}
	}
	r.count[o.result]++
	text := o.text
	if o.result == failed { // only that quotes what a program has said
		// In this order, or half of a private name could stay where a line is cut short.
		text = safetext.Lines(r.redact(text), 300)
	}
	fmt.Fprintf(r.to, "%-7s  %-17s %7s  %s\n", o.result, name, rounded(o.took), strings.ReplaceAll(text, "\n", "\n    "))
}

func (r *report) summary(timings []timing) {
	if len(timings) > 0 {
		table := tabwriter.NewWriter(r.to, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\nTiming\tfend\tbare")
		for _, t := range timings {
			fmt.Fprintf(table, "%s\t%s\t%s\n", t.what, rounded(t.fend), rounded(t.bare))
		}
		_ = table.Flush() // as for the other lines, nobody is left to tell
	}
	fmt.Fprintf(r.to, "\n%d passed, %d failed, %d skipped. docs/macos.md lists what needs a person.\n", r.count[passed], r.count[failed], r.count[skipped])
}

func rounded(d time.Duration) string {
	switch {
	case d < time.Millisecond/2:
		return "-"
	case d < time.Second:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
