//go:build linux

package lifecycle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, pins["pnpm"], pins["yarn"], pins["berry"], pins["bun"]) }

// newProject gives a parallel test a user and a project on the process driver.
func newProject(t *testing.T) harness.Folder {
	t.Helper()
	t.Parallel()
	return harness.NewUser(t, harness.Process).Project(t, "app", nil)
}

// startServer starts a command that writes a file, and then is silent until the
// host creates the file "quit".
func startServer(t *testing.T, p harness.Folder, flags ...string) *harness.Job {
	t.Helper()
	harness.Check(t, os.RemoveAll(p.Join("quit")))
	const script = `sleep 1000 & seq 1000 > work; echo serving; until ls | grep -qx quit; do sleep 0.2; done; echo bye`
	return p.Start(t, append(flags, "sh", "-c", script)...).Await(t, "serving")
}

// endServer checks that the server has lived until now.
func endServer(t *testing.T, p harness.Folder, server *harness.Job) {
	t.Helper()
	p.Write(t, harness.Files{"quit": ""})
	server.Wait(t).Prints(t, "serving\nbye\n")
}

// expectRecovery checks what must hold after any fault that hit a server.
func expectRecovery(t *testing.T, p harness.Folder, doomed []int) {
	t.Helper()
	awaitEnd(t, doomed...)
	expectNoMounts(t, p)
	var want strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&want, i+1)
	}
	if p.Read(t, "work") != want.String() {
		t.Error("the project's file is not whole")
	}
	p.Run(t, "tail", "-1", "work").Prints(t, "1000\n")
}

func expectNoMounts(t *testing.T, p harness.Folder) {
	t.Helper()
	if mounts := readFile(t, "/proc/self/mountinfo"); strings.Contains(mounts, p.Dir) {
		t.Errorf("something is left mounted:\n%s", mounts)
	}
}

// expectNotRun checks that fend refuses a command, and runs it nowhere.
func expectNotRun(t *testing.T, p harness.Folder, stderr ...string) {
	t.Helper()
	p.Run(t, "touch", "ran").Expect(t, 125, append(stderr, "\nhint: ")...)
	if p.Exists("ran") {
		t.Error("the command ran")
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(content)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// stat returns an empty state for a process that is gone.
func stat(pid int) (state string, parent int) {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, _ = fmt.Sscan(string(line[strings.LastIndexByte(string(line), ')')+1:]), &state, &parent)
	return state, parent
}

func alive(pid int) bool {
	state, _ := stat(pid)
	return state != "" && state != "Z"
}

func allProcesses() (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		if pid, err := strconv.Atoi(filepath.Base(path)); err == nil && alive(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// below returns the descendants of a process.
func below(root int) []int {
	children := map[int][]int{}
	for _, pid := range allProcesses() {
		_, parent := stat(pid)
		children[parent] = append(children[parent], pid)
	}
	family := children[root]
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}

// helpersOf returns the processes that were started for the user's FEND_HOME, other than clients.
func helpersOf(p harness.Folder) []int {
	return slices.DeleteFunc(allProcesses(), func(pid int) bool {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return string(name) != "fend-helper\n" || !strings.Contains(string(env), "FEND_HOME="+p.FendHome+"\x00")
	})
}

func awaitEnd(t *testing.T, pids ...int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("the processes ", pids, " have ended"), func() bool { return !slices.ContainsFunc(pids, alive) })
}

func signal(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	if pid <= 1 {
		t.Fatalf("%d is no process of this test", pid)
	}
	harness.Check(t, syscall.Kill(pid, sig))
}

func awaitState(t *testing.T, p harness.Folder, state string) {
	t.Helper()
	harness.Eventually(t, "the sandbox is "+state, func() bool { return p.Sandbox(t).State == state })
}

// stateDir returns the project's folder in FEND_HOME, or "".
func stateDir(p harness.Folder) string {
	records, _ := filepath.Glob(filepath.Join(p.FendHome, "state", "*", "state.json"))
	for _, record := range records {
		if content, _ := os.ReadFile(record); strings.Contains(string(content), strconv.Quote(p.Path)) {
			return filepath.Dir(record)
		}
	}
	return ""
}

// mountVolume mounts an empty file system in the tests' own mount namespace,
// until unplug is called.
func mountVolume(t *testing.T, dir, size string) (unplug func()) {
	t.Helper()
	harness.Check(t, os.MkdirAll(dir, 0o755))
	harness.Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,size="+size))
	unplug = func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) } // fails if it is unplugged already
	t.Cleanup(unplug)
	return unplug
}

// withQEMU returns the project with a script in place of QEMU, or with none if it is empty.
func withQEMU(t *testing.T, p harness.Folder, script string) harness.Folder {
	t.Helper()
	bin := p.In(filepath.Join(p.Dir, "bin"))
	harness.Check(t, os.RemoveAll(bin.Path))
	if script != "" {
		script = "#!/bin/sh\n[ \"$3\" = -version ] && exit\n" + script + "\n"
		bin.Write(t, harness.Files{"qemu-system-x86_64": script, "qemu-system-aarch64": script})
	}
	return p.With("PATH=" + bin.Path)
}
