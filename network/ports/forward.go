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
	// announcement fires if the port stays.
	announcement *time.Timer
}

// close leaves open connections to end with the guest's side of them.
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

// connect lasts at most as long as the sandbox. It may outlast the command, since
// a slow client has yet to read what the server sent before it ended.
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
