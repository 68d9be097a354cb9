package process

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/network/gateway"
)

var _ gateway.Device = (*tap)(nil)

// mockTAP returns a tap on a socket, and the kernel's side of it.
func mockTAP(t *testing.T) (*tap, *os.File) {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, kernel := os.NewFile(uintptr(pair[0]), "tap"), os.NewFile(uintptr(pair[1]), "kernel")
	t.Cleanup(func() { _, _ = ours.Close(), kernel.Close() })
	raw, err := ours.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	return &tap{file: ours, raw: raw}, kernel
}

func TestVirtioHeaderStaysInTheTAP(t *testing.T) {
	device, kernel := mockTAP(t)
	const plain = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	buf := make([]byte, 100)
	for sent, want := range map[string]string{plain + "frame": "frame", "runt": ""} {
		_, _ = kernel.WriteString(sent)
		if n, err := device.Read(buf); err != nil || string(buf[:n]) != want {
			t.Errorf("read %q, %v, want %q", buf[:n], err, want)
		}
	}
	if err := device.WriteTCP([][]byte{[]byte("head"), []byte("da"), []byte("ta")}, 34, 2); err != nil {
		t.Fatal(err)
	}
	_, _ = device.Write([]byte("frame"))
	for _, want := range []string{"\x01\x01\x04\x00\x02\x00\x22\x00\x10\x00headdata", plain + "frame"} {
		if n, err := kernel.Read(buf); err != nil || string(buf[:n]) != want {
			t.Errorf("wrote %q, %v, want %q", buf[:n], err, want)
		}
	}
}

func TestLongPacketsAreKeptFromOldKernels(t *testing.T) {
	for release, want := range map[string]bool{"5.15.0-91-generic": false, "6.1.0": false, "6.6.87.2": true, "6.12.3": true, "7.0.0": true, "": false} {
		device, _ := mockTAP(t)
		device.takesLong = takesLongPackets(release)
		err := device.WriteTCP([][]byte{make([]byte, 66), make([]byte, 1<<16)}, 34, 1<<15)
		if (want && err != nil) || (!want && !errors.Is(err, unix.EMSGSIZE)) {
			t.Errorf("release %q: %v", release, err)
		}
	}
}
