//go:build linux

package launch

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/nested"
)

// listenForCalls binds the agent's socket to [nested.Socket], a path that only this command sees.
func listenForCalls() error {
	defer unix.Close(callsFD)
	if err := errors.Join(unix.Bind(callsFD, &unix.SockaddrUnix{Name: nested.Socket}), unix.Listen(callsFD, unix.SOMAXCONN)); err != nil {
		return fmt.Errorf("make the socket to the agent: %w", err)
	}
	return nil
}

// Accept waits for one of the command's processes to connect to [nested.Socket].
// It fails once the launcher is closed.
func (l *Launcher) Accept() (*os.File, error) {
	raw, err := l.calls.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var acceptErr error
	err = raw.Read(func(socket uintptr) bool {
		fd, _, acceptErr = unix.Accept4(int(socket), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		// The socket is invalid until the launcher listens.
		return !errors.Is(acceptErr, unix.EAGAIN) && !errors.Is(acceptErr, unix.EINVAL)
	})
	if err := errors.Join(err, acceptErr); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "call"), nil
}

// callerStdio receives a nested command's streams directly from the calling process. The
// agent must not hold them, since they may be files of the project's mount.
func callerStdio(caller *net.UnixConn) (*stdio, error) {
	if _, err := protodelim.MarshalTo(caller, &control.CallAnswer{Ready: true}); err != nil {
		return nil, err
	}
	s := newStdio()
	rights := make([]byte, unix.CmsgSpace(4*len(s.command)))
	_, n, _, _, err := caller.ReadMsgUnix(make([]byte, 1), rights)
	if fds := parseRights(rights[:n]); err == nil && len(fds) == len(s.command) {
		s.command = [3]int(fds)
		return s, nil
	}
	return nil, errors.New("the command's caller did not pass on its streams")
}

func parseRights(message []byte) (fds []int) {
	if messages, _ := unix.ParseSocketControlMessage(message); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	return fds
}
