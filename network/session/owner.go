package session

import (
	"context"
	"time"

	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	// ownerTimeout is long enough for a busy guest. Without an owner, a call gets the
	// strictest policy of the commands on its link.
	ownerTimeout = 5 * time.Second
	// ownerLabelWait is how long an allowed call waits for its owner's name, which
	// the guest can only find while the socket is open.
	ownerLabelWait  = time.Second
	maxOwnerQueries = 64
	maxLabel        = 256
	maxSecretFiles  = 3
)

// An Owner is what the guest reports about the process that holds a socket. Nothing in it is
// trusted: CommandID can only choose among the commands on the socket's link, and the rest
// is only shown to the user.
type Owner struct {
	CommandID, Process, Package string
	// SecretFiles are those of the project that the command has read.
	SecretFiles []string
}

// findOwner starts the search for the flow's owner, unless it has started. The
// caller holds the lock.
func (f *flow) findOwner(ctx context.Context) {
	if f.ownerLookupDone != nil || ctx.Err() != nil {
		return
	}
	n := f.network
	ctx, stop := context.WithTimeout(n.ctx, ownerTimeout)
	f.ownerLookupDone, f.cancelOwnerLookup = ctx.Done(), stop
	n.work.Go(func() {
		defer panics.Recover(n.ctx)
		defer stop()
		select {
		case n.ownerQueries <- struct{}{}:
			defer func() { <-n.ownerQueries }()
		case <-ctx.Done():
			return
		}
		owner, err := n.cfg.Owner(ctx, f.gatewayFlow.Socket)
		if err != nil {
			n.cfg.Logger.Debug("a socket's owner is unknown", "project", n.cfg.Project, "error", safetext.Line(err.Error(), maxLabel))
			return
		}
		// Bound the text, since each of thousands of flows keeps its owner.
		for _, field := range []*string{&owner.CommandID, &owner.Process, &owner.Package} {
			*field = safetext.Line(*field, maxLabel)
		}
		files := owner.SecretFiles
		owner.SecretFiles = nil
		for _, file := range files[:min(len(files), maxSecretFiles)] {
			owner.SecretFiles = append(owner.SecretFiles, safetext.Line(file, maxLabel))
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		f.owner = owner
	})
}

// awaitOwner gives up the lock until the search is over or ctx is done.
func (f *flow) awaitOwner(ctx context.Context) {
	if f.findOwner(ctx); f.ownerLookupDone == nil {
		return
	}
	select {
	case <-f.ownerLookupDone:
		return
	default:
	}
	f.network.mu.Unlock()
	defer f.network.mu.Lock()
	select {
	case <-f.ownerLookupDone:
	case <-ctx.Done():
	}
}

// narrowToOwner assigns the flow to the command that the guest named as its owner, if that
// command is a candidate.
func (f *flow) narrowToOwner() {
	for _, owner := range f.sessions {
		if owner.command.ID != f.owner.CommandID || owner.command.ID == "" {
			continue
		}
		for _, s := range f.sessions {
			if s != owner {
				delete(s.flows, f)
			}
		}
		f.sessions = []*Session{owner}
		return
	}
}
