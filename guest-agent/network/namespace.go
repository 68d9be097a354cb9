//go:build linux

package network

import (
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/sockets"
)

// A Namespace is the network that a command sees.
type Namespace struct {
	// file is nil for the agent's own namespace.
	file    *os.File
	sockets *sockets.Table

	handshakes *handshakes
	refusals   *refusals

	mu        sync.Mutex
	hostPorts map[uint16]*hostPort
	// relayed maps the local port of each connection to the host's loopback to
	// the guest's connection that it stands for.
	relayed map[uint16]relayedConn
}

func newNamespace() (*Namespace, error) {
	var n Namespace
	err := restoringNamespace(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("create a network namespace: %w", err)
		}
		n.file, err = os.Open(threadNamespace)
		return err
	})
	return &n, err
}

// Do calls f on a thread in the namespace. The sockets and processes that f
// itself creates belong to it.
func (n *Namespace) Do(f func() error) error {
	if n.file == nil {
		return f()
	}
	return restoringNamespace(func() error {
		if err := enter(n.file); err != nil {
			return err
		}
		return f()
	})
}

const threadNamespace = "/proc/thread-self/ns/net"

// restoringNamespace calls f on a locked thread, and afterwards restores the thread's
// network namespace, which f may change.
func restoringNamespace(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	original, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	defer original.Close()
	defer func() {
		if err := enter(original); err != nil {
			// Carrying on could start a command on another's network.
			panic(err)
		}
	}()
	return f()
}

func enter(namespace *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
}

func (n *Namespace) close() {
	if n.sockets != nil {
		n.sockets.Close()
		n.handshakes.close()
	}
	n.file.Close()
}
