//go:build linux

package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A Driver isolates a test's commands.
type Driver string

// The drivers that run here.
const (
	Process Driver = "process"
	QEMU    Driver = "vm"
	// MacLike is QEMU with the quirks of Apple's share and link.
	MacLike Driver = "maclike"
)

// VM reports whether the guest has a kernel of its own.
func (d Driver) VM() bool { return d != Process }

// Env returns the variables that select the driver.
func (d Driver) Env() []string {
	if d == MacLike {
		return append(QEMU.Env(), "FEND_TEST_MACLIKE=1")
	}
	return []string{"FEND_ISOLATION=" + string(d)}
}

// Slow skips a test that only `make test-all` runs, such as most in a VM, which is slow where it is emulated.
func Slow(t *testing.T) {
	t.Helper()
	if os.Getenv("FEND_TEST_ALL") == "" || testing.Short() {
		t.Skip("slow: it runs with FEND_TEST_ALL=1")
	}
}

// EachDriver runs test once on each driver. Its run in the VM is [Slow].
func EachDriver(t *testing.T, test func(t *testing.T, driver Driver)) {
	EachDriverAlways(t, func(t *testing.T, driver Driver) {
		if driver == QEMU {
			Slow(t)
		}
		test(t, driver)
	})
}

// EachDriverAndMac runs test under [Process], and as a [Slow] test under [MacLike].
func EachDriverAndMac(t *testing.T, test func(t *testing.T, driver Driver)) {
	t.Run("process", func(t *testing.T) { test(t, Process) })
	t.Run("maclike", func(t *testing.T) {
		Slow(t)
		test(t, MacLike)
	})
}

// EachDriverAlways is for the core that `make test` runs in a VM too. Only -short leaves the VM out.
func EachDriverAlways(t *testing.T, test func(t *testing.T, driver Driver)) {
	t.Run("process", func(t *testing.T) { test(t, Process) })
	t.Run("qemu", func(t *testing.T) { test(t, QEMU) })
}

// A User has a made-up home folder and a helper of their own.
type User struct {
	// Dir holds Home, and the user's projects beside it.
	Dir, Home, FendHome string
	// Env is the whole environment of what the user runs. Later entries win.
	Env []string
	// Credential, if set, is the account that it runs as.
	Credential *syscall.Credential
}

func baseEnv(home string) []string {
	return []string{
		"HOME=" + home, "FEND_HOME=" + filepath.Join(home, ".fend"), "FEND_CACHE=" + Cache,
		"PATH=" + Bin + ":" + os.Getenv("PATH"), "TERM=xterm", "LANG=C.UTF-8",
		"FEND_OSV_URL=http://127.0.0.1:9", "FEND_NODE_MIRROR=http://127.0.0.1:9",
		// The suite's image grows old too.
		"FEND_IMAGE_REFRESH=off",
		// A busy test machine must not pass for a dead guest.
		"FEND_GUEST_TIMEOUT=2m",
	}
}

// NewUser returns a user whose helper is stopped when the test ends.
func NewUser(t *testing.T, driver Driver) *User {
	t.Helper()
	if driver.VM() && testing.Short() {
		t.Skip("no VMs with -short")
	}
	// Short, since a socket's path is; and not t.TempDir, which others cannot enter.
	dir, err := os.MkdirTemp("", "fend-test")
	Check(t, err)
	Check(t, os.Chmod(dir, 0o755))
	u := &User{Dir: dir, Home: filepath.Join(dir, "home"), FendHome: filepath.Join(dir, "home", ".fend")}
	u.Env = append(baseEnv(u.Home), driver.Env()...)
	Check(t, os.Mkdir(u.Home, 0o755))
	t.Cleanup(func() {
		if stop := u.In(u.Dir).Run(t, "daemon", "stop"); stop.Status != 0 {
			t.Errorf("the helper did not stop: %v", stop)
		}
		if log, _ := os.ReadFile(filepath.Join(u.FendHome, "helper.log")); t.Failed() {
			t.Logf("helper.log:\n%s", log)
		}
		if err := os.RemoveAll(dir); err != nil {
			t.Logf("not all removed: %v", err)
		}
	})
	return u
}

// Files maps paths to contents. A file that starts with #! is executable.
type Files map[string]string

// A Folder is a place where a user runs things.
type Folder struct {
	*User
	Path string
	// More adds to the user's environment.
	More []string
}

// In returns the folder at path.
func (u *User) In(path string) Folder { return Folder{User: u, Path: path} }

// Project makes a project, with a package.json unless files has one.
func (u *User) Project(t *testing.T, name string, files Files) Folder {
	t.Helper()
	project := u.In(filepath.Join(u.Dir, name))
	project.Write(t, Files{"package.json": `{"name": "app", "version": "1.0.0"}` + "\n"})
	project.Write(t, files)
	return project
}

// With returns the folder with more NAME=VALUE pairs in the environment.
func (f Folder) With(env ...string) Folder {
	f.More = append(slices.Clip(f.More), env...)
	return f
}

// Join returns the path of a file in the folder.
func (f Folder) Join(name string) string { return filepath.Join(f.Path, name) }

// Write writes files on the host.
func (f Folder) Write(t *testing.T, files Files) {
	t.Helper()
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		Check(t, os.MkdirAll(filepath.Dir(f.Join(name)), 0o755))
		Check(t, os.WriteFile(f.Join(name), []byte(content), mode))
	}
}

// Read returns a file as the host sees it.
func (f Folder) Read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(f.Join(name))
	Check(t, err)
	return string(content)
}

// Exists reports whether the host sees a file.
func (f Folder) Exists(name string) bool {
	_, err := os.Lstat(f.Join(name))
	return err == nil
}

// Status is what `fend status --json` prints.
type Status struct {
	Helper struct {
		PID     int
		Version string
	}
	Sandboxes []Sandbox
}

// Sandbox is one entry of [Status].
type Sandbox struct {
	Project, State, Driver, Network string
	Accelerated                     bool
	PID                             int
	Ports                           []int
}

// Status asks the helper, and starts it if need be.
func (f Folder) Status(t *testing.T) Status {
	t.Helper()
	var status Status
	Check(t, json.Unmarshal([]byte(f.Must(t, "status", "--json")), &status))
	return status
}

// Sandbox returns the folder's entry in the status, or an empty one.
func (f Folder) Sandbox(t *testing.T) Sandbox {
	t.Helper()
	for _, sandbox := range f.Status(t).Sandboxes {
		if sandbox.Project == f.Path {
			return sandbox
		}
	}
	return Sandbox{}
}
