package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/internal/localrpc"
)

// ErrNotRunning means that no helper listens on the socket.
var ErrNotRunning = errors.New("the helper is not running")

// A Client is a connection to one helper. It does not reconnect.
type Client struct {
	HelperClient
	// PID is the helper's process id.
	PID  int
	conn *grpc.ClientConn
}

// Dial connects to the helper, which must belong to the same user.
func Dial(ctx context.Context, paths Paths) (*Client, error) {
	var dialer net.Dialer
	socket, err := dialer.DialContext(ctx, "unix", paths.Socket)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNotRunning
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the helper: %w", err)
	}
	// A request carries the caller's whole environment.
	pid, err := localrpc.SameUser(socket)
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("connect to %s: %w", paths.Socket, err)
	}
	conn, err := localrpc.NewClient(socket, MaxMessage)
	if err != nil {
		return nil, err
	}
	return &Client{HelperClient: NewHelperClient(conn), PID: pid, conn: conn}, nil
}

// Close ends the connection, and with it the commands that it runs.
func (c *Client) Close() error { return c.conn.Close() }
