package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/localrpc"
)

// ErrNotRunning means that no helper listens on the socket.
var ErrNotRunning = errors.New("the helper is not running")

// A Client is a connection to one helper. It does not reconnect.
type Client struct {
	HelperClient
	SecretsClient
	ProjectsClient
	ViewerClient
	Changes   ChangesClient
	Variables VariablesClient
	Tools     ToolsClient
	// PID is the helper's process id, or 0 if it is in another PID namespace.
	PID     int
	headers headerObserver
	socket  net.Conn
	conn    *grpc.ClientConn
}

// Dial connects to the helper, which must belong to the same user.
func Dial(ctx context.Context, paths Paths) (*Client, error) {
	var dialer net.Dialer
	socket, err := dialer.DialContext(ctx, "unix", paths.Socket)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOTSOCK) {
		return nil, ErrNotRunning
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, otherUserError(fmt.Errorf("connect to the helper: %w", err), paths)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the helper: %w", err)
	}
	// Check who is listening first, because a request carries the caller's whole environment.
	pid, err := localrpc.SameUser(socket)
	if err != nil {
		socket.Close()
		return nil, otherUserError(fmt.Errorf("connect to %s: %w", paths.Socket, err), paths)
	}
	client := &Client{PID: pid, socket: socket}
	client.conn, err = localrpc.NewClient(socket, MaxMessage, localrpc.HandshakeWithin(handshakeTime), grpc.WithStatsHandler(&client.headers))
	if err != nil {
		return nil, err
	}
	client.HelperClient, client.SecretsClient = NewHelperClient(client.conn), NewSecretsClient(client.conn)
	client.ProjectsClient, client.ViewerClient = NewProjectsClient(client.conn), NewViewerClient(client.conn)
	client.Changes, client.Variables = NewChangesClient(client.conn), NewVariablesClient(client.conn)
	client.Tools = NewToolsClient(client.conn)
	return client, nil
}

func otherUserError(err error, paths Paths) error {
	if dir := filepath.Dir(paths.Socket); dir != paths.Home {
		return hint.Wrap(err, "another user has %s: have it removed, or set FEND_HOME to a shorter path", dir)
	}
	return hint.Wrap(err, "a helper serves only its own user: set FEND_HOME to a folder of your own")
}

// handshakeTime is how long a helper may take to greet a client.
const handshakeTime = 20 * time.Second

// Answered reports whether the helper has begun to answer any call. If the connection is lost before
// that, for example because the helper was exiting, no command has started and a retry is safe.
func (c *Client) Answered() bool { return c.headers.received.Load() }

// Close ends the connection, and with it the commands that it runs.
func (c *Client) Close() error {
	defer c.socket.Close() // gRPC may not have taken it over yet
	return c.conn.Close()
}

// A headerObserver is a gRPC stats handler that records whether the headers of any response have arrived.
type headerObserver struct{ received atomic.Bool }

func (o *headerObserver) HandleRPC(_ context.Context, event stats.RPCStats) {
	if _, ok := event.(*stats.InHeader); ok {
		o.received.Store(true)
	}
}

func (*headerObserver) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*headerObserver) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*headerObserver) HandleConn(context.Context, stats.ConnStats)                       {}
