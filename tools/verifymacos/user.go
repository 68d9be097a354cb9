package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/removal"
)

// downloadVariables say how the real user reaches the mirrors. Only `fend setup` gets them.
var downloadVariables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "FEND_NODE_MIRROR", "FEND_DEBIAN_MIRROR",
}

// A user is made up, and lives in a temporary folder with one project, a helper and mocks of its own.
type user struct {
	// folder is the project, with the environment of the user's commands.
	folder
	root, bin, cache string
	// base is that environment without what leads to the mocks.
	base  []string
	mocks *mocks
	// files is the size of the large install.
	files int
	// driver is known once a sandbox has booted.
	driver  string
	timings []timing
}

func newUser(bin string, files int) (u *user, err error) {
	u = &user{files: files}
	if u.bin, err = filepath.Abs(bin); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(u.bin, "fend")); err != nil {
		return nil, fmt.Errorf("%w: run `make build` first", err)
	}
	// Past symlinks, which is how fend names a project.
	parent, err := filepath.EvalSymlinks(os.TempDir())
	if err == nil {
		u.root, err = os.MkdirTemp(parent, "fend-verify-")
	}
	if err != nil {
		return nil, err
	}
	home := filepath.Join(u.root, "home")
	u.cache = cmp.Or(os.Getenv("FEND_CACHE"), filepath.Join(u.root, "cache"))
	u.base = append(realVariables([]string{"PATH", "TMPDIR", "FEND_ISOLATION", "FEND_GUEST_TIMEOUT", "FEND_TEST_MACLIKE"}),
		"HOME="+home, "FEND_HOME="+u.fendHome(), "FEND_CACHE="+u.cache, "FEND_IMAGE_REFRESH=off", "TERM=xterm")
	u.folder = folder{dir: filepath.Join(u.root, "project"), program: filepath.Join(u.bin, "fend")}
	if u.mocks, err = startMocks(); err == nil {
		roots := filepath.Join(home, "roots.pem")
		u.env = append(slices.Clone(u.base), u.mocks.environment(roots)...)
		err = errors.Join(
			u.write(map[string]string{"package.json": "{}\n", ".fend.toml": "files.private = [\"private\"]\n"}),
			folder{dir: home}.write(map[string]string{"roots.pem": u.mocks.root, ".npmrc": u.mocks.npmrc(roots)}))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(u.root))
	}
	return u, nil
}

func (u *user) fendHome() string { return filepath.Join(u.root, "state") }

// remove keeps the folder of a helper that does not stop, which may still be using it.
func (u *user) remove() error {
	defer u.mocks.Close()
	ctx, cancel := cleanupContext(context.Background())
	defer cancel()
	if _, err := u.fend(ctx, "daemon", "stop"); err != nil {
		fmt.Fprintf(os.Stderr, "verifymacos: left %s in place\n", u.root)
		return err
	}
	return removal.Tree(u.root)
}

// realVariables returns those of this process that have one of names, in any letter case.
func realVariables(names []string) []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(names, strings.ToUpper(name))
	})
}

func (u *user) describeHost(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	facts := []string{fmt.Sprintf("%s/%s", runtime.GOOS, runtime.GOARCH), fmt.Sprint(runtime.NumCPU(), " CPUs"), runtime.Version()}
	for _, fact := range [][]string{
		{"kernel %s", "uname", "-r"},
		{"macOS %s", "sw_vers", "-productVersion"},
		{"%s", "sysctl", "-n", "machdep.cpu.brand_string"},
		{"%s bytes of memory", "sysctl", "-n", "hw.memsize"},
		{"%s descriptors", "sysctl", "-n", "kern.maxfiles"},
	} {
		if value, err := u.run(ctx, fact[1:]...); err == nil {
			facts = append(facts, fmt.Sprintf(fact[0], value))
		}
	}
	version, _ := u.fend(ctx, "version")
	return cmp.Or(version, "fend") + " on " + strings.Join(facts, ", ")
}

// A status is what `fend status` says of the helper, and of the one sandbox.
type status struct {
	helper int
	sandbox
}

type sandbox struct {
	State, Driver string
	Accelerated   bool
	PID           int
	Ports         []int
}

func (f folder) status(ctx context.Context) (s status, err error) {
	var printed struct {
		Helper    struct{ PID int }
		Sandboxes []sandbox
	}
	out, err := f.fend(ctx, "status", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(out), &printed)
	}
	if err == nil && printed.Helper.PID <= 1 {
		err = fmt.Errorf("`fend status` names no helper: %s", out)
	}
	if s.helper = printed.Helper.PID; len(printed.Sandboxes) > 0 {
		s.sandbox = printed.Sandboxes[0]
	}
	return s, err
}

// compare times a command in the sandbox and in the folder bare, and returns what it printed in the sandbox.
func (u *user) compare(ctx context.Context, what string, runs int, bare folder, flags []string, command ...string) (string, error) {
	t := timing{what: what}
	out, err := u.time(ctx, &t.fend, runs, slices.Concat([]string{u.program}, flags, command))
	if err != nil {
		return out, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute+2*t.fend)
	defer cancel()
	_, _ = bare.time(ctx, &t.bare, runs, command) // the host need not have the program, and is not on trial
	u.timings = append(u.timings, t)
	return out, nil
}
