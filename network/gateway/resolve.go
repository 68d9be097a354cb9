package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"
)

const (
	lookupTimeout = 20 * time.Second
	maxAddresses  = 64

	// Behind a proxy the host's resolver may never answer. A call waits proxiedLookupWait for
	// it. After a timeout, calls to that name skip the lookup for proxiedLookupPause.
	proxiedLookupWait  = time.Second
	proxiedLookupPause = time.Minute
)

// A resolution lets the calls to one name share the lookup that is under way.
// Results are not kept: each call sees what the host sees at that moment.
type resolution struct {
	mu            sync.Mutex
	current       *lookup
	skipWaitUntil time.Time
}

type lookup struct {
	done  chan struct{}
	addrs []netip.Addr
	err   error
}

func (g *Gateway) resolve(ctx context.Context, up Upstream, n *name) ([]netip.Addr, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &n.resolution
	r.mu.Lock()
	l := r.current
	if l == nil {
		l = &lookup{done: make(chan struct{})}
		r.current = l
		g.spawn(func() {
			l.addrs, l.err = g.lookUpAddresses(up, n.text)
			r.mu.Lock()
			r.current = nil
			if l.err == nil {
				r.skipWaitUntil = time.Time{}
			}
			r.mu.Unlock()
			close(l.done)
		})
	}
	r.mu.Unlock()

	select {
	case <-l.done:
		return l.addrs, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// resolveIfQuick returns the addresses of n, or none if the host does not know them soon.
func (g *Gateway) resolveIfQuick(ctx context.Context, up Upstream, n *name) []netip.Addr {
	r := &n.resolution
	r.mu.Lock()
	silent := time.Now().Before(r.skipWaitUntil)
	r.mu.Unlock()
	if silent {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, proxiedLookupWait)
	defer cancel()
	addrs, err := g.resolve(ctx, up, n)
	if errors.Is(err, context.DeadlineExceeded) {
		r.mu.Lock()
		r.skipWaitUntil = time.Now().Add(proxiedLookupPause)
		r.mu.Unlock()
	}
	return addrs
}

func (g *Gateway) lookUpAddresses(up Upstream, host string) (addrs []netip.Addr, err error) {
	err = g.withResolver(g.ctx, func(ctx context.Context) error {
		found, err := up.LookupNetIP(ctx, "ip", host)
		for _, a := range found[:min(len(found), maxAddresses)] {
			addrs = append(addrs, a.Unmap())
		}
		return err
	})
	if err == nil && len(addrs) == 0 {
		err = fmt.Errorf("lookup %s: no address", host)
	}
	return addrs, err
}

// withResolver runs one query of the host's resolver, within the gateway's bounds.
func (g *Gateway) withResolver(ctx context.Context, query func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	select {
	case g.lookups <- struct{}{}:
		defer g.lookups.release()
		return query(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}
