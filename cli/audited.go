package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/tty"
)

// audited reports the audit of a command. Even -q shows why it was stopped, and what was not audited.
func (p *printer) audited(a *api.Audited) {
	defer p.printSummary()
	if why := a.GetUnaudited(); why != nil {
		p.write(why.GetText(), why.GetHint())
	}
	if a == nil || (p.quiet && a.GetStatus() == 0) {
		return
	}
	var findings strings.Builder
	writeFindings(&findings, a.GetFindings())
	switch listed := len(a.GetFindings()) > 0; {
	case a.GetStatus() == api.StatusBlocked && listed:
		p.write("the audit blocked this, because of these packages:\n"+findings.String(),
			"choose another version, or remove what depends on it; [audit] in .fend.toml sets what blocks")
	case a.GetStatus() == api.StatusBlocked:
		p.write("blocked, since audit.level is strict", "")
	case a.GetStatus() != 0 && listed:
		p.write("nobody could be asked, or nobody answered, so these were refused:\n"+findings.String(),
			"run it in a terminal, or in CI set audit.auto_approve_in_ci")
	case a.GetStatus() != 0:
		p.write("stopped, as you asked", "")
	case listed:
		p.write("warning: went on despite these:\n"+findings.String(), "`fend audit --fix` proposes upgrades")
	case a.GetOthers() > 0:
		p.printSummary(fmt.Sprintf("audited %s: no known malware, and %s of lower severity (see `fend audit`)",
			plural(a.GetChecked(), "package"), plural(a.GetOthers(), "finding")))
	case a.GetUnaudited() == nil:
		p.printSummary(fmt.Sprintf("audited %s: no known problems", plural(a.GetChecked(), "package")))
	}
}

// printSummary writes the one line that follows a command when all is well, unless that line would be empty.
func (p *printer) printSummary(first ...string) {
	if parts := slices.Concat(first, p.summaryParts); len(parts) > 0 {
		p.notef("%s", strings.Join(parts, "; "))
	}
	p.summaryParts = nil
}

// offerFix runs `fend audit --fix`, which asks first. The install's status stays the command's.
func (a *app) offerFix() {
	if self, err := os.Executable(); err == nil {
		fix := exec.Command(self, "audit", "--fix", fmt.Sprint("--here=", a.here))
		fix.Stdin, fix.Stdout, fix.Stderr = os.Stdin, os.Stderr, os.Stderr
		_ = fix.Run() // it has said what went wrong
	}
}

func askAboutFindings(ctx context.Context, prompt *tty.Prompt, question *api.Question) api.AnswerRequest_Answer {
	var text strings.Builder
	fmt.Fprintf(&text, "fend: `%s` would bring in packages with known problems:\n", safe(question.GetCommand()))
	writeFindings(&text, question.GetFindings())
	prompt.Say(text.String() + "Go on? [y/N] ")
	if line, _ := prompt.Line(ctx); strings.EqualFold(line, "y") || strings.EqualFold(line, "yes") {
		return api.AnswerRequest_ANSWER_ONCE
	}
	return api.AnswerRequest_ANSWER_DENY
}
