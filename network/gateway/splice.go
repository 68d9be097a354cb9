package gateway

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/netpolicy"
)

// serverDrainTime is how long the gateway keeps reading from a server that has stopped
// accepting data.
const serverDrainTime = time.Second

// errWrite marks a failure of the receiving side of a copy.
var errWrite = errors.New("write failed")

// splice carries both directions until they end, and closes both connections.
func (g *Gateway) splice(f *Flow, call netpolicy.Call, guestSide *guestConn, serverSide net.Conn) {
	defer guestSide.reset()
	defer serverSide.Close()
	defer onDone(f.ctx, func() {
		// A reset tells the server that what it got is incomplete.
		if tcp, ok := serverSide.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // fails only on a connection that is closed already
		}
		serverSide.Close()
		guestSide.reset()
	})()

	downloaded := make(chan struct{})
	g.spawn(func() {
		defer close(downloaded)
		download(f, guestSide, serverSide)
	})
	endDownloadBy := func(t time.Time) {
		_, _ = serverSide.SetReadDeadline(t), guestSide.SetWriteDeadline(t) // fails only on a connection that is closed already
	}

	switch err := g.upload(f, call, guestSide, serverSide); {
	case err == nil:
		// The connection counts against the limit until the guest has taken all of it.
		guestSide.awaitEnd(f.ownerAlive)
		endDownloadBy(time.Now())
	case errors.Is(err, errWrite):
		// A server that stopped reading may have said why. That still goes to the guest.
		endDownloadBy(time.Now().Add(serverDrainTime))
	default:
		f.abort()
	}
	<-downloaded
}

func download(f *Flow, guestSide *guestConn, serverSide net.Conn) {
	err := copyStream(countingWriter{guestSide, &f.received}, serverSide, &guestSide.down)
	switch {
	case err == nil:
		_ = guestSide.CloseWrite() // upload notices a guest that is gone
	case !errors.Is(err, errWrite):
		guestSide.reset()
	}
}

func (g *Gateway) upload(f *Flow, call netpolicy.Call, guestSide *guestConn, serverSide net.Conn) error {
	out := countingWriter{serverSide, &f.sent}
	if err := g.checkHead(f, call, guestSide, out); err != nil {
		return err
	}
	err := copyStream(out, guestSide, &guestSide.up)
	if half, ok := serverSide.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite() // download notices a server that is gone
	}
	return err
}

// checkHead passes on the start of the guest's stream, if the hosts it names are permitted.
func (g *Gateway) checkHead(f *Flow, call netpolicy.Call, guestSide io.Reader, serverSide io.Writer) error {
	h := head{src: guestSide, dst: serverSide, longHeads: g.longHeads}
	defer h.release()
	named, err := h.hosts(call.Port)
	switch {
	case errors.Is(err, errMalformed) && h.noLongSlot:
		f.supervisor.Refused(f.ctx, call, tooMany(g.limits.longHeads, facts.LongHeads))
	case errors.Is(err, errMalformed):
		f.supervisor.Refused(f.ctx, call, Refusal{Reason: reasonMalformed})
	}
	if err != nil {
		return err
	}
	for _, inner := range named {
		if !sameDestination(call, inner) && !f.supervisor.Permit(f.ctx, inner) {
			return errBlocked
		}
	}
	return h.flush()
}

func sameDestination(outer, inner netpolicy.Call) bool {
	sameHost := outer.Target() == inner.Target() || (outer.Host == netpolicy.Localhost && inner.Addr.IsLoopback())
	return sameHost && outer.Port == inner.Port
}

// copyStream moves src to dst until src ends.
func copyStream(dst io.Writer, src io.Reader, quota *bufferQuota) error {
	small := copyBuffers.Get().(*[copyBuffer]byte)
	defer copyBuffers.Put(small)
	for !quota.isBulk() {
		if ended, err := copyOnce(dst, src, small[:]); ended {
			return err
		}
	}
	large := bulkBuffers.Get().(*[bulkCopyBuffer]byte)
	defer bulkBuffers.Put(large)
	for {
		if ended, err := copyOnce(dst, src, large[:]); ended {
			return err
		}
	}
}

func copyOnce(dst io.Writer, src io.Reader, buf []byte) (ended bool, err error) {
	n, err := src.Read(buf)
	if n > 0 {
		if _, err := dst.Write(buf[:n]); err != nil {
			return true, err
		}
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return err != nil, err
}

// A countingWriter adds up what is written, and marks its errors with errWrite.
type countingWriter struct {
	w     io.Writer
	total *atomic.Int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.total.Add(int64(n))
	if err != nil {
		return n, errors.Join(errWrite, err)
	}
	return n, nil
}
