package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A manager is launchd or systemd. It knows a job by the name of its file.
type manager interface {
	fmt.Stringer
	// reachable fails unless the manager runs for this user.
	reachable(ctx context.Context) error
	file(j job) string
	describe(j job) ([]byte, error)
	// enable and disable decide the next login, and leave a running job alone.
	enable(ctx context.Context, file string) error
	disable(ctx context.Context, file string) error
	// reload makes a changed file count. It may end the job, and may start it.
	reload(ctx context.Context, file string) error
	// start does nothing if the job runs.
	start(ctx context.Context, file string) error
	// halt ends the job, and calls off a restart, until start or the next login.
	halt(ctx context.Context, file string) error
}

// exitSeconds is how long a manager lets the helper flush its disks.
const exitSeconds = 30

// controlTime bounds each exchange with a manager, which may wait for the helper to end.
const controlTime = (exitSeconds + 5) * time.Second

// A control is the path of launchctl or systemctl.
type control string

// findControl searches the PATH last, because the PATH may include a folder that a sandbox can write to.
func findControl(name string) control {
	for _, dir := range []string{"/usr/bin/", "/bin/"} {
		if _, err := os.Stat(dir + name); err == nil {
			return control(dir + name)
		}
	}
	return control(name)
}

func (c control) run(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, controlTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, string(c), args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	out, err := cmd.CombinedOutput()
	if err == nil {
		return nil
	}
	if said, _, _ := strings.Cut(strings.TrimSpace(string(out)), "\n"); said != "" {
		return fmt.Errorf("%s: %s (%w)", cmd, said, err)
	}
	return fmt.Errorf("%s: %w", cmd, err)
}

// exitedWith reports whether err is that exit status of a control.
func exitedWith(err error, status int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == status
}
