package vzhost

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/privacy"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/vzhost/fendvm"
)

const (
	// exitWait is how long fend-vm has to stop its VM before it is killed.
	exitWait = 5 * time.Second
	// consoleWait is how long the framework's own process may keep the console after that.
	consoleWait = time.Second
	maxMessage  = 500
)

var errStopped = errors.New("the VM was stopped")

type machine struct {
	vmm.LayerFolder
	program                   *vmm.Child
	requests, control, frames *os.File
	// programControl keeps the control stream open until Err can say why it closed.
	programControl *os.File
	console        console
	log            vmm.Tail

	// callSlot is a lock that lets one call at a time have a request in flight.
	callSlot chan struct{}
	lastID   uint64
	replies  chan fendvm.Report

	endOnce      sync.Once
	ending, done chan struct{}
	err          error
}

func (d *driver) Start(ctx context.Context, spec vmm.Spec) (vmm.Machine, error) {
	if err := vmm.Usable(d); err != nil {
		return nil, err
	}
	config, err := configure(spec, d.host)
	if err != nil {
		return nil, err
	}
	for _, share := range spec.Shares() {
		if err := privacy.CheckFolder(ctx, share.Dir); err != nil {
			return nil, err
		}
	}
	excludeFromBackups(spec.Data)
	m, err := launch(d.Program)
	if err != nil {
		return nil, err
	}
	m.LayerFolder = spec.Layers
	if err := m.call(ctx, fendvm.Request{Action: fendvm.Start, Version: fendvm.Version, Config: &config}); err != nil {
		m.Stop()
		return nil, hint.Wrap(err, facts.RunDoctor)
	}
	return m, nil
}

func launch(program string) (_ *machine, err error) {
	m := &machine{
		callSlot: make(chan struct{}, 1), replies: make(chan fendvm.Report, 1),
		ending: make(chan struct{}), done: make(chan struct{}),
	}
	var requests, frames, console *os.File
	var errs [4]error
	m.requests, requests, errs[0] = vmm.StreamPair()
	m.control, m.programControl, errs[1] = vmm.StreamPair()
	m.frames, frames, errs[2] = vmm.FramePair()
	m.console.reader, console, errs[3] = os.Pipe()
	defer vmm.CloseAll(requests, frames, console)
	if err = errors.Join(errs[:]...); err == nil {
		cmd := exec.Command(program)
		cmd.Env, cmd.Dir, cmd.Stderr = []string{}, "/", &m.log
		cmd.ExtraFiles = []*os.File{requests, m.programControl, frames, console}
		m.program, err = vmm.StartChild(cmd)
	}
	if err != nil {
		vmm.CloseAll(m.requests, m.control, m.programControl, m.frames, m.console.reader)
		return nil, hint.Wrap(fmt.Errorf("start fend-vm: %w", err), reinstall)
	}
	go m.supervise()
	return m, nil
}

func (m *machine) Control() io.ReadWriteCloser { return m.control }
func (m *machine) Frames() io.ReadWriteCloser  { return m.frames }
func (m *machine) PID() int                    { return m.program.PID() }
func (m *machine) Done() <-chan struct{}       { return m.done }
func (m *machine) Err() error                  { return m.err }
func (m *machine) Console() string             { return m.console.tail.String() + m.log.String() }

func (m *machine) Pause(ctx context.Context) error {
	return m.call(ctx, fendvm.Request{Action: fendvm.Pause})
}

func (m *machine) Resume(ctx context.Context) error {
	return m.call(ctx, fendvm.Request{Action: fendvm.Resume})
}

func (m *machine) Stop() {
	m.end(errStopped)
	<-m.done
}

// end starts shutting the machine down. Err returns the cause from the first call.
func (m *machine) end(cause error) {
	m.endOnce.Do(func() {
		m.err = cause
		close(m.ending)
	})
}

func (m *machine) call(ctx context.Context, request fendvm.Request) error {
	select {
	case m.callSlot <- struct{}{}:
		defer func() { <-m.callSlot }()
	case <-ctx.Done():
		return ctx.Err()
	}
	m.lastID++
	request.ID = m.lastID
	_ = json.NewEncoder(m.requests).Encode(request) // fails only as the machine ends, which says why
	for {
		select {
		case reply := <-m.replies:
			if reply.ID != request.ID {
				continue // to a call that gave up
			}
			if reply.Error != "" {
				return fmt.Errorf("%s the VM: %s", request.Action, safetext.Line(reply.Error, maxMessage))
			}
			return nil
		case <-m.done:
			return cmp.Or(m.err, errors.New("the guest has powered off"))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// listen passes on fend-vm's reports, and returns how the VM ended.
func (m *machine) listen() error {
	for reports := json.NewDecoder(m.requests); ; {
		var report fendvm.Report
		switch err := reports.Decode(&report); {
		case err != nil:
			return m.crash()
		case report.ID != 0:
			select {
			case <-m.replies: // nobody waits for an older reply
			default:
			}
			m.replies <- report
		case report.State == fendvm.Stopped:
			return nil
		default:
			return fmt.Errorf("the VM failed: %s", safetext.Line(report.Error, maxMessage))
		}
	}
}

// crash returns the error for a fend-vm whose connection ended without a final report.
func (m *machine) crash() error {
	select {
	case <-m.program.Done():
		return cmp.Or(m.program.Err(), errors.New("fend-vm ended without a word"))
	case <-time.After(exitWait):
		return errors.New("fend-vm broke off its connection")
	}
}

func (m *machine) supervise() {
	listened, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(listened)
		m.end(m.listen())
	}()
	go func() {
		defer close(watched)
		m.console.watch(func(message string) {
			m.end(fmt.Errorf("the guest's kernel panicked: %s", safetext.Line(message, maxMessage)))
		})
	}()

	<-m.ending
	vmm.CloseAll(m.requests) // which tells fend-vm to stop
	awaitFor(m.program.Done(), exitWait)
	m.program.Kill()
	<-listened
	awaitFor(watched, consoleWait)
	vmm.CloseAll(m.console.reader, m.control, m.programControl, m.frames)
	close(m.done)
}

func awaitFor(event <-chan struct{}, limit time.Duration) {
	select {
	case <-event:
	case <-time.After(limit):
	}
}
