package ports

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/panics"
)

// A forward is one port of the host's loopback.
type forward struct {
	port      uint16
	listeners []*net.TCPListener
	commandID string
	// announcement tells the user about the port, if it is still open after announceDelay.
	announcement *time.Timer
}

// close stops listening. Open connections continue until the guest closes them.
func (fw *forward) close() {
	if fw.announcement != nil {
		fw.announcement.Stop()
	}
	for _, listener := range fw.listeners {
		listener.Close()
	}
}

func (fw *forward) serve(ctx context.Context, handle func(*net.TCPConn)) {
	for _, listener := range fw.listeners {
		go func() {
			defer panics.Recover(ctx)
			for {
				conn, err := listener.AcceptTCP()
				switch {
				case errors.Is(err, net.ErrClosed):
					return
				case err != nil: // out of descriptors, for now
					time.Sleep(50 * time.Millisecond)
				default:
					go panics.Guard(ctx, func() { handle(conn) })()
				}
			}
		}()
	}
}

// connect relays conn to a port of the guest, and reports false if the sandbox has too many
// connections. The relay may outlast the command, since a slow client may still be reading
// what the server sent before it exited.
func (g *guest) connect(conn *net.TCPConn, port uint16) (hadRoom bool) {
	defer conn.Close()
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	default:
		_ = conn.SetLinger(0)
		return false
	}
	ctx, cancel := context.WithCancel(g.Life)
	defer cancel()
	stream, err := g.Agent.Connect(ctx)
	if err == nil && stream.Send(&control.Segment{Port: uint32(port)}) == nil {
		if control.Splice(ctx, conn, stream) == nil {
			_, _ = stream.Recv() // cancelling any sooner could cost the guest the last segments
		}
	}
	return true
}
