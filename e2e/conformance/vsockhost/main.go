//go:build linux

// Command vsockhost is a guest's first program in a test. It starts the agent
// as a Mac would, and plays fend-vm beside it, over vsock's loopback: it calls
// the agent until that listens, and relays that stream to the serial port.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/mdlayher/vsock"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

const relayRole = "relay"

func main() {
	// On a host, vsock could lead to a hypervisor.
	err := errors.New("this program runs only inside a test's guest")
	switch {
	case os.Args[0] != "/init":
	case os.Getpid() == 1:
		err = startAgent()
	case os.Getppid() == 1 && len(os.Args) == 2 && os.Args[1] == relayRole:
		err = relay()
	}
	fmt.Fprintln(os.Stderr, "vsockhost:", err)
	os.Exit(1)
}

func startAgent() error {
	relay := exec.Command("/init", relayRole)
	relay.Stderr, relay.Stdin = os.Stderr, os.Stdin
	relay.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	prepared, err := relay.StdoutPipe()
	if err != nil {
		return err
	}
	if err := relay.Start(); err != nil {
		return err
	}
	if _, err := prepared.Read(make([]byte, 1)); err != nil {
		return err
	}
	if err := os.Rename("/agent", "/init"); err != nil {
		return err
	}
	return unix.Exec("/init", []string{"/init", guest.TransportVsock}, nil)
}

func openModule(name string) (*os.File, error) {
	paths, _ := filepath.Glob(guest.ModulesDir + "/vsock/*-" + name + ".ko")
	if len(paths) != 1 {
		return nil, fmt.Errorf("the initramfs has %d modules called %s", len(paths), name)
	}
	return os.Open(paths[0])
}

func relay() error {
	core, coreErr := openModule("vsock")
	// With this one loaded, the host's address would lead to a device that is
	// not there. So it is kept from the agent, which loads the others itself.
	virtio, err := openModule("vmw_vsock_virtio_transport")
	if err := errors.Join(coreErr, err); err != nil {
		return err
	}
	err = errors.Join(os.Remove(virtio.Name()), unix.FinitModule(int(core.Fd()), "", 0), unix.Mount("devtmpfs", "/dev", "devtmpfs", 0, ""))
	if err != nil {
		return err
	}
	fmt.Println()
	agent, err := vsock.Dial(vsock.Local, guest.VsockPort, nil)
	for ; err != nil; agent, err = vsock.Dial(vsock.Local, guest.VsockPort, nil) {
		time.Sleep(50 * time.Millisecond)
	}
	greeting := make([]byte, 1)
	if _, err := agent.Read(greeting); err != nil {
		return err
	}
	if _, err := vsock.Dial(vsock.Local, guest.VsockPort, nil); err == nil {
		return errors.New("the agent takes a second connection")
	}
	if err := unix.FinitModule(int(virtio.Fd()), "", 0); err != nil {
		return err
	}
	serial, err := openSerial()
	if err != nil {
		return err
	}
	go io.Copy(agent, serial) //nolint:errcheck // it ends with the guest
	_, err = io.Copy(serial, io.MultiReader(bytes.NewReader(greeting), agent))
	return errors.Join(errors.New("the agent hung up"), err)
}

// openSerial waits for the port after the console, which the kernel finds in the background.
func openSerial() (*os.File, error) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		if ports, _ := filepath.Glob("/dev/vport*p1"); len(ports) > 0 {
			return os.OpenFile(ports[0], os.O_RDWR, 0)
		}
	}
}
