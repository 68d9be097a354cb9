package service

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
)

const unit = `# Written by "fend daemon install", and again whenever fend has moved.
# To change it, run "systemctl --user edit %s".
[Unit]
Description=fend helper, which owns the sandboxes

[Service]
Type=exec
ExecStart=%s
Environment=%s
WorkingDirectory=/
StandardError=append:%s
Restart=on-failure
RestartSec=2
# Status 1 comes with a reason, which a restart does not mend.
RestartPreventExitStatus=1
# The helper stops its sandboxes itself, and outlives one that runs out of memory.
KillMode=mixed
TimeoutStopSec=%d
OOMPolicy=continue
# The default weight. Naming it turns on the controller that vm.cpus needs.
CPUWeight=100

[Install]
WantedBy=default.target
`

// notLoaded is systemctl's exit status for a unit that it does not know.
const notLoaded = 5

type systemd struct{ systemctl control }

func (systemd) String() string { return "systemd" }

func (s systemd) run(ctx context.Context, args ...string) error {
	return s.systemctl.run(ctx, append([]string{"--user"}, args...)...)
}

func (s systemd) reachable(ctx context.Context) error {
	return hint.Wrap(s.run(ctx, "show", "--property=Version"), "fend works without it: any command starts the helper")
}

func (j job) unitName() string { return "fend-" + j.name() + ".service" }

func (systemd) file(j job) string {
	return filepath.Join(configHome(j.userHome), "systemd", "user", j.unitName())
}

func (systemd) describe(j job) ([]byte, error) {
	// Only a command line expands variables, but every setting expands %.
	command := strings.ReplaceAll(unitWords(j.command()), "$", "$$")
	log := strings.ReplaceAll(j.paths.Diagnostics(), "%", "%%")
	return fmt.Appendf(nil, unit, j.unitName(), command, unitWords(j.environment()), log, exitSeconds), nil
}

func unitWords(words []string) string {
	return quoteEach(words, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%"))
}

// enable gives the whole path, in case the manager has another XDG_CONFIG_HOME.
func (s systemd) enable(ctx context.Context, file string) error { return s.run(ctx, "enable", file) }

func (s systemd) disable(ctx context.Context, file string) error {
	name := filepath.Base(file)
	reached := s.run(ctx, "disable", name) == nil
	for _, path := range []string{filepath.Join(filepath.Dir(file), "default.target.wants", name), file} {
		if err := removeFile(path); err != nil {
			return err
		}
	}
	if !reached {
		return nil
	}
	s.forgetFailures(ctx, file)
	return s.reload(ctx, file)
}

func (s systemd) reload(ctx context.Context, _ string) error { return s.run(ctx, "daemon-reload") }

// start tries twice, since systemd refuses the sixth start within ten seconds.
func (s systemd) start(ctx context.Context, file string) error {
	if s.run(ctx, "start", filepath.Base(file)) == nil {
		return nil
	}
	s.forgetFailures(ctx, file)
	return s.run(ctx, "start", filepath.Base(file))
}

func (s systemd) forgetFailures(ctx context.Context, file string) {
	_ = s.run(ctx, "reset-failed", filepath.Base(file)) // fails for a unit that is not loaded, and so has none
}

func (s systemd) halt(ctx context.Context, file string) error {
	if err := s.run(ctx, "stop", filepath.Base(file)); !exitedWith(err, notLoaded) {
		return err
	}
	return nil
}
