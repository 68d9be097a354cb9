package session

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// hostHeaderTimeout bounds the wait for each answer.
const hostHeaderTimeout = time.Minute

// A BlockedError means that the command's policy blocked a download that the host made for it.
type BlockedError struct{ Decision }

func (e *BlockedError) Error() string { return fmt.Sprintf("%s is blocked (%s)", e.Host, e.Reason) }

// HostClient returns a client for what the host downloads on the command's behalf. Each
// connection is judged, logged and served as the command's are, with its tokens and the
// tarball cache, but the caller does the audit. It also works after [Session.End].
// Call done to close its connections.
func (s *Session) HostClient() (client *http.Client, done func()) {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	// This copy of the session is on no link, so no guest traffic can be attributed to it.
	own := &Session{network: n, command: s.command, policy: s.policy, sources: s.sources, concealed: s.concealed, asked: map[string]*question{}}
	own.command.RegistryAccess = RegistryAccess{}
	own.life, own.endLife = context.WithCancel(n.ctx)
	for host, q := range s.asked {
		if !q.open() {
			own.asked[host] = q
		}
	}

	calls := &hostDialer{network: n, sessions: []*Session{own}, life: own.life}
	transport := calls.transport()
	return &http.Client{Transport: transport}, func() {
		n.mu.Lock()
		own.ended = true
		own.endLife()
		for _, q := range own.asked {
			q.withdraw()
		}
		n.mu.Unlock()
		transport.CloseIdleConnections()
		calls.running.Wait()
	}
}
