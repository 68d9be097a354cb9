package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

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
	// onScreen is set while the progress line is shown. With no terminal, reported is when progress was
	// last printed.
	onScreen bool
	reported time.Time
	// summaryParts are for the line that follows an install.
	summaryParts []string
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
			p.writeNotice(notice)
		}
	}
}

// tell shows a notice, and an urgent one even where the user wants errors only.
func (p *printer) tell(notice *api.Notice) {
	if !notice.GetUrgent() {
		p.notices(notice)
		return
	}
	if p.terminal { // the command may have left its text invisible
		_, _ = p.to.Write([]byte("\x1b[0m"))
	}
	p.writeNotice(notice)
}

// writeNotice gives a URL a line of its own, and all of it, so that it can be copied.
func (p *printer) writeNotice(notice *api.Notice) {
	p.write(notice.GetText(), notice.GetHint())
	if notice.GetUrl() != "" {
		fmt.Fprintf(p.to, "  %s\n", safetext.Line(notice.GetUrl(), api.MaxURL))
	}
}

// plainProgressInterval is how often a long wait prints a line when there is no terminal.
const plainProgressInterval = time.Minute

// progress keeps one line up to date on a terminal, whatever the step, until endProgress erases it.
func (p *printer) progress(progress *api.Progress) {
	if progress == nil || p.quiet {
		return
	}
	if !p.terminal {
		if p.reported.IsZero() {
			p.reported = time.Now()
			p.write("preparing the sandbox", "")
		} else if time.Since(p.reported) >= plainProgressInterval {
			p.reported = time.Now()
			p.write(progress.GetStep(), "")
		}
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
	fmt.Fprintf(p.to, "\rfend: %s%s\x1b[K", safetext.Line(progress.GetStep(), width-len("fend: ")-len(amount)-1), amount)
	p.onScreen = true
}

func (p *printer) endProgress() {
	if p.onScreen {
		fmt.Fprint(p.to, "\r\x1b[K")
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
