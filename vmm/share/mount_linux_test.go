package share

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	ordinaryUser    = 4242
	descriptorLimit = 256
)

// The test binary runs again as a child for the steps that confine their process, or that would
// deadlock by serving their own page faults.
func TestMain(m *testing.M) {
	unix.Umask(0)
	var err error
	switch role := os.Args[min(1, len(os.Args)-1)]; role {
	case "mount":
		err = serveMount(os.Args[2], os.Args[3])
	case "confined", "unconfined":
		err = tryPaths(role == "confined", os.Args[2], os.Args[3])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	syscall.Exit(0) // a confined process cannot write a coverage profile
}

// serveMount serves dir as Main does, but to the host's own kernel, as an
// ordinary user with few descriptors, until its input ends.
func serveMount(dir, mountPoint string) error {
	fs, err := newFileSystem(dir)
	if err != nil {
		return err
	}
	fs.needsChown = false
	options := mountOptions()
	options.DirectMount, options.AllowOther = true, os.Geteuid() == 0
	server, err := fuse.NewServer(fs, mountPoint, options)
	if err != nil {
		return fmt.Errorf("no FUSE: %w", err)
	}
	if os.Geteuid() == 0 {
		err = syscall.Setuid(ordinaryUser)
	}
	limit := syscall.Rlimit{Cur: descriptorLimit, Max: descriptorLimit}
	if err := errors.Join(err, syscall.Setrlimit(unix.RLIMIT_NOFILE, &limit), confine(dir, true)); err != nil {
		return err
	}
	go server.Serve()
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// mount returns one folder as the host and as a guest see it.
func mount(t *testing.T) (host, guest string) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("FUSE is unusable here: %v", err)
	}
	device.Close()
	base, err := os.MkdirTemp("", "share")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(base)) })
	host, guest = filepath.Join(base, "host"), filepath.Join(base, "guest")
	must(t, os.Chmod(base, 0o755), os.Mkdir(host, 0o777), os.Mkdir(guest, 0o777))

	server := exec.Command(os.Args[0], "mount", host, guest)
	input, err := server.StdinPipe()
	must(t, err)
	output, err := server.StdoutPipe()
	must(t, err, server.Start())
	t.Cleanup(func() {
		if unix.Unmount(guest, unix.MNT_DETACH) != nil && exec.Command("fusermount3", "-uz", guest).Run() != nil {
			_ = exec.Command("fusermount", "-uz", guest).Run()
		}
		input.Close()
		_ = server.Wait()
	})
	switch line, _ := bufio.NewReader(output).ReadString('\n'); {
	case strings.HasPrefix(line, "no FUSE"):
		t.Skip(line)
	case line != "ready\n":
		t.Fatalf("the server said %q", line)
	}
	return host, guest
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func lstat(t *testing.T, path string) (st unix.Stat_t) {
	t.Helper()
	must(t, unix.Lstat(path, &st))
	return st
}

func open(t *testing.T, path string, flags int, mode os.FileMode) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flags, mode)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}
