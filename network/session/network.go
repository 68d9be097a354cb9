// Package session applies the network policy to one sandbox. It runs the gateway, judges
// each call by the policy of the command that made it, asks the user where that policy says
// to, and logs what happened.
//
// A [Network] belongs to a sandbox, and a [Session] to one command. Start at [New] and
// [Network.Begin]. A link is one of the guest's virtual network interfaces: each install has
// its own, and other commands share one.
//   - flow.go, judge.go, owner.go, ask.go: whether a connection may go ahead, and
//     whose it is.
//   - intercept.go: connections whose TLS fend terminates, to add secrets.
//   - inspect.go: read-only rules, which are checked for each HTTP request.
//   - registry.go, sources.go, writes.go: requests to package registries.
//   - hostclient.go, hostdialer.go, redirects.go: downloads that the host makes for a
//     command.
//   - report.go, refusal.go, summary.go, conceal.go: the log and the command's
//     summary.
package session

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/gateway"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/network/registry"
)

// Config describes a sandbox's network. Every field but MTU, Tarballs and Panicked is required.
type Config struct {
	Project string
	// Frames is the guest's Ethernet. The network closes it.
	Frames io.ReadWriteCloser
	// MTU is that of the guest's device. Zero stands for [guest.MTU].
	MTU int
	// Owner asks the guest who holds a socket. It must return once ctx is done.
	Owner func(ctx context.Context, s Socket) (Owner, error)
	// Record logs a call. It must neither block nor call a method of the [Network].
	Record    func(calllog.Call)
	Questions *questions.Broker
	// Remember stores an allow rule or a deny rule for the project. It may call [Session.SetPolicy].
	// [Network.Close] waits for it, so the two must not need the same lock.
	Remember func(rule netpolicy.Rule, allow bool) error
	// Tarballs is shared by all sandboxes.
	Tarballs *registry.Cache
	// Panicked is called after a panic, and must stop the sandbox. If it is nil, a panic ends
	// the program.
	Panicked func(error)
	Logger   *slog.Logger
}

// A Socket is one of the guest's, with its addresses as the guest sees them.
type Socket = gateway.Socket

// A Network serves one sandbox. Its methods may be called from any goroutine.
type Network struct {
	cfg      Config
	gateway  *gateway.Gateway
	injector *inject.Injector
	// heldBodies counts the bytes of the requests that are kept to be checked, or sent again.
	heldBodies *semaphore.Weighted

	ctx          context.Context
	cancel       context.CancelFunc
	work         sync.WaitGroup
	ownerQueries chan struct{}

	// mu also guards the changing fields of every Session and flow.
	mu       sync.Mutex
	sessions map[guest.Link][]*Session // running, oldest first
	lastLink guest.Link
	// uninspectable says why a command's connection to a host could not be inspected.
	uninspectable map[uninspectableKey]facts.NotDownload
	// changed is closed and replaced when a policy changes or a question is settled.
	changed chan struct{}
}

// ErrClosed is returned by [Network.Begin] once the network is closed.
var ErrClosed = errors.New("the sandbox's network is closed")

// New starts a network. Until a command begins, it blocks every call.
func New(cfg Config) (*Network, error) {
	injector, err := inject.New()
	if err != nil {
		return nil, errors.Join(err, cfg.Frames.Close())
	}
	n := &Network{
		injector:      injector,
		heldBodies:    semaphore.NewWeighted(2 * maxReplayed),
		cfg:           cfg,
		ownerQueries:  make(chan struct{}, maxOwnerQueries),
		sessions:      map[guest.Link][]*Session{},
		uninspectable: map[uninspectableKey]facts.NotDownload{},
		lastLink:      guest.SharedLink,
		changed:       make(chan struct{}),
	}
	n.ctx, n.cancel = context.WithCancel(panics.WithHandler(context.Background(), cfg.Panicked))
	n.gateway, err = gateway.New(gateway.Config{Frames: cfg.Frames, MTU: cfg.MTU, Supervise: n.supervise, Panicked: cfg.Panicked, Logger: cfg.Logger})
	if err != nil {
		n.cancel()
		return nil, err
	}
	return n, nil
}

// Close ends all connections and questions, and records them. Sessions can
// still be ended afterwards.
func (n *Network) Close() error {
	n.cancel()
	err := n.gateway.Close()
	n.work.Wait()
	return err
}

// freeLink returns an unused link. Links are handed out in rotation, so that a late frame of
// one install is not attributed to the next.
func (n *Network) freeLink() guest.Link {
	for {
		if n.lastLink++; n.lastLink > guest.MaxLink {
			n.lastLink = guest.SharedLink + 1
		}
		if len(n.sessions[n.lastLink]) == 0 {
			return n.lastLink
		}
	}
}

func (n *Network) broadcastChange() {
	close(n.changed)
	n.changed = make(chan struct{})
}
