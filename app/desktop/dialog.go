// Package desktop has the native dialogs and notifications of macOS and Linux. Text is shown as it is
// given, even if it looks like markup or an option. Start with [Ask] and [Join].
package desktop

import (
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

const appName = "fend"

// A Dialog asks the user to agree to something.
type Dialog struct {
	Text string
	// Refusal is the title of the default button, and Grants are those of up to two more.
	Refusal string
	Grants  []string
	// Timeout closes a dialog that outlives the program that opened it.
	Timeout time.Duration
}

// Ask shows d until the user answers or ctx ends. It returns the grant that the
// user chose, or "" for a dialog that was refused or closed. An error means that
// the user gave no answer.
func Ask(ctx context.Context, d Dialog) (string, error) {
	p, err := dialogProgram(d, runtime.GOOS, os.Getenv("XDG_CURRENT_DESKTOP"), exec.LookPath)
	if err != nil {
		return "", err
	}
	return p.ask(ctx, d.Grants)
}

// A program shows one dialog. It prints the chosen button's title and succeeds.
type program struct {
	argv, env []string
	// closed is the program's exit status when the user closes the dialog, if that is not 0.
	closed int
}

func dialogProgram(d Dialog, goos, desktop string, lookPath func(string) (string, error)) (program, error) {
	if goos == "darwin" {
		return osascript(d), nil
	}
	candidates := []program{zenity(d), kdialog(d)}
	if slices.Contains(strings.Split(desktop, ":"), "KDE") {
		slices.Reverse(candidates)
	}
	for _, p := range candidates {
		if _, err := lookPath(p.argv[0]); err == nil {
			return p, nil
		}
	}
	return program{}, hint.Wrap(errors.New("no program for dialogs is installed"), "install zenity or kdialog")
}

func (p program) ask(ctx context.Context, grants []string) (string, error) {
	cmd := exec.CommandContext(ctx, p.argv[0], p.argv[1:]...)
	cmd.Env = append(cmd.Environ(), p.env...)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if exit.ExitCode() == p.closed {
			return "", nil
		}
		err = fmt.Errorf("%w: %s", err, safetext.Line(strings.TrimSpace(string(exit.Stderr)), 200))
	}
	if err != nil {
		return "", fmt.Errorf("show a dialog with %s: %w", p.argv[0], err)
	}
	if word := strings.TrimSuffix(string(output), "\n"); slices.Contains(grants, word) {
		return word, nil
	}
	return "", nil
}

func seconds(d time.Duration) string { return strconv.Itoa(max(1, int(d.Seconds()))) }

// appleScript returns the command that runs a script. The values reach it as
// argv, and never as code.
func appleScript(script []string, values ...string) []string {
	args := []string{"/usr/bin/osascript"}
	for _, line := range slices.Concat([]string{"on run argv"}, script, []string{"end run"}) {
		args = append(args, "-e", line)
	}
	return append(append(args, "--"), values...)
}

// dialogScript returns the title of the chosen button, or "" if the dialog timed out.
var dialogScript = []string{
	"activate",
	"set reply to display dialog (item 2 of argv) with title (item 1 of argv) buttons (items 4 thru -1 of argv)" +
		" default button 1 with icon caution giving up after ((item 3 of argv) as integer)",
	`if gave up of reply then return ""`,
	"return button returned of reply",
}

func osascript(d Dialog) program {
	// The refusal is the first button, which has the keyboard focus, so a stray space cannot agree.
	values := append([]string{appName, d.Text, seconds(d.Timeout), d.Refusal}, d.Grants...)
	return program{argv: appleScript(dialogScript, values...)}
}

// zenity's OK button is the default and prints nothing, so it is the refusal.
// Its extra buttons print their titles, with the status that the variables set.
func zenity(d Dialog) program {
	argv := []string{
		"zenity", "--warning", "--no-markup", "--width=440", "--title=" + appName, "--text=" + d.Text,
		"--timeout=" + seconds(d.Timeout), "--ok-label=" + d.Refusal,
	}
	for _, grant := range d.Grants {
		argv = append(argv, "--extra-button="+grant)
	}
	return program{argv: argv, env: []string{"ZENITY_ESC=0", "ZENITY_EXTRA=0"}}
}

// kdialog prints the user's choice only for a list, so the buttons are radio items. It guesses whether
// a text is markup and expands backslashes, so it is always given markup, with backslashes escaped.
func kdialog(d Dialog) program {
	// A list selects the row that starts with a typed letter, which may have been meant for another window.
	const untypable = "\u00a0"
	text := strings.NewReplacer(`\`, "&#92;", "\n", "<br>").Replace(html.EscapeString(d.Text))
	text = `<qt><p align="left" style="white-space:pre">` + text + "</p></qt>"
	argv := []string{"kdialog", "--title", appName, "--radiolist", text, d.Refusal, untypable + d.Refusal, "on"}
	for _, grant := range d.Grants {
		argv = append(argv, grant, untypable+grant, "off")
	}
	return program{argv: argv, closed: 1}
}

func appleNotification(title, text string) []string {
	return appleScript([]string{"display notification (item 2 of argv) with title (item 1 of argv)"}, title, text)
}
