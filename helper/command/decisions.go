package command

import (
	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/network/session"
)

// A decisionFeed shows a command's calls to its client as they are decided. It
// drops those that a slow client has no room for: the log has them all.
type decisionFeed struct {
	cmd   *running
	queue chan session.Decision
	done  chan struct{}
}

func newDecisionFeed(cmd *running) *decisionFeed {
	if !cmd.start.GetReportBlocked() && !cmd.start.GetReportAllowed() {
		return nil
	}
	f := &decisionFeed{cmd: cmd, queue: make(chan session.Decision, 1024), done: make(chan struct{})}
	go func() {
		defer close(f.done)
		defer panics.Recover(cmd.client.Context())
		for decision := range f.queue {
			cmd.client.send(&api.RunResponse{Response: &api.RunResponse_Decision{Decision: cmd.describe(decision, 1)}})
		}
	}()
	return f
}

func (f *decisionFeed) add(decision session.Decision) {
	if f == nil || (decision.Blocked && !f.cmd.start.GetReportBlocked()) || (!decision.Blocked && !f.cmd.start.GetReportAllowed()) {
		return
	}
	select {
	case f.queue <- decision:
	default:
	}
}

func (f *decisionFeed) close() {
	if f != nil {
		close(f.queue)
		<-f.done
	}
}

// reportNetwork tells the user what was blocked. If the command failed, it also lists the hosts that
// could not be reached.
func (c *running) reportNetwork(summary session.Summary, cfg *config.Config, exit *api.Exit) {
	blocked := &api.Blocked{More: int64(summary.Omitted)}
	for _, line := range summary.Blocked {
		decision := c.describe(line.Decision, line.Count)
		unblock := policy.Unblock(line.Decision, c.offSource)
		unblock.File = policy.DenyFile(cfg, unblock.Remove)
		if tool := c.outermost().addsTool; tool != "" {
			unblock.Tool = install.Quote(tool)
		}
		decision.Verdict.Remedy = unblock.Remedy()
		blocked.Decisions = append(blocked.Decisions, decision)
	}
	if c.start.GetReportBlocked() || (exit.GetStatus() != 0 && exit.GetSignal() == "") {
		for _, failed := range summary.Failed {
			blocked.Failed = append(blocked.Failed, c.describe(failed, 1))
		}
	}
	if len(blocked.GetDecisions())+len(blocked.GetFailed()) > 0 {
		c.client.send(&api.RunResponse{Response: &api.RunResponse_Blocked{Blocked: blocked}})
	}
}

func (c *running) describe(d session.Decision, count int) *api.Decision {
	verdict := &api.Verdict{Verdict: policy.VerdictWord(d.Blocked), Rule: d.Reason, Remedy: d.Remedy}
	if d.Blocked {
		verdict.Remedy = policy.Unblock(d, c.offSource).Remedy()
	}
	return &api.Decision{
		Protocol: d.Protocol, Host: d.Host, Port: uint32(d.Port), Process: d.Process, Package: d.Package,
		Verdict: verdict, Count: int64(count), Failure: d.Failure, Request: d.Request, Why: d.Why, SecretFiles: d.SecretFiles,
	}
}
