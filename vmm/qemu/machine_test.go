package qemu

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/share"
)

// The test binary acts as fend-helper, and as QEMU too where no real one is needed.
func TestMain(m *testing.M) {
	switch {
	case slices.Contains(os.Args, share.Command):
		syscall.Exit(share.Main(os.Args[2:]))
	case slices.Contains(os.Args, "-version"):
	case slices.Contains(os.Args, "-kernel"):
		fakeQEMU()
	default:
		os.Exit(m.Run())
	}
	syscall.Exit(0)
}

// fakeQEMU ends for the reason that it reads from the control stream.
func fakeQEMU() {
	control, monitor := os.NewFile(controlFD, "control"), os.NewFile(monitorFD, "monitor")
	fmt.Fprint(os.NewFile(consoleFD, "console"), strings.Repeat("noise", 1<<16), "variables: ", len(os.Environ()))
	_, _ = bufio.NewReader(monitor).ReadString('\n')
	fmt.Fprint(control, "!")
	reason, _ := bufio.NewReader(control).ReadString('\n')
	if reason == "error\n" {
		fmt.Fprintln(os.Stderr, "warning\nout of \x1b[31mluck")
		os.Exit(1)
	}
	fmt.Fprintf(monitor, `{"return": {}} {"event": "SHUTDOWN", "data": {"reason": %q}}`, strings.TrimSpace(reason))
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// setUp returns a driver whose PATH holds the fake alone, and a spec that it accepts.
func setUp(t *testing.T) (*driver, vmm.Spec) {
	self, err := os.Executable()
	bin, files := t.TempDir(), filepath.Join(t.TempDir(), "a,b é")
	must(t, err, os.Symlink(self, filepath.Join(bin, programName("amd64"))), os.Mkdir(files, 0o700))
	d := New(Options{Env: environ.Env{"PATH": bin}, Arch: "amd64", ShareProgram: self}).(*driver)
	if err := vmm.Usable(d); err != nil {
		t.Skip(err)
	}
	spec := vmm.Spec{CPUs: 1, Memory: 64 << 20, Workspace: t.TempDir()}
	for name, path := range map[string]*string{"kernel": &spec.Kernel, "initramfs": &spec.Initramfs, "root": &spec.Root, "data": &spec.Data} {
		*path = filepath.Join(files, name)
		must(t, os.WriteFile(*path, make([]byte, 4096), 0o600))
	}
	return d, spec
}

func TestErrSaysWhyTheMachineEnded(t *testing.T) {
	tell := func(reason string) func(*machine) {
		return func(m *machine) { fmt.Fprintln(m.Control(), reason) }
	}
	for want, end := range map[string]func(*machine){
		"<nil>":                        tell("guest-shutdown"),
		"panicked or restarted":        tell("guest-reset"),
		"told to quit":                 tell("host-signal"),
		"exit status 1: out of":        tell("error"),
		"x86_64 ended: signal: killed": func(m *machine) { m.qemu.Kill() },
		"file server failed":           func(m *machine) { m.servers[0].Kill() },
		"was stopped":                  func(m *machine) { must(t, m.Pause(t.Context())); m.Stop() },
	} {
		t.Run(want, func(t *testing.T) {
			d, spec := setUp(t)
			started, err := d.Start(t.Context(), spec)
			must(t, err)
			m := started.(*machine)
			_, err = io.ReadFull(m.Control(), make([]byte, 1))
			must(t, err)
			end(m)

			// A caller that stops the machine because its stream broke still learns the cause.
			_, _ = io.Copy(io.Discard, m.Control())
			m.Stop()
			if got := fmt.Sprint(m.Err()); !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
				t.Errorf("Err = %q", got)
			}
			if !ended(m.qemu) || !ended(m.servers[0]) {
				t.Error("a program is left")
			}
			if _, err := m.Frames().Read(make([]byte, 1)); err == nil {
				t.Error("the network is still open")
			}
			if console := m.Console(); len(console) > 32<<10 || !strings.Contains(console, "variables: 0") {
				t.Errorf("the console has %d bytes, or QEMU had an environment", len(console))
			}
		})
	}
}

func TestBadSpecIsRefusedBeforeAnythingStarts(t *testing.T) {
	for want, spoil := range map[string]func(*driver, *vmm.Spec){
		"0 CPUs":             func(_ *driver, s *vmm.Spec) { s.CPUs = 0 },
		"not an absolute":    func(_ *driver, s *vmm.Spec) { s.Data = "nbd:disk" },
		"find the VM's root": func(_ *driver, s *vmm.Spec) { s.Root += "-gone" },
		"one for arm64":      func(_ *driver, s *vmm.Spec) { s.Arch = "arm64" },
		"inside the project": func(d *driver, s *vmm.Spec) { s.Workspace = d.Env["PATH"] },
		"start the file":     func(d *driver, _ *vmm.Spec) { d.ShareProgram += "-gone" },
	} {
		d, spec := setUp(t)
		spoil(d, &spec)
		if _, err := d.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Booting is the conformance suite's job. A kernel of zeros fails only after
// QEMU has taken its options and opened the disks.
func TestRealQEMUsComplaintReachesTheCaller(t *testing.T) {
	d, spec := setUp(t)
	d.Env = environ.Parse(os.Environ())
	if err := vmm.Usable(d); err != nil {
		t.Skip(err)
	}
	m, err := d.Start(t.Context(), spec)
	must(t, err)
	defer m.Stop()
	<-m.Done()
	if got := fmt.Sprint(m.Err()); !strings.Contains(got, "kernel") {
		t.Errorf("Err = %q, want QEMU's words about the kernel", got)
	}
}
