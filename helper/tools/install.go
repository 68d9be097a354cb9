package tools

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// prefix is where npm puts the tool in the sandbox that installs it.
const prefix = "/tmp/tool"

// InstallArgv returns the command that installs w.
func (w Want) InstallArgv() []string {
	argv := []string{"npm", "install", "--global", "--prefix", prefix, "--no-audit", "--no-fund", "--no-update-notifier", "--bin-links"}
	if w.Agent() != nil {
		argv = append(argv, "--include=optional") // its native program is in an optional package
	}
	if w.RunsScripts() {
		argv = append(argv, "--ignore-scripts=false", "--dangerously-allow-all-scripts=true")
	}
	return append(argv, w.Package+"@"+w.Versions)
}

// A Sandbox runs a program, with no network, in the sandbox that installs a tool.
// It fails unless the program's status is 0.
type Sandbox func(ctx context.Context, argv []string, stdout io.Writer) error

// Prepare runs before the install. It lists the sandbox's own programs, while no package can have
// changed them yet.
func (run Sandbox) Prepare(ctx context.Context) (programs []string, _ error) {
	// With strict-allow-scripts, npm fails if the folder is missing.
	const script = `/bin/mkdir -p ` + prefix + `/lib && /bin/ls /usr/bin /usr/sbin ` + guest.RuntimeDir + `/bin`
	var names strings.Builder
	err := run(ctx, []string{"/bin/sh", "-c", script}, &names)
	return strings.Fields(names.String()), err
}

// An Install is a sandbox in which [Want.InstallArgv] has succeeded.
type Install struct {
	Want
	Sandbox Sandbox
	// SandboxPrograms are from [Sandbox.Prepare].
	SandboxPrograms []string
	// Downloads are the packages that have passed the gateway.
	Downloads []lockfile.Package
	// Host is the caller's environment.
	Host environ.Env
	// Unpack also writes the layer as a folder now, so that the first run outside a VM need not wait for
	// that.
	Unpack bool
}

// Add stores a finished install as a tool, replacing any earlier one of the same package. The notices say
// what was installed, and which programs were left out or got no shim.
func (s *Store) Add(ctx context.Context, in Install) (notices []facts.Fact, err error) {
	if agent := in.Agent(); agent != nil {
		// npm passes over an optional package that it cannot get, and that leaves a stub.
		try := []string{"/usr/bin/env", "HOME=" + guest.Home, "PATH=" + guest.RuntimeDir + "/bin:/usr/bin", prefix + "/bin/" + agent.Name, "--version"}
		if err := in.Sandbox(ctx, try, io.Discard); err != nil {
			return nil, hint.Wrap(fmt.Errorf("%s was installed, but does not start: %w", agent.Title, err), "check that your registry serves its packages for Linux")
		}
	}
	all, err := s.List()
	if err != nil {
		return nil, err
	}
	layers, err := s.layers()
	if err != nil {
		return nil, err
	}
	t := Tool{Want: in.Want, Layer: "tool-" + strings.ToLower(rand.Text()), Packages: in.Downloads}
	s.adding.Store(t.Layer, true)
	defer s.adding.Delete(t.Layer)
	layer, err := layers.Ensure(ctx, cache.Recipe{
		Name: t.Layer, Revision: layerRevision, Title: in.Package, Space: layerSpace,
		Build: func(ctx context.Context, d *cache.Draft) error {
			offered, err := in.copyOut(ctx, d.Tree)
			if err != nil {
				return err
			}
			if t.Version, err = in.version(d.Tree); err != nil {
				return err
			}
			if notices, err = t.chooseNames(in, offered, without(all, in.Package)); err != nil {
				return err
			}
			return in.addLaunchers(ctx, d.Tree, t.Programs)
		},
	}, nil)
	if err != nil {
		return nil, err
	}
	defer layer.Release()
	if in.Unpack {
		if _, err := layer.Dir(ctx, nil); err != nil {
			return nil, err
		}
	}
	err = s.update(func(all []Tool) ([]Tool, error) {
		others := without(all, t.Package)
		if slices.ContainsFunc(t.Programs, func(name string) bool {
			owner, _ := t.takenBy(name, nil, others)
			return owner != 0
		}) {
			return nil, hint.Wrap(errors.New("a tool that was added meanwhile has a program of the same name"), "run the command again")
		}
		return append(others, t), nil
	})
	if err != nil {
		return nil, err
	}
	return append(notices, t.describeChange(all)), nil
}

// describeChange tells the user how t differs from what they had in before.
func (t Tool) describeChange(before []Tool) facts.Fact {
	var old Tool
	if i := slices.IndexFunc(before, func(other Tool) bool { return other.Package == t.Package }); i >= 0 {
		old = before[i]
	}
	fact := facts.ToolInstalled{Package: t.Package, Version: t.Version, Previous: old.Version}
	if !slices.Equal(old.Programs, t.Programs) {
		fact.Programs = t.Programs
	}
	return fact
}

// chooseNames gives the tool those of the package's programs whose names are free, and decides which get a shim.
func (t *Tool) chooseNames(in Install, offered []string, others []Tool) (notices []facts.Fact, _ error) {
	var taken facts.TakenNames
	for _, name := range offered {
		if owner, other := t.takenBy(name, in.SandboxPrograms, others); owner != 0 {
			taken = append(taken, facts.TakenName{Program: name, Owner: owner, Other: other})
			continue
		}
		t.Programs = append(t.Programs, name)
		switch hidden := t.hides(name, in.Host); {
		case t.Implicit:
		case hidden != "":
			notices = append(notices, facts.ToolNotHooked{Program: name, Hidden: hidden})
		default:
			t.Shims = append(t.Shims, name)
		}
	}
	switch {
	case len(offered) == 0:
		return nil, hint.Wrap(fmt.Errorf("%s has no program to run", t.Package), "%s", facts.InstallAsLibrary(t.Package))
	case len(t.Programs) == 0:
		return nil, hint.Wrap(fmt.Errorf("%s has no program whose name is free: %s", t.Package, taken), "%s", facts.RunPackageWithNpx(t.Package))
	case len(taken) > 0:
		notices = append(notices, facts.ToolNamesTaken{Package: t.Package, Taken: taken})
	}
	return notices, nil
}
