package inject

import (
	"context"
	"net"
	"sync"
)

// A group counts work that net/http starts and does not wait for.
type group struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// enter reports whether work may still begin. If so, leave must follow.
func (g *group) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Add(1)
	}
	return !g.closed
}

func (g *group) leave() { g.running.Done() }

func (g *group) closeAndWait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}

// own counts conn as work until it is closed, and closes it once ctx is done.
// The caller must have entered the group, or be the one that closes it.
func (g *group) own(ctx context.Context, conn net.Conn) *ownedConn {
	c := &ownedConn{Conn: conn}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.closeOnce = sync.OnceValue(conn.Close)
	g.running.Add(1)
	context.AfterFunc(c.ctx, func() {
		defer g.leave()
		c.Close()
	})
	return c
}

type ownedConn struct {
	net.Conn
	// ctx is done once the connection is closed, or about to be.
	ctx       context.Context
	cancel    context.CancelFunc
	closeOnce func() error
}

func (c *ownedConn) Close() error {
	defer c.cancel()
	return c.closeOnce()
}

func (c *ownedConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite ends the sending half of w, or else all of it.
func closeWrite(w interface{ Close() error }) error {
	if half, ok := w.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return w.Close()
}
