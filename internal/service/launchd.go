package service

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"howett.net/plist"

	"github.com/fend-dev/fend/internal/hint"
)

// bundleID is the CFBundleIdentifier of Info.plist.
const bundleID = "dev.fend.app"

// Exit statuses of launchctl.
const (
	// notBootstrapped is for a job that is loaded, disabled or still stopping.
	notBootstrapped = 5
	noSuchProcess   = 3
	inProgress      = 36
	busy            = 37
	noSuchService   = 113
)

// A launchAgent is the content of a file in ~/Library/LaunchAgents.
type launchAgent struct {
	Label                       string
	ProgramArguments            []string
	EnvironmentVariables        map[string]string
	RunAtLoad                   bool
	ProcessType                 string
	AssociatedBundleIdentifiers []string
	KeepAlive                   map[string]bool `plist:",omitempty"`
	ExitTimeOut                 int             `plist:",omitempty"`
	StandardErrorPath           string          `plist:",omitempty"`
	LimitLoadToSessionType      string          `plist:",omitempty"`
}

func (j job) label() string { return "dev.fend." + j.name() }

func (j job) agentFile() string {
	return filepath.Join(j.userHome, "Library", "LaunchAgents", j.label()+".plist")
}

func (j job) agent() launchAgent {
	variables := map[string]string{}
	for _, pair := range j.environment() {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return launchAgent{
		Label: j.label(), ProgramArguments: []string{j.program}, EnvironmentVariables: variables, RunAtLoad: true,
		// launchd throttles any other type, and its children, which are the VMs.
		ProcessType:                 "Interactive",
		AssociatedBundleIdentifiers: []string{bundleID},
	}
}

func (a launchAgent) marshal() ([]byte, error) {
	text, err := plist.MarshalIndent(a, plist.XMLFormat, "\t")
	return append(text, '\n'), err
}

type launchd struct {
	launchctl control
	uid       int
}

func (launchd) String() string { return "launchd" }

func (l launchd) domain() string { return fmt.Sprint("gui/", l.uid) }

func (l launchd) target(file string) string {
	return l.domain() + "/" + strings.TrimSuffix(filepath.Base(file), ".plist")
}

func (l launchd) reachable(ctx context.Context) error {
	return hint.Wrap(l.launchctl.run(ctx, "print", l.domain()), "log in at the Mac's own screen first; until then, any fend command starts the helper")
}

func (launchd) file(j job) string { return j.agentFile() }

func (launchd) describe(j job) ([]byte, error) {
	agent := j.agent()
	agent.KeepAlive = map[string]bool{"SuccessfulExit": false}
	agent.ExitTimeOut, agent.StandardErrorPath = exitSeconds, j.paths.Diagnostics()
	return agent.marshal()
}

func (l launchd) enable(ctx context.Context, file string) error {
	return l.launchctl.run(ctx, "enable", l.target(file))
}

// disable only removes the file. `launchctl disable` would leave a permanent entry behind.
func (launchd) disable(_ context.Context, file string) error { return removeFile(file) }

func (l launchd) reload(ctx context.Context, file string) error {
	if err := l.halt(ctx, file); err != nil {
		return err
	}
	return l.bootstrap(ctx, file)
}

func (l launchd) start(ctx context.Context, file string) error {
	err := l.launchctl.run(ctx, "kickstart", l.target(file))
	switch {
	case exitedWith(err, noSuchService):
		return l.bootstrap(ctx, file)
	case exitedWith(err, busy):
		// The caller asks again until the helper listens.
		return nil
	default:
		return err
	}
}

func (l launchd) bootstrap(ctx context.Context, file string) error {
	err := l.launchctl.run(ctx, "bootstrap", l.domain(), file)
	if (exitedWith(err, notBootstrapped) || exitedWith(err, busy)) && l.loaded(ctx, file) {
		return nil
	}
	return hint.Wrap(err, "allow Fend in System Settings > General > Login Items")
}

func (l launchd) loaded(ctx context.Context, file string) bool {
	return l.launchctl.run(ctx, "print", l.target(file)) == nil
}

// halt also waits, since bootout returns before the job is gone.
func (l launchd) halt(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, controlTime)
	defer cancel()
	err := l.launchctl.run(ctx, "bootout", l.target(file))
	if exitedWith(err, noSuchProcess) || exitedWith(err, noSuchService) {
		return nil
	}
	if err != nil && !exitedWith(err, inProgress) && !exitedWith(err, busy) {
		return err
	}
	for l.loaded(ctx, file) {
		time.Sleep(50 * time.Millisecond)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("wait for launchd to unload %s: %w", l.target(file), ctx.Err())
	}
	return nil
}
