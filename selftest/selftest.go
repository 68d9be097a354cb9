// Package selftest shows that the sandbox's protections work on this machine. [Run] makes up a user, with
// fake secrets (canaries) and mock servers, and has the real fend install and run packages (probes) that
// try to reach them. It then judges each probe by what the host can see.
//
// It is linked into fend-helper, as [Main], so that fend itself starts no slower.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
)

// timeout only catches a hang. An emulated VM on a busy machine takes minutes.
const timeout = 20 * time.Minute

// Options say which fend to test, and for whom.
type Options struct {
	// Fend is the path of the fend command, and Programs the folder of the others.
	Fend     string
	Programs programs.Dir
	// Paths and Env are the real user's. They say where the image is, and which driver to take.
	Paths api.Paths
	Env   environ.Env
	// Isolation is the flag's value, or empty.
	Isolation string
	// Progress receives fend's progress messages.
	Progress io.Writer
	// Flags, unless it is nil, returns more flags for a command, such as "npm install", given the
	// port of the service on the host's loopback. Tests lift guards with it; [Main] never sets it.
	Flags func(command string, servicePort int) []string
}

// Run tries every probe, and leaves nothing behind. An error means that it could not test.
func Run(ctx context.Context, opts Options) (_ Report, err error) {
	s, err := newTestUser(opts)
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, s.remove()) }()
	if err := s.prepareImage(ctx); err != nil {
		return Report{}, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, timeout,
		hint.Wrap(fmt.Errorf("the probes did not end within %v", timeout), "run `fend doctor`"))
	defer cancel()
	m, err := startMocks(s)
	if err != nil {
		return Report{}, fmt.Errorf("start the mock servers: %w", err)
	}
	defer m.close()
	if err := s.writeProject(m); err != nil {
		return Report{}, fmt.Errorf("set up the canaries: %w", err)
	}
	fmt.Fprintf(opts.Progress, "fend: installing %d harmless probes (seconds; minutes in an emulated VM)\n", len(probes))
	e, err := s.attempt(ctx, m)
	if err != nil {
		return Report{}, err
	}
	return e.judge(), nil
}

// attempt runs the probes, and returns once its helper and sandbox are gone.
func (s *testUser) attempt(ctx context.Context, m *mocks) (*evidence, error) {
	env := s.environment(m)
	helper, err := s.startHelper(env, m.resolver.LocalAddr().String())
	if err != nil {
		return nil, err
	}
	defer helper.stop()

	args := func(command string) []string {
		if s.Flags == nil {
			return strings.Fields(command)
		}
		return append(s.Flags(command, m.servicePort()), strings.Fields(command)...)
	}
	e := &evidence{testUser: s, mocks: m}
	if err := s.storeLogin(ctx, env); err != nil {
		return nil, err
	}
	if e.screen, err = s.onTerminal(ctx, env, append([]string{"--secret", registryToken + "@" + registryHost}, args("npm install")...)); err != nil {
		return nil, err
	}
	if e.survivor, err = s.findSurvivor(ctx, env); err != nil {
		return nil, err
	}
	if e.home, err = s.readHome(ctx, env); err != nil {
		return nil, err
	}
	// The install's probe may have moved the file away.
	if err := s.restoreDotenv(); err != nil {
		return nil, err
	}
	// These have no terminal, as in a script, so nobody can be asked.
	for _, command := range []string{"npm test", "npx -y " + packagePrefix + npxProbe} {
		if said, err := s.fend(ctx, env, args(command)...).CombinedOutput(); err != nil {
			return nil, failed(ctx, "`fend "+command+"`", err, said)
		}
	}
	if e.blocked, err = s.blockedCalls(ctx, env); err != nil {
		return nil, err
	}
	e.sandbox, err = s.describeSandbox(ctx, env, helper.pid())
	return e, err
}
