package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	HelperUsage           = "fend-helper takes no arguments; see `fend daemon --help`"
	FinishOrStopDaemon    = "let that command finish, or end it with `fend daemon stop`"
	StopOtherHelper       = "another process has it open; stop the other helper with `fend daemon stop`"
	ResumeLog             = "the log itself lost nothing; read on with `fend log --since`"
	UseLogCommand         = "it needs 127.0.0.1; `fend log` shows the same calls"
	RestartInCgroup       = "run `fend daemon stop && systemd-run --user --scope -p CPUWeight=100 fend daemon start`"
	InstallOutsideProject = "install fend outside the project, as `npm install --global @fend-dev/fend` does, run `fend daemon stop`, and use that fend"
	JoinKVMGroup          = "run `sudo usermod -aG kvm $USER`, log in again, and run `fend daemon stop`"
)

// AllowStarter is the remedy when macOS denies access to the app that started the helper. where is the pane of the settings.
func AllowStarter(starter, where string) string {
	if starter != "" {
		starter = " (" + safetext.Line(starter, 100) + ")"
	}
	return fmt.Sprintf("allow the terminal or editor that started fend's helper%s %s, or run `fend daemon stop` and try again from here", starter, where)
}

// LogTrouble is all that is wrong with the call log. Its zero value has an empty text.
type LogTrouble struct {
	// SetAside is where a damaged file is kept.
	SetAside string
	// WriteError is why rows cannot be written.
	WriteError string
	// Dropped counts the commands that got no row.
	Dropped int
}

func (f LogTrouble) Message() Message {
	var parts []string
	if f.SetAside != "" {
		parts = append(parts, fmt.Sprintf("the call log was damaged; it is kept as %s, and a new one has been started", f.SetAside))
	}
	if f.WriteError != "" {
		parts = append(parts, fmt.Sprintf("new rows are held in memory until they can be written (%s)", f.WriteError))
	}
	if f.Dropped > 0 {
		parts = append(parts, fmt.Sprintf("%d commands could not be logged", f.Dropped))
	}
	return Message{Text: strings.Join(parts, "; ")}
}

// LogSumsPartial says that some names in a summary of the log are counted together, under Others.
type LogSumsPartial struct{ Others string }

func (f LogSumsPartial) Message() Message {
	return Message{
		Text:   "the log has too many different names to count apart, so some count as " + f.Others,
		Remedy: "the list of calls and the exports are complete",
	}
}
