package service

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"howett.net/plist"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/programs"
)

// A LoginItem starts fend-menubar at login, for the FEND_HOME of the process's
// environment. Its zero value is ready for use. No method starts or ends the program.
type LoginItem struct {
	// Tests set these, in place of the system and the folder of the running program.
	goos string
	own  programs.Dir
}

// An autostart is how one system writes a login item down.
type autostart interface {
	file() string
	content() ([]byte, error)
	// startedBy reports whether a file, which the system's own settings may have edited, starts the job.
	startedBy(content []byte) bool
}

func (i LoginItem) locate() (j job, entry autostart, err error) {
	if i.own == "" {
		if i.own, err = programs.Beside(); err != nil {
			return j, nil, err
		}
	}
	j = job{role: "menubar", program: i.own.MenuBar()}
	if j.userHome, err = userHome(); err != nil {
		return j, nil, err
	}
	j.paths, err = api.Locate()
	if i.goos == "darwin" || i.goos == "" && usesLaunchd(i.own) {
		return j, loginAgent(j), err
	}
	return j, desktopEntry(j), err
}

// Enabled reports whether this copy of the menu bar starts at login.
func (i LoginItem) Enabled() bool {
	_, entry, err := i.locate()
	if err != nil {
		return false
	}
	content, err := os.ReadFile(entry.file())
	return err == nil && entry.startedBy(content)
}

// Enable makes the menu bar start at each login.
func (i LoginItem) Enable() error {
	j, entry, err := i.locate()
	if err != nil {
		return err
	}
	if err := j.check(); err != nil {
		return err
	}
	content, err := entry.content()
	if err != nil {
		return err
	}
	return writeFile(entry.file(), content)
}

// Disable undoes Enable, for whichever copy. Doing so twice is no error.
func (i LoginItem) Disable() error {
	_, entry, err := i.locate()
	if err != nil {
		return err
	}
	return removeFile(entry.file())
}

// A loginAgent is the menu bar's launch agent. Only its file is written: bootstrapping it would start
// a second menu bar, and booting it out would end the running one.
type loginAgent job

func (a loginAgent) file() string { return job(a).agentFile() }

func (a loginAgent) content() ([]byte, error) {
	agent := job(a).agent()
	agent.LimitLoadToSessionType = "Aqua"
	return agent.marshal()
}

func (a loginAgent) startedBy(content []byte) bool {
	var agent launchAgent
	_, err := plist.Unmarshal(content, &agent)
	return err == nil && agent.RunAtLoad && slices.Equal(agent.ProgramArguments, []string{a.program})
}

// A desktopEntry follows the XDG autostart specification.
type desktopEntry job

func (e desktopEntry) file() string {
	return filepath.Join(configHome(e.userHome), "autostart", "fend-"+job(e).name()+".desktop")
}

func (e desktopEntry) content() ([]byte, error) {
	command := job(e).command()
	if home := filepath.Join(e.userHome, ".fend"); e.paths != api.PathsIn(home, filepath.Join(home, "cache")) {
		command = slices.Concat([]string{"/usr/bin/env"}, job(e).environment(), command)
	}
	const entry = "[Desktop Entry]\nType=Application\nName=Fend\nComment=Show fend's sandboxes in the panel\nIcon=fend\nExec=%s\n"
	return fmt.Appendf(nil, entry, desktopWords(command)), nil
}

func (e desktopEntry) startedBy(content []byte) bool {
	lines := strings.Split(string(content), "\n")
	if slices.Contains(lines, "Hidden=true") || slices.Contains(lines, "X-GNOME-Autostart-enabled=false") {
		return false
	}
	return slices.ContainsFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "Exec=") && strings.HasSuffix(line, desktopWords([]string{e.program}))
	})
}

// desktopWords escapes twice: for a quoted argument, and then for the file.
func desktopWords(words []string) string {
	return quoteEach(words, strings.NewReplacer(`\`, `\\\\`, `"`, `\\"`, "`", "\\\\`", "$", `\\$`, "%", "%%"))
}
