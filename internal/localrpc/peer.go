package localrpc

import (
	"errors"
	"fmt"
	"net"
	"os"
)

// SameUser returns the id of the process at the other end of a Unix socket, or
// an error if it belongs to another user.
func SameUser(conn net.Conn) (pid int, err error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return 0, errors.New("not a Unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var uid int
	var peerErr error
	if err := raw.Control(func(fd uintptr) { uid, pid, peerErr = peerCredentials(int(fd)) }); err != nil {
		return 0, err
	}
	if peerErr != nil {
		return 0, fmt.Errorf("identify the other end: %w", peerErr)
	}
	if uid != os.Geteuid() {
		return 0, fmt.Errorf("the other end belongs to user %d, not to user %d", uid, os.Geteuid())
	}
	return pid, nil
}

// OnlySameUser returns a listener that closes the connections of other users, root included.
func OnlySameUser(l net.Listener) net.Listener { return sameUserListener{l} }

type sameUserListener struct{ net.Listener }

func (l sameUserListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if _, err := SameUser(conn); err != nil {
			conn.Close()
			continue
		}
		if socket, ok := conn.(*net.UnixConn); ok {
			enlargeBuffers(socket)
		}
		return conn, nil
	}
}
