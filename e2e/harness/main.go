//go:build linux

// Package harness runs the built fend programs as a user would. A test package
// calls [Main], and each test starts from [NewUser].
package harness

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/vmm/cache"
)

// Where the suite keeps what outlasts a run. [Main] sets them.
var (
	// Repo is the root of the checkout.
	Repo string
	// Bin holds the programs built from it.
	Bin string
	// Cache is a FEND_CACHE that has the image and Node.
	Cache string
	// kept holds those two.
	kept string
)

// enclosed is set, to kept, for the run that is inside the closed network.
const enclosed = "FEND_E2E_ENCLOSED"

// Main builds fend and prepares its image. Then it runs the tests in network and
// mount namespaces of their own, which have a loopback and no route out. Package
// managers, such as "pnpm@10.34.10", are fetched beforehand.
func Main(m *testing.M, managers ...string) {
	if os.Getenv(enclosed) == "" {
		must(prepare(managers...))
		os.Exit(runEnclosed())
	}
	must(locate())
	loopback, err := netlink.LinkByName("lo")
	must(err)
	must(netlink.LinkSetUp(loopback))
	catchIgnoredSignals()
	os.Exit(m.Run())
}

// MainOnline is [Main] for the tests that install from the user's real registry.
func MainOnline(m *testing.M) {
	must(prepare())
	catchIgnoredSignals()
	os.Exit(m.Run())
}

// catchIgnoredSignals is for a suite that runs under nohup, or from a script's `&`.
// The programs that tests signal would inherit an ignored signal, but not a caught one.
func catchIgnoredSignals() {
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		os.Exit(1)
	}
}

func locate() error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	index := strings.LastIndex(dir+"/", "/e2e/")
	if index < 0 {
		return fmt.Errorf("%s is not below e2e", dir)
	}
	Repo = dir[:index]
	// Not below the home folder, which another user may be unable to enter.
	kept = cmp.Or(os.Getenv(enclosed), filepath.Join(os.TempDir(), fmt.Sprint("fend-e2e-", os.Getuid())))
	sum := sha256.Sum256([]byte(Repo))
	Bin = filepath.Join(kept, fmt.Sprintf("bin-%x", sum[:4]))
	Cache = filepath.Join(kept, "cache")
	return nil
}

func prepare(managers ...string) error {
	if err := locate(); err != nil {
		return err
	}
	// The tests that take another account read both.
	for _, dir := range []string{kept, Bin, Cache} {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return err
		}
	}
	// Test packages run side by side.
	lock, err := os.Create(Bin + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	if err := Build(Bin, ""); err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "fend-setup")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home) //nolint:errcheck // only a temporary folder
	project := filepath.Join(home, "project")
	if err := os.Mkdir(project, 0o755); err != nil {
		return err
	}
	fend := func(args ...string) error {
		cmd := exec.Command(filepath.Join(Bin, "fend"), args...)
		cmd.Dir, cmd.Env = project, append(os.Environ(), baseEnv(home)...)
		return run(cmd)
	}
	// Each setup checks the whole cache, so there is one only for what is missing.
	managers = slices.DeleteFunc(slices.Clone(managers), isCached)
	err = fend("setup")
	for _, manager := range managers {
		manifest := fmt.Appendf(nil, `{"packageManager": %q}`, manager)
		err = errors.Join(err, os.WriteFile(filepath.Join(project, "package.json"), manifest, 0o644), fend("setup"))
	}
	return errors.Join(err, fend("daemon", "stop"))
}

// isCached also counts as a use of the manager's layer, which keeps it from expiring.
func isCached(manager string) bool {
	layers, err := cache.Open(Cache)
	if err != nil {
		return false
	}
	name := strings.Replace(manager, "@", "-"+runtime.GOARCH+"-", 1)
	layer, _ := layers.Find(context.Background(), name, runtimes.ToolRevision)
	if layer != nil {
		layer.Release()
	}
	return layer != nil
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// Build puts fend's programs in dir, with the given version unless it is empty.
func Build(dir, version string) error {
	for program, name := range map[string]string{
		"fend": "fend", "fend-helper": "fend-helper", "fend-agent": "fend-agent-linux-" + runtime.GOARCH,
	} {
		if err := BuildProgram(filepath.Join(dir, name), "./cmd/"+program, runtime.GOARCH, version); err != nil {
			return err
		}
	}
	return nil
}

// BuildProgram builds one package of the checkout for Linux, as the Makefile would,
// but with the stand-in for a Mac, which only [MacLike] turns on.
func BuildProgram(path, pkg, arch, version string) error {
	ldflags := "-s -w"
	if version != "" {
		ldflags += " -X github.com/fend-dev/fend/api.Version=" + version
	}
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags=grpcnotrace,maclike,simulatepanics", "-ldflags", ldflags, "-o", path, pkg)
	cmd.Dir, cmd.Env = Repo, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	return run(cmd)
}

func runEnclosed() int {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), enclosed+"="+kept)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	runtime.LockOSThread()
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), 1)
	}
	must(err)
	return 0
}
