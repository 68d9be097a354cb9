package session

import (
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
)

// A Decision is what became of one call. Its text is fit to show.
type Decision struct {
	// Protocol is tcp, udp or dns.
	Protocol string
	// Host is a name, or the address of a call that had none.
	Host string
	// Address is what was dialled or refused, if it is known.
	Address string
	// Port is zero for a DNS question.
	Port             uint16
	Process, Package string

	Blocked bool
	// Reason is the log's rule field.
	Reason string
	// Allow is the narrowest rule that would allow a blocked call, and Remove the
	// deny rule that blocked it. Both are empty where no rule can help.
	Allow, Remove string
	// ModeOff says that mode off blocked the call.
	ModeOff bool
	// Quiet marks a block that the user needs no notice of.
	Quiet bool
	// Request and Why are set for a call to a read-only host that was more than a download. Request is its
	// method and path, and Why says why it did not count as one.
	Request, Why string
	// SecretFiles are those that the command had read.
	SecretFiles []string
	// Failure says why an allowed call did not get through, and Remedy what may help.
	Failure, Remedy string
}

func (f *flow) reportBlocked(r ruling) {
	d := f.decision(r)
	f.refused = &d
	f.network.cfg.Record(f.row(calllog.NewID(), time.Now(), d, r.by))
	// If neither a policy nor the owner identifies one command, tell all that may own the flow.
	for _, s := range f.sessions {
		if r.by == nil || r.by == s {
			if !d.Quiet {
				s.summary.add(d)
			}
			s.notifyDecision(d)
		}
	}
}

func (f *flow) reportAllowed(r ruling, id uint64) {
	d := f.decision(r)
	if f.logsAllowed() {
		f.network.cfg.Record(f.row(id, f.began, d, f.soleSession()))
	} else if id == f.rowID {
		f.rowID = 0
	}
	f.noteOutcome(d)
	f.soleSession().notifyDecision(d)
}

// reportEnd completes the destination's row, or writes it for a call that did not get through.
func (f *flow) reportEnd(failure error) {
	d := f.decision(*f.destination)
	if !f.opened {
		if failure != nil {
			d.Failure, d.Remedy = describeFailure(failure), safetext.Line(hint.Of(failure), maxLabel)
			if !seenByProgram(failure) {
				f.noteOutcome(d)
			}
		}
		f.soleSession().notifyDecision(d)
	}
	if f.rowID == 0 {
		if !f.logsAllowed() {
			return
		}
		f.rowID = calllog.NewID()
	}
	row := f.row(f.rowID, f.began, d, f.soleSession())
	row.BytesSent, row.BytesReceived = f.bytes()
	row.Duration = time.Since(f.began)
	f.network.cfg.Record(row)
}

func (f *flow) noteOutcome(d Decision) {
	if s := f.soleSession(); s != nil {
		s.summary.noteOutcome(d)
	}
}

func describeFailure(err error) string {
	if lookup, ok := err.(*net.DNSError); ok && lookup.IsNotFound { //nolint:errorlint // wrapped, it is about a proxy's name
		return "the name does not exist"
	}
	return safetext.Line(err.Error(), maxLabel)
}

// seenByProgram reports whether err is a plain "connection refused". The program sees every
// failure as that, so only other errors need explaining.
func seenByProgram(err error) bool {
	dial, ok := err.(*net.OpError) //nolint:errorlint // wrapped, it is about a proxy
	return ok && errors.Is(dial, syscall.ECONNREFUSED)
}

func (f *flow) decision(r ruling) Decision {
	d := Decision{
		Protocol: f.gatewayFlow.Protocol, Host: r.call.Target(), Port: r.call.Port,
		Process: f.owner.Process, Package: f.owner.Package,
		Blocked: r.action != netpolicy.Connect, Reason: r.reason,
		Allow: r.allow.String(), Remove: r.remove.String(), ModeOff: r.modeOff, Quiet: r.quiet,
		Request: r.attempt.request, Why: r.attempt.why.String(), SecretFiles: f.owner.SecretFiles,
	}
	if f.gatewayFlow.DNS {
		d.Protocol = "dns"
	}
	if r.call.Addr.IsValid() {
		d.Address = r.call.Addr.String()
	}
	return d
}

func (f *flow) row(id uint64, at time.Time, d Decision, s *Session) calllog.Call {
	row := calllog.Call{
		ID: id, Time: at, Project: f.network.cfg.Project, Process: d.Process, Package: d.Package,
		Protocol: d.Protocol, Host: d.Host, Address: d.Address, Port: d.Port,
		Blocked: d.Blocked, Rule: d.Reason, Count: 1,
	}
	if s != nil {
		row.Command = s.command.Line
	}
	for _, candidate := range f.candidates {
		candidate.concealed.mask(&row)
	}
	return row
}

// soleSession returns the command that owns f, or nil if it could be one of several.
func (f *flow) soleSession() *Session {
	if len(f.sessions) != 1 {
		return nil
	}
	return f.sessions[0]
}

func (f *flow) logsAllowed() bool {
	return slices.ContainsFunc(f.sessions, func(s *Session) bool { return s.policy.Mode != netpolicy.ModeAllow })
}

func (s *Session) notifyDecision(d Decision) {
	if s != nil && s.command.OnDecision != nil {
		s.command.OnDecision(d)
	}
}
