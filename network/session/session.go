package session

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/gateway"
	"github.com/fend-dev/fend/secrets"
)

const (
	// drainTime is how long End lets connections deliver what a command sent last.
	drainTime = time.Second
	// maxCommands limits the commands in one sandbox, since each new flow is checked against
	// every command on its link.
	maxCommands = 512
)

// A Command is about to run in the sandbox.
type Command struct {
	// ID is what the guest reports as [Owner.CommandID].
	ID string
	// Line is the command line, as the log and questions show it.
	Line string
	// Install gives the command a link of its own.
	Install  bool
	Policy   netpolicy.Policy
	Upstream gateway.Upstream
	// Tokens are the command's secrets.
	Tokens []*secrets.Token
	RegistryAccess
	// Roots returns the host's CA roots. It is required wherever the gateway ends TLS.
	Roots func() *x509.CertPool
	// CanAsk says whether the command's client can put a question to the user.
	CanAsk bool
	// OnDecision, if set, is told of each of the command's calls until End returns. It must
	// neither block nor call a method of the [Network].
	OnDecision func(Decision)
}

// A Session is a running command's use of the network.
type Session struct {
	network *Network
	command Command
	link    guest.Link
	// flowLeft wakes End.
	flowLeft chan struct{}
	// life ends with the command. Its placeholders stop working then.
	life    context.Context
	endLife context.CancelFunc
	writes  writeConsent

	policy  netpolicy.Policy
	sources []source
	ended   bool
	// flows holds the flows that belong to the command, or may.
	flows     map[*flow]struct{}
	asked     map[string]*question // by host
	summary   Summary
	concealed concealedValues
	// resolved has the packages whose metadata the command has asked for.
	resolved map[string]bool
}

// Begin puts a command's policy in force. Call it before the command starts.
func (n *Network) Begin(c Command) (*Session, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return nil, ErrClosed
	}
	running := 0
	for _, onLink := range n.sessions {
		running += len(onLink)
	}
	if running >= maxCommands {
		return nil, hint.Wrap(fmt.Errorf("a sandbox can run %d commands at once", maxCommands), "wait for some to end, or start fewer at a time")
	}
	s := &Session{
		network:  n,
		command:  c,
		link:     guest.SharedLink,
		flowLeft: make(chan struct{}, 1),
		sources:  sourcesOf(c.Registries, c.Tokens),
		writes:   writeConsent{lock: make(chan struct{}, 1)},
		flows:    map[*flow]struct{}{},
		asked:    map[string]*question{},
	}
	s.policy = s.withSecrets(c.Policy)
	if c.Install {
		s.link = n.freeLink()
	}
	s.life, s.endLife = context.WithCancel(n.ctx)
	n.sessions[s.link] = append(n.sessions[s.link], s)
	return s, nil
}

// Link returns the link that the command must run on.
func (s *Session) Link() guest.Link { return s.link }

// SetPolicy applies p at once. It resets the connections that p does not allow,
// and withdraws the questions that p decides.
func (s *Session) SetPolicy(p netpolicy.Policy) {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.ended {
		return
	}
	s.policy = s.withSecrets(p)
	for host, q := range s.asked {
		if (q.open() || q.stored) && s.policy.Decide(q.call).Action != netpolicy.Ask {
			q.withdraw()
			delete(s.asked, host)
		}
	}
	for f := range s.flows {
		f.recheckPolicy()
	}
	n.broadcastChange()
}

// End closes the command's connections and questions, and returns what was
// blocked. Call it once the command's processes are gone. When it returns, each
// of the command's calls has been recorded. It may be called again.
func (s *Session) End() Summary {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	s.markEnded()

	deadline := time.After(drainTime)
	for overdue := false; s.closeFlows(overdue); {
		n.mu.Unlock()
		select {
		case <-s.flowLeft:
		case <-deadline:
			overdue = true
		}
		n.mu.Lock()
	}
	s.wake() // in case End is running twice
	s.command.OnDecision = nil
	return Summary{
		Blocked: slices.Clone(s.summary.Blocked), Omitted: s.summary.Omitted,
		Failed: slices.Clone(s.summary.Failed), Notes: slices.Clone(s.summary.Notes),
	}
}

func (s *Session) markEnded() {
	n := s.network
	s.ended = true
	s.endLife()
	n.sessions[s.link] = slices.DeleteFunc(n.sessions[s.link], func(other *Session) bool { return other == s })
	if len(n.sessions[s.link]) == 0 {
		delete(n.sessions, s.link)
	}
	for _, q := range s.asked {
		q.withdraw()
	}
	n.broadcastChange()
}

// closeFlows ends the command's flows, and reports whether End must wait for any. A flow
// that may belong to another running command stays open, and is waited for only until it has
// been judged.
func (s *Session) closeFlows(abort bool) (waiting bool) {
	for f := range s.flows {
		switch {
		case slices.ContainsFunc(f.sessions, func(s *Session) bool { return !s.ended }):
			waiting = waiting || !f.judged || slices.Contains(f.asking, s)
			continue
		case abort:
			f.gatewayFlow.Abort()
		default:
			f.gatewayFlow.Finish()
		}
		waiting = true
	}
	return waiting
}

func (s *Session) wake() {
	select {
	case s.flowLeft <- struct{}{}:
	default:
	}
}
