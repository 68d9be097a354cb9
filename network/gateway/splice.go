package gateway

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/netpolicy"
)

// lastWordsTime is how long a server that has stopped reading is still listened to.
const lastWordsTime = time.Second

// errWrite marks a failure of the receiving side of a copy.
var errWrite = errors.New("write failed")

// splice carries both directions until they end, and closes both connections.
func (g *Gateway) splice(f *Flow, call netpolicy.Call, inside *guestConn, outside net.Conn) {
	defer inside.reset()
	defer outside.Close()
	defer onDone(f.ctx, func() {
		// A reset tells the server that what it got is incomplete.
		if tcp, ok := outside.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // fails only on a connection that is closed already
		}
		outside.Close()
		inside.reset()
	})()

	downloaded := make(chan struct{})
	g.spawn(func() {
		defer close(downloaded)
		download(f, inside, outside)
	})
	endDownloadBy := func(t time.Time) {
		_, _ = outside.SetReadDeadline(t), inside.SetWriteDeadline(t) // as above
	}

	switch err := g.upload(f, call, inside, outside); {
	case err == nil:
		// The connection counts against the limit until the guest has taken all of it.
		inside.awaitEnd(f.owned)
		endDownloadBy(time.Now())
	case errors.Is(err, errWrite):
		// A server that stopped reading may have said why. That still goes to the guest.
		endDownloadBy(time.Now().Add(lastWordsTime))
	default:
		f.abort()
	}
	<-downloaded
}

func download(f *Flow, inside *guestConn, outside net.Conn) {
	err := copyStream(counted{inside, &f.received}, outside, &inside.down)
	switch {
	case err == nil:
		_ = inside.CloseWrite() // upload notices a guest that is gone
	case !errors.Is(err, errWrite):
		inside.reset()
	}
}

func (g *Gateway) upload(f *Flow, call netpolicy.Call, inside *guestConn, outside net.Conn) error {
	out := counted{outside, &f.sent}
	if err := g.checkHead(f, call, inside, out); err != nil {
		return err
	}
	err := copyStream(out, inside, &inside.up)
	if half, ok := outside.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite() // download notices a server that is gone
	}
	return err
}

// checkHead passes on the start of the guest's stream, if the hosts it names are permitted.
func (g *Gateway) checkHead(f *Flow, call netpolicy.Call, inside io.Reader, outside io.Writer) error {
	h := head{src: inside, dst: outside, longHeads: g.longHeads}
	defer h.release()
	named, err := h.hosts(call.Port)
	switch {
	case errors.Is(err, errMalformed) && h.crowded:
		f.supervisor.Refused(f.ctx, call, tooMany(g.limits.longHeads, "unfinished TLS hellos or HTTP heads of over 8 KiB"))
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
func copyStream(dst io.Writer, src io.Reader, share *allowance) error {
	small := copyBuffers.Get().(*[copyBuffer]byte)
	defer copyBuffers.Put(small)
	for !share.isBulk() {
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

// counted adds up what is written, and marks its errors with errWrite.
type counted struct {
	w     io.Writer
	total *atomic.Int64
}

func (c counted) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.total.Add(int64(n))
	if err != nil {
		return n, errors.Join(errWrite, err)
	}
	return n, nil
}
