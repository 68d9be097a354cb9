package session

import (
	"time"

	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
)

// Verdict returns what the command's policy says of a call that does not pass the gateway.
func (s *Session) Verdict(call netpolicy.Call) netpolicy.Verdict {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	return s.policy.Decide(call)
}

// JudgeHostPort returns what would become of a call to a port of the host's
// loopback. The guest relays only the allowed ones, and refuses the rest by itself.
func (s *Session) JudgeHostPort(port uint16) Decision {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	r := s.judge(netpolicy.Call{Host: netpolicy.Localhost, Port: port, Inspected: true})
	return Decision{
		Protocol: "tcp", Host: netpolicy.Localhost, Port: port, Blocked: r.action != netpolicy.Connect,
		Reason: r.reason, Allow: r.allow.String(), Remove: r.remove.String(), ModeOff: r.modeOff, Quiet: r.quiet,
	}
}

// RecordBlocked logs a call that the guest has refused. own says that it is known to be this command's.
func (s *Session) RecordBlocked(d Decision, own bool) {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	row := calllog.Call{
		ID: calllog.NewID(), Time: time.Now(), Project: n.cfg.Project,
		Protocol: d.Protocol, Host: d.Host, Port: d.Port, Blocked: true, Rule: d.Reason, Count: 1,
	}
	if own {
		row.Command = s.command.Line
	}
	n.cfg.Record(row)
}
