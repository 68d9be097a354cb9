// Package gateway is a sandbox's only route to the network. It terminates the guest's
// Ethernet in a userspace network stack (gVisor's), answers the guest's DNS, and makes from
// the host the TCP and UDP calls that a [Supervisor] permits. Start at [New], then read
// serveTCP in tcp.go.
//
// A DNS question for an address is answered with a synthetic address that stands for the
// name. The gateway therefore knows the name behind each connection, and resolves it on the
// host only once the call is permitted.
//
// The files, from the guest outwards:
//   - wire.go, packet.go, segments.go, device.go: Ethernet frames to and from the
//     guest.
//   - stack.go, syn.go, conn.go, buffers.go: the TCP stack and its connections.
//   - dns.go, dns_host.go, names.go: DNS and the synthetic addresses.
//   - tcp.go, udp.go, flow.go: the life of one [Flow].
//   - dial.go, resolve.go: connecting to the server.
//   - splice.go, head*.go: copying bytes, after checking the host in the TLS hello or
//     HTTP head.
//   - intercept.go: handing a connection to an [Interceptor] instead.
//   - limits.go: what one guest may use.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/panics"
)

// Config describes a gateway. Every field but MTU and Panicked is required.
type Config struct {
	// Frames carries one Ethernet frame in each Read and Write. The gateway closes it.
	Frames io.ReadWriteCloser
	// MTU is that of the guest's device. Zero stands for [guest.MTU].
	MTU int
	// Supervise is told of each new flow. It must not block.
	Supervise func(*Flow) Supervisor
	// Panicked is called after a panic, and must stop the sandbox. If it is nil, a panic ends
	// the program.
	Panicked func(error)
	Logger   *slog.Logger
}

// An Upstream is the host's network. Its methods return once ctx is done.
type Upstream interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
	LookupTXT(ctx context.Context, name string) ([]string, error)
	LookupMX(ctx context.Context, name string) ([]*net.MX, error)
	LookupNS(ctx context.Context, name string) ([]*net.NS, error)
	LookupCNAME(ctx context.Context, host string) (string, error)

	// DialContext connects directly. It is always given a literal address that was checked.
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// Proxied reports whether TCP to host goes through the host's proxy.
	Proxied(host string, port uint16) bool
	// DialProxy opens a tunnel by name. The connection has a CloseWrite method.
	DialProxy(ctx context.Context, host string, port uint16) (net.Conn, error)

	// LocalAddrs returns the host's own addresses, without delay.
	LocalAddrs() []netip.Addr
}

// A Gateway serves one guest.
type Gateway struct {
	supervise func(*Flow) Supervisor
	log       *slog.Logger
	limits    limits

	wire  *wire
	nic   nic
	stack *stack.Stack
	names *nameTable

	connections, intercepted, longHeads, udpFlows semaphore
	lookups, extraDials, busyStreams, bulkStreams semaphore

	syns      recentSYNs
	pending   pendingCounts
	datagrams udpTable

	ctx    context.Context
	cancel context.CancelFunc
	// closing keeps work from starting once Close waits for it.
	closing sync.RWMutex
	work    sync.WaitGroup
	stop    func() error
}

// New starts a gateway.
func New(cfg Config) (*Gateway, error) { return start(cfg, defaultLimits) }

func start(cfg Config, l limits) (*Gateway, error) {
	g := &Gateway{
		supervise:   cfg.Supervise,
		log:         cfg.Logger,
		limits:      l,
		wire:        newWire(cfg.Frames, cmp.Or(cfg.MTU, guest.MTU)),
		names:       newNameTable(l.names),
		connections: make(semaphore, l.connections),
		udpFlows:    make(semaphore, l.udpFlows),
		intercepted: make(semaphore, l.intercepted),
		longHeads:   make(semaphore, l.longHeads),
		lookups:     make(semaphore, l.lookups),
		extraDials:  make(semaphore, l.extraDials),
		busyStreams: make(semaphore, l.busyStreams),
		bulkStreams: make(semaphore, l.bulkStreams),
	}
	g.ctx, g.cancel = context.WithCancel(panics.WithHandler(context.Background(), cfg.Panicked))
	if err := g.startStack(); err != nil {
		g.cancel()
		return nil, errors.Join(fmt.Errorf("start the sandbox's network: %w", err), cfg.Frames.Close())
	}
	g.stop = sync.OnceValue(g.shutDown)
	g.spawn(func() { g.wire.transmit(g.ctx) })
	g.spawn(func() {
		if err := g.wire.receive(g.dispatch); g.ctx.Err() == nil {
			g.log.Debug("the guest's link ended", "error", err)
			g.cancel()
		}
	})
	return g, nil
}

// spawn starts work that Close waits for.
func (g *Gateway) spawn(work func()) { g.work.Go(panics.Guard(g.ctx, work)) }

// Close ends every flow and closes the frames. When it returns, each
// [Supervisor] has been told and nothing of the gateway runs.
func (g *Gateway) Close() error { return g.stop() }

func (g *Gateway) shutDown() error {
	g.closing.Lock()
	g.cancel()
	g.closing.Unlock()
	err := g.wire.frames.Close()
	g.work.Wait()
	g.stack.Destroy()
	return err
}

// beginWork registers work that Close must wait for. It reports false once Close has begun.
func (g *Gateway) beginWork() bool {
	g.closing.RLock()
	defer g.closing.RUnlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.work.Add(1)
	return true
}
