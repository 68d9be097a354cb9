package gateway

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/netpolicy"
)

// Every stream starts with small buffers, so that thousands of them fit in
// memory. The few that move much data get large ones.
const (
	socketBuffer = 128 << 10
	copyBuffer   = 8 << 10

	bulkAfter        = 64 << 10
	maxBulkStreams   = 64
	bulkSocketBuffer = 1 << 20
	// Four full segments, after the IPv4 header and TCP's with its timestamps.
	bulkCopyBuffer = 4 * (guest.MTU - 52)
)

// lastWordsTime is how long a server that has stopped reading is still listened to.
const lastWordsTime = time.Second

var (
	copyBuffers = sync.Pool{New: func() any { return new([copyBuffer]byte) }}
	bulkBuffers = sync.Pool{New: func() any { return new([bulkCopyBuffer]byte) }}
)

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
	g.work.Go(func() {
		defer close(downloaded)
		g.download(f, inside, outside)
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

func (g *Gateway) download(f *Flow, inside *guestConn, outside net.Conn) {
	err := g.copy(counted{inside, &f.received}, outside, func() { inside.sendBuffer = bulkSocketBuffer })
	switch {
	case err == nil:
		_ = inside.CloseWrite() // upload notices a guest that is gone
	case !errors.Is(err, errWrite):
		inside.reset()
	}
}

func (g *Gateway) upload(f *Flow, call netpolicy.Call, inside *guestConn, outside net.Conn) error {
	out := counted{outside, &f.sent}
	if err := checkHead(f, call, inside, out); err != nil {
		return err
	}
	err := g.copy(out, inside, func() {
		inside.endpoint.SocketOptions().SetReceiveBufferSize(bulkSocketBuffer, true)
	})
	if half, ok := outside.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite() // download notices a server that is gone
	}
	return err
}

// checkHead passes on the start of the guest's stream, if the hosts it names are permitted.
func checkHead(f *Flow, call netpolicy.Call, inside io.Reader, outside io.Writer) error {
	h := head{src: inside, dst: outside}
	named, err := h.hosts(call.Port)
	if errors.Is(err, errMalformed) {
		f.supervisor.Refused(f.ctx, call, reasonMalformed)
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

// copy moves src to dst until src ends. It calls enlarge if the stream becomes a bulk one.
func (g *Gateway) copy(dst io.Writer, src io.Reader, enlarge func()) error {
	small := copyBuffers.Get().(*[copyBuffer]byte)
	defer copyBuffers.Put(small)
	for moved := 0; moved < bulkAfter || !g.bulkStreams.tryTake(); {
		n, ended, err := copyOnce(dst, src, small[:])
		if ended {
			return err
		}
		moved += n
	}
	defer g.bulkStreams.give()
	enlarge()
	large := bulkBuffers.Get().(*[bulkCopyBuffer]byte)
	defer bulkBuffers.Put(large)
	for {
		if _, ended, err := copyOnce(dst, src, large[:]); ended {
			return err
		}
	}
}

func copyOnce(dst io.Writer, src io.Reader, buf []byte) (n int, ended bool, err error) {
	n, err = src.Read(buf)
	if n > 0 {
		if _, err := dst.Write(buf[:n]); err != nil {
			return n, true, err
		}
	}
	if errors.Is(err, io.EOF) {
		return n, true, nil
	}
	return n, err != nil, err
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
