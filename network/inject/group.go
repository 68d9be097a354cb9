package inject

import (
	"context"
	"net"
	"sync"
)

// A workGroup tracks goroutines that net/http starts and does not wait for, so that Serve can.
type workGroup struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// enter reports whether work may still begin. If so, leave must follow.
func (g *workGroup) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Add(1)
	}
	return !g.closed
}

func (g *workGroup) leave() { g.running.Done() }

func (g *workGroup) closeAndWait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}

// track counts conn as work until it is closed, and closes it once ctx is done. The caller
// must have entered the group, or be the goroutine that calls closeAndWait.
func (g *workGroup) track(ctx context.Context, conn net.Conn) *trackedConn {
	c := &trackedConn{Conn: conn}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.closeOnce = sync.OnceValue(conn.Close)
	g.running.Add(1)
	context.AfterFunc(c.ctx, func() {
		defer g.leave()
		c.Close()
	})
	return c
}

type trackedConn struct {
	net.Conn
	// ctx is done once the connection is closed, or about to be.
	ctx       context.Context
	cancel    context.CancelFunc
	closeOnce func() error
}

func (c *trackedConn) Close() error {
	defer c.cancel()
	return c.closeOnce()
}

func (c *trackedConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite ends the sending half of w, or else all of it.
func closeWrite(w interface{ Close() error }) error {
	if half, ok := w.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return w.Close()
}
