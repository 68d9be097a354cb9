package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// maxLine bounds each line that fend shows.
const maxLine = 1000

// safe makes any text that is not fend's own fit for a terminal.
func safe(text string) string { return safetext.Line(text, maxLine) }

// A printer writes fend's own words to stderr.
type printer struct {
	to              io.Writer
	terminal, quiet bool
	// step is the last one shown, and onScreen says that its line is unfinished.
	step     string
	onScreen bool
}

func (p *printer) write(text, remedy string) {
	p.endProgress()
	message := "fend: " + strings.ReplaceAll(safetext.Lines(strings.TrimSpace(text), maxLine), "\n", "\n  ") + "\n"
	if remedy != "" {
		message += "hint: " + safe(remedy) + "\n"
	}
	_, _ = io.WriteString(p.to, message)
}

func (p *printer) failure(err error) { p.write(err.Error(), hint.Of(err)) }

func (p *printer) notef(format string, args ...any) {
	p.notices(&api.Notice{Text: fmt.Sprintf(format, args...)})
}

func (p *printer) notices(notices ...*api.Notice) {
	for _, notice := range notices {
		if notice != nil && !p.quiet {
			p.write(notice.GetText(), notice.GetHint())
		}
	}
}

// progress keeps one line up to date on a terminal, and else names each step once.
func (p *printer) progress(progress *api.Progress) {
	if progress == nil || p.quiet {
		return
	}
	if progress.GetStep() != p.step {
		p.endProgress()
		if p.step = progress.GetStep(); !p.terminal {
			p.write(p.step, "")
		}
	}
	if !p.terminal {
		return
	}
	var amount string
	if done, total := progress.GetDone(), progress.GetTotal(); total > 0 {
		amount = fmt.Sprintf(": %d%% of %s", 100*done/total, byteCount(total))
	} else if done > 0 {
		amount = ": " + byteCount(done)
	}
	// A line that wrapped could not be rewritten.
	width, _, err := term.GetSize(2)
	if err != nil || width < 40 {
		width = 80
	}
	fmt.Fprintf(p.to, "\rfend: %s%s\x1b[K", safetext.Line(p.step, width-len("fend: ")-len(amount)-1), amount)
	p.onScreen = true
}

func (p *printer) endProgress() {
	if p.onScreen {
		fmt.Fprintln(p.to)
		p.onScreen = false
	}
}

func byteCount(n int64) string {
	size, unit := float64(n), 0
	for ; size >= 1000 && unit < 4; unit++ {
		size /= 1000
	}
	if unit == 0 || size >= 10 {
		return fmt.Sprintf("%.0f %s", size, byteUnits[unit])
	}
	return fmt.Sprintf("%.1f %s", size, byteUnits[unit])
}

var byteUnits = []string{"B", "kB", "MB", "GB", "TB"}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// table writes rows in aligned columns.
func table(to io.Writer, rows [][]string) error {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(aligned, safe(cell), "\t")
		}
		fmt.Fprintln(aligned)
	}
	if err := aligned.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(to, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func writeJSON(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// orEmpty makes a list [] in JSON, and not null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
