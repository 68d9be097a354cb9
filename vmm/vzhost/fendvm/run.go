package fendvm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// stopWait bounds a Stop that hangs. The process's exit ends the VM as well.
const stopWait = 3 * time.Second

// A Framework makes VMs.
type Framework interface {
	Limits() Limits
	// Create returns a VM that has not started.
	Create(config Config, devices Devices) (VM, error)
}

// Devices are the host's ends of a VM's network and console.
type Devices struct {
	Frames *os.File
	// ConsoleInput never has data, and never ends.
	ConsoleInput, ConsoleOutput *os.File
}

// A VM is one machine of a [Framework]. Any call may block forever.
type VM interface {
	Start() error
	Pause() error
	Resume() error
	// Stop cuts the power, if the VM's state allows that.
	Stop() error
	// Wait returns once the VM has ended: nil if it was powered off.
	Wait() error
	// Connect uses vsock.
	Connect(port uint32) (net.Conn, error)
}

// Main runs a VM on the inherited descriptors, and returns an exit status. The
// process must then exit, which is what ends calls that are stuck in the framework.
func Main(framework Framework) int {
	var files [3]*os.File
	for i, fd := range []int{RequestsFD, ControlFD, FramesFD} {
		if _, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil {
			fmt.Fprintln(os.Stderr, "fend-vm is started by fend's helper, not by hand")
			return 2
		}
		files[i] = os.NewFile(uintptr(fd), "socket")
	}
	input, unwritten, err := os.Pipe()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fend-vm: make the console's input:", err)
		return 1
	}
	devices := Devices{Frames: files[2], ConsoleInput: input, ConsoleOutput: os.NewFile(ConsoleFD, "console")}
	keptOpen = append(files[:], input, unwritten, devices.ConsoleOutput)
	// A write to the stderr of a helper that has died must not cut the stop short.
	signal.Ignore(syscall.SIGPIPE)
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer cancel()
	run(ctx, framework, files[0], files[1], devices)
	return 0
}

// keptOpen keeps the files from being collected, and so closed: the framework
// uses the devices' descriptors without duplicating them.
var keptOpen []*os.File //nolint:unused // only ever written, by design

type session struct {
	framework Framework
	control   io.ReadWriter
	devices   Devices
	end       context.CancelCauseFunc

	mu      sync.Mutex
	reports *json.Encoder
	vm      VM
}

var errPoweredOff = errors.New("the guest powered off")

// run returns once the VM has ended or the helper has hung up. Every call into the framework
// is made on another goroutine, so that a stuck call cannot keep the VM alive.
func run(ctx context.Context, framework Framework, helper, control io.ReadWriter, devices Devices) {
	ctx, end := context.WithCancelCause(ctx)
	s := &session{framework: framework, control: control, devices: devices, end: end, reports: json.NewEncoder(helper)}
	// The helper waits for one request before it sends the next, unless it gives up.
	requests := make(chan Request, 64)
	go func() { end(receive(helper, requests)) }()
	go s.serve(requests)
	<-ctx.Done()

	last := Report{State: Stopped}
	if cause := context.Cause(ctx); !errors.Is(cause, errPoweredOff) {
		last = Report{State: Failed, Error: cause.Error()}
	}
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		s.report(last)
		if vm := s.current(); vm != nil {
			_ = vm.Stop() // exiting is the remedy for any failure
		}
	}()
	select {
	case <-finished:
	case <-time.After(stopWait):
	}
}

func receive(helper io.Reader, requests chan<- Request) error {
	defer close(requests)
	for decoder := json.NewDecoder(helper); ; {
		var request Request
		if err := decoder.Decode(&request); err != nil {
			return fmt.Errorf("read from the helper: %w", err)
		}
		select {
		case requests <- request:
		default:
			return errors.New("the VM has stopped answering requests")
		}
	}
}

func (s *session) current() VM {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.vm
}

func (s *session) report(r Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.reports.Encode(r) // receive notices a helper that is gone
}

func (s *session) serve(requests <-chan Request) {
	state := Stopped
	for request := range requests {
		next, err := s.apply(state, request)
		report := Report{ID: request.ID, State: next}
		switch {
		case err != nil && state == Stopped:
			s.end(err)
			return
		case err != nil:
			report.State, report.Error = state, err.Error()
		}
		state = report.State
		s.report(report)
	}
}

// apply performs a request, and returns the new state. Unlike the framework, it accepts a
// repeated pause or resume.
func (s *session) apply(state State, request Request) (State, error) {
	switch action := request.Action; {
	case action == Start && state == Stopped:
		return Running, s.start(request)
	case action == Pause && state == Running:
		return Paused, s.current().Pause()
	case action == Resume && state == Paused:
		return Running, s.current().Resume()
	case action == Pause && state == Paused, action == Resume && state == Running:
		return state, nil
	}
	return state, fmt.Errorf("cannot %q a VM that is %s", request.Action, state)
}

func (s *session) start(request Request) error {
	if request.Version != Version || request.Config == nil {
		return fmt.Errorf("fend-vm speaks version %d of the protocol, and the helper version %d", Version, request.Version)
	}
	if err := request.Config.Validate(); err != nil {
		return err
	}
	vm, err := s.framework.Create(request.Config.clamped(s.framework.Limits()), s.devices)
	if err != nil {
		return fmt.Errorf("configure the VM: %w", err)
	}
	s.mu.Lock()
	s.vm = vm
	s.mu.Unlock()

	if err := vm.Start(); err != nil {
		return fmt.Errorf("start the VM: %w", err)
	}
	go func() {
		err := vm.Wait()
		if err == nil {
			err = errPoweredOff
		}
		s.end(err)
	}()
	go func() { s.end(relay(vm, s.control)) }()
	return nil
}
