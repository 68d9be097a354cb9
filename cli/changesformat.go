package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/wire"
)

// The plain list has this many commands, and this many held files of each.
const maxListedCommands, maxListedFiles = 20, 20

const stateHeld = "held"

type changeSetJSON struct {
	ID      string            `json:"id"`
	Time    string            `json:"time"`
	Command string            `json:"command"`
	Files   []changedFileJSON `json:"files"`
}

type changedFileJSON struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	Folder bool   `json:"folder,omitempty"`
}

func (a *app) listChanges(ctx context.Context, asJSON bool) error {
	var count, olderHeld int64
	err := a.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		stream, err := helper.Changes.List(ctx, &api.ChangesRequest{Caller: caller})
		if err != nil {
			return err
		}
		return eachChangeSet(stream.Recv, func(set *api.ChangeSet) (err error) {
			switch count++; {
			case asJSON:
				err = writeChangeSetJSON(a.out, set)
			case count <= maxListedCommands:
				_, err = io.WriteString(a.out, describeChangeSet(set))
			case countByState(set)[stateHeld] > 0:
				olderHeld++
			}
			return err
		})
	})
	switch {
	case err != nil || asJSON:
	case count == 0:
		a.say.notef("no recent command has changed this project's files")
	case count > maxListedCommands:
		_, err = fmt.Fprintf(a.out, "and %s, %d with held changes; --json lists all\n", plural(count-maxListedCommands, "older command"), olderHeld)
	}
	return err
}

// eachChangeSet joins the messages that are about one command.
func eachChangeSet(receive func() (*api.ChangeSet, error), handle func(*api.ChangeSet) error) error {
	var set *api.ChangeSet
	err := wire.Each(receive, func(next *api.ChangeSet) (err error) {
		if set != nil && set.GetId() == next.GetId() {
			set.Files = append(set.Files, next.GetFiles()...)
			return nil
		}
		if set != nil {
			err = handle(set)
		}
		set = next
		return err
	})
	if err != nil || set == nil {
		return err
	}
	return handle(set)
}

func writeChangeSetJSON(to io.Writer, set *api.ChangeSet) error {
	object := changeSetJSON{set.GetId(), time.Unix(0, set.GetTime()).UTC().Format(time.RFC3339), set.GetCommand(), []changedFileJSON{}}
	for _, f := range set.GetFiles() {
		object.Files = append(object.Files, changedFileJSON{string(f.GetPath()), f.GetChange(), f.GetState(), f.GetReason(), f.GetFolder()})
	}
	var text, escaped strings.Builder
	if err := writeJSON(&text, object); err != nil {
		return err
	}
	// The encoder passes on some characters that a terminal acts on.
	for _, r := range text.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(to, escaped.String())
	return err
}

func countByState(set *api.ChangeSet) map[string]int {
	counts := map[string]int{}
	for _, file := range set.GetFiles() {
		counts[file.GetState()]++
	}
	return counts
}

func describeChangeSet(set *api.ChangeSet) string {
	var facts []string
	counts := countByState(set)
	for _, state := range []string{stateHeld, "applied", "discarded", "undone"} {
		if counts[state] > 0 {
			facts = append(facts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	if len(set.GetFiles()) == 0 {
		facts = append(facts, "only git's history")
	}
	if set.GetRunning() {
		facts = append(facts, "still running")
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s  %s  [%s]\n",
		safe(set.GetId()), time.Unix(0, set.GetTime()).Format(time.DateTime), safetext.Line(set.GetCommand(), 100), strings.Join(facts, ", "))
	var held []*api.ChangedFile
	for _, file := range set.GetFiles() {
		if file.GetState() == stateHeld && len(held) < maxListedFiles {
			held = append(held, file)
		}
	}
	text.WriteString(describeFiles("held: ", held, int64(counts[stateHeld])))
	if why := set.GetIncomplete(); why != "" {
		fmt.Fprintf(&text, "  not all of it can be undone: %s\n", safe(why))
	}
	return text.String()
}

// describeFiles has a line for each of the first files, and one for the rest of count.
func describeFiles(label string, first []*api.ChangedFile, count int64) string {
	var text strings.Builder
	for _, file := range first {
		name := safe(string(file.GetPath()))
		if file.GetFolder() {
			name += "/"
		}
		fmt.Fprintf(&text, "  %s%-8s %s", label, safe(file.GetChange()), name)
		if reason := file.GetReason(); reason != "" {
			fmt.Fprintf(&text, " (%s)", safe(reason))
		}
		text.WriteByte('\n')
	}
	if more := count - int64(len(first)); more > 0 {
		fmt.Fprintf(&text, "  %sand %d more\n", label, more)
	}
	return text.String()
}

func nameOf(set *api.ChangeSet) string {
	return fmt.Sprintf("`%s` (%s)", safetext.Line(set.GetCommand(), 100), safe(set.GetId()))
}

func describeDone(verb string, result *api.ChangesResult) string {
	set, count := result.GetDone(), result.GetDoneCount()
	if count == 0 {
		return verb + " nothing\n"
	}
	running := ""
	if set.GetRunning() {
		running = ", which still runs"
	}
	return fmt.Sprintf("%s %s of %s%s:\n%s", verb, plural(count, "change"), nameOf(set), running, describeFiles("", set.GetFiles(), count))
}

func describeSkipped(result *api.ChangesResult) string {
	count := result.GetSkippedCount()
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("left alone, %s:\n%s", plural(count, "file"), describeFiles("", result.GetSkipped(), count))
}

// report names what was left alone even under -q, and then returns statusSkipped.
func (s selection) report(to io.Writer, verb string, result *api.ChangesResult) error {
	if !s.say.quiet || s.dryRun {
		fmt.Fprint(to, describeDone(verb, result))
	}
	if result.GetSkippedCount() == 0 {
		return nil
	}
	fmt.Fprint(s.say.to, "fend: "+describeSkipped(result))
	return exitStatus(statusSkipped)
}

// A diffPainter colours a diff's lines, which may come in pieces, by their first character.
type diffPainter struct {
	colour, midLine bool
	style           string
}

var diffStyles = map[byte]string{'+': "\x1b[32m", '-': "\x1b[31m", '@': "\x1b[36m", '\\': "\x1b[33m"}

func (p *diffPainter) paint(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if p.colour && !p.midLine {
			p.style = diffStyles[line[0]]
		}
		line, ended := strings.CutSuffix(line, "\n")
		// The helper has escaped the text already. This holds even if it has missed something.
		line = strings.Map(func(r rune) rune {
			if r == '\t' || unicode.IsGraphic(r) {
				return r
			}
			return unicode.ReplacementChar
		}, line)
		if p.style != "" {
			line = p.style + line + "\x1b[0m"
		}
		if out.WriteString(line); ended {
			out.WriteByte('\n')
		}
		p.midLine = !ended
	}
	return out.String()
}
