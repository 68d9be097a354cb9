package qemu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/vmm"
)

// exitWait is how long one program may take to exit by itself, and so to say why, after the
// other has exited.
const exitWait = time.Second

var errStopped = errors.New("the VM was stopped")

type machine struct {
	vmm.LayerFolder
	qemu                                    *vmm.Child
	servers                                 []*vmm.Child
	control, frames, consoleSocket, monitor *os.File
	console, qemuLog, serverLog             vmm.Tail
	// qemuControl keeps the control stream open until Err can say why it closed.
	qemuControl *os.File

	stopOnce   sync.Once
	stop, done chan struct{}
	err        error
}

func (m *machine) Control() io.ReadWriteCloser { return m.control }
func (m *machine) Frames() io.ReadWriteCloser  { return m.frames }
func (m *machine) PID() int                    { return m.qemu.PID() }
func (m *machine) Done() <-chan struct{}       { return m.done }
func (m *machine) Err() error                  { return m.err }

func (m *machine) Console() string {
	return m.console.String() + m.qemuLog.String() + m.serverLog.String()
}

func (m *machine) Pause(context.Context) error  { return m.qemu.Signal(syscall.SIGSTOP) }
func (m *machine) Resume(context.Context) error { return m.qemu.Signal(syscall.SIGCONT) }

func (m *machine) Stop() {
	m.stopOnce.Do(func() { close(m.stop) })
	<-m.done
}

// supervise ends all the programs when any ends, and records why.
func (m *machine) supervise() {
	var readers sync.WaitGroup
	var reason string
	readers.Go(func() { _, _ = io.Copy(&m.console, m.consoleSocket) })
	readers.Go(func() { reason = shutdownReason(m.monitor) })

	endedServers := make(chan *vmm.Child, len(m.servers))
	for _, server := range m.servers {
		readers.Go(func() {
			<-server.Done()
			endedServers <- server
		})
	}

	var qemuFailed, serverFailed error
	select {
	case <-m.stop:
		m.err = errStopped
	case <-m.qemu.Done():
		qemuFailed = m.qemu.Err()
		for _, server := range m.servers {
			serverFailed = errors.Join(serverFailed, awaitFailure(server))
		}
	case server := <-endedServers:
		// The server ends cleanly only when QEMU has hung up on it.
		if serverFailed = server.Err(); serverFailed == nil {
			if qemuFailed = awaitFailure(m.qemu); !ended(m.qemu) {
				serverFailed = errors.New("QEMU dropped its connection")
			}
		}
	}
	m.qemu.Kill()
	m.killServers()
	readers.Wait()

	switch {
	case m.err != nil:
	case serverFailed != nil:
		m.err = withLog(fmt.Errorf("the project's file server failed: %w", serverFailed), &m.serverLog)
	case qemuFailed != nil:
		m.err = withLog(qemuFailed, &m.qemuLog)
	case reason == "guest-reset" || reason == "guest-panic":
		m.err = vmm.ErrPanicked
	case reason != "guest-shutdown":
		m.err = withLog(errors.New("QEMU was told to quit"), &m.qemuLog)
	}
	m.closeSockets()
	close(m.done)
}

func (m *machine) killServers() {
	for _, server := range m.servers {
		server.Kill()
	}
}

func (m *machine) closeSockets() {
	vmm.CloseAll(m.control, m.qemuControl, m.frames, m.consoleSocket, m.monitor)
}

func ended(c *vmm.Child) bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

func awaitFailure(c *vmm.Child) error {
	select {
	case <-c.Done():
		return c.Err()
	case <-time.After(exitWait):
		return nil
	}
}

func withLog(err error, log *vmm.Tail) error {
	text := strings.TrimSpace(log.String())
	if text == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, safetext.Line(text[strings.LastIndexByte(text, '\n')+1:], 300))
}

// shutdownReason listens to QEMU's monitor until it closes. QEMU exits with 0
// after a power-off, a panic and SIGTERM alike; only its event tells them apart.
func shutdownReason(monitor io.ReadWriter) (reason string) {
	if _, err := io.WriteString(monitor, `{"execute":"qmp_capabilities"}`+"\n"); err != nil {
		return ""
	}
	for messages := json.NewDecoder(monitor); ; {
		var message struct {
			Event string
			Data  struct{ Reason string }
		}
		if messages.Decode(&message) != nil {
			return reason
		}
		if message.Event == "SHUTDOWN" && reason == "" {
			reason = message.Data.Reason
		}
	}
}
