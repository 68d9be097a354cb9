package vzhost

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/vzhost/fendvm"
)

// The test binary acts as fend-vm, with the real main loop over a fake
// framework, and a helper that can be killed.
func TestMain(m *testing.M) {
	switch {
	case filepath.Base(os.Args[0]) == "fend-vm":
		ignoreParentDeath()
		syscall.Exit(fendvm.Main(fakeFramework{}))
	case len(os.Args) == 4 && os.Args[1] == "helper":
		fmt.Println(runFakeHelper(os.Args[2], os.Args[3]))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// runFakeHelper starts a machine, pauses it if it starts, and waits to be killed.
func runFakeHelper(program, specJSON string) error {
	var spec vmm.Spec
	if err := json.Unmarshal([]byte(specJSON), &spec); err != nil {
		return err
	}
	m, err := onAMac(program).Start(context.Background(), spec)
	if err == nil {
		err = m.Pause(context.Background())
	}
	if err != nil {
		return err
	}
	<-m.Done()
	return m.Err()
}

func onAMac(program string) *driver {
	return &driver{Options: Options{program}, host: host{
		arch: "arm64", macOS: "14.5", hypervisor: true,
		entitlements: func(string) ([]byte, error) { return os.ReadFile("../../entitlements/fend-vm.plist") },
	}}
}

type fakeFramework struct{}

func (fakeFramework) Limits() fendvm.Limits {
	return fendvm.Limits{MinCPUs: 1, MaxCPUs: 8, MinMemory: 128 << 20, MaxMemory: 16 << 30}
}

func (fakeFramework) Create(config fendvm.Config, devices fendvm.Devices) (fendvm.VM, error) {
	fault, _ := os.ReadFile(config.Initramfs)
	// A FIFO in the project, if the test made one, receives each call, and closes with the process.
	calls, _ := os.OpenFile(filepath.Join(config.Shares["workspace"].Dir, "calls"), os.O_WRONLY, 0)
	return &fakeVM{
		config: config, fault: string(fault), console: devices.ConsoleOutput, calls: calls, frames: devices.Frames,
		ended: make(chan error, 1),
	}, nil
}

// A fakeVM misbehaves as its initramfs says. Its agent obeys lines of text.
type fakeVM struct {
	config                 fendvm.Config
	fault                  string
	console, calls, frames *os.File
	dials                  atomic.Int32
	ended                  chan error
}

func (vm *fakeVM) called(name string) error {
	fmt.Fprintln(vm.calls, name)
	switch vm.fault {
	case name + " hangs":
		select {}
	case name + " fails":
		return errors.New("the framework said no")
	}
	return nil
}

func (vm *fakeVM) Pause() error  { return vm.called("pause") }
func (vm *fakeVM) Resume() error { return vm.called("resume") }
func (vm *fakeVM) Stop() error   { return vm.called("stop") }
func (vm *fakeVM) Wait() error   { return <-vm.ended }

func (vm *fakeVM) Start() error {
	go func() {
		for frame := make([]byte, 1<<16); ; {
			n, _ := vm.frames.Read(frame)
			_, _ = vm.frames.Write(frame[:n])
		}
	}()
	return vm.called("start")
}

// Connect returns a connection that, like vsock's, has no CloseWrite.
func (vm *fakeVM) Connect(port uint32) (net.Conn, error) {
	if port != guest.VsockPort {
		return nil, errors.New("wrong port")
	}
	if vm.dials.Add(1) < 3 {
		return nil, errors.New("the agent does not listen yet")
	}
	theirs, ours := net.Pipe()
	go vm.agent(ours)
	return theirs, nil
}

func (vm *fakeVM) agent(conn net.Conn) {
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		switch lines.Text() {
		case "size":
			fmt.Fprintln(conn, vm.config.CPUs, vm.config.Memory>>20, len(os.Environ()))
		case "power off":
			conn.Close()
		case "break":
			vm.ended <- errors.New("internal \x1b[31merror")
		case "crash":
			os.Exit(3)
		case "panic":
			fmt.Fprint(vm.console, strings.Repeat("noise\r\n", 1<<16), "[ 1.5] ---[ end Kernel panic - not syncing: no init ]---\r\n")
		}
	}
	vm.ended <- nil
}
