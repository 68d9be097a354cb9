package helper

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/session"
)

// The API's words for a verdict.
const (
	verdictAllowed = "allowed"
	verdictBlocked = "blocked"
	verdictAsk     = "ask"
)

func verdictWord(blocked bool) string {
	if blocked {
		return verdictBlocked
	}
	return verdictAllowed
}

// A decisionFeed shows a command's calls to its client as they are decided. It
// drops those that a slow client has no room for: the log has them all.
type decisionFeed struct {
	cmd   *command
	queue chan session.Decision
	done  chan struct{}
}

func newDecisionFeed(cmd *command) *decisionFeed {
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

// reportNetwork tells what was blocked, and to a command that failed, what could not be reached.
func (c *command) reportNetwork(summary session.Summary, cfg *config.Config, exit *api.Exit) {
	blocked := &api.Blocked{More: int64(summary.Omitted)}
	for _, line := range summary.Blocked {
		decision := c.describe(line.Decision, line.Count)
		decision.Verdict.Remedy = cmp.Or(removal(cfg, line.Remove), decision.GetVerdict().GetRemedy())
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

func (c *command) describe(d session.Decision, count int) *api.Decision {
	verdict := &api.Verdict{Verdict: verdictWord(d.Blocked), Rule: d.Reason, Remedy: d.Remedy}
	if d.Blocked {
		verdict.Remedy = remedy(d.Allow, d.Remove, d.Reason, c.liftOff)
	}
	return &api.Decision{
		Protocol: d.Protocol, Host: d.Host, Port: uint32(d.Port), Process: d.Process, Package: d.Package,
		Verdict: verdict, Count: int64(count), Failure: d.Failure, Request: d.Request, Why: d.Why, SecretFiles: d.SecretFiles,
	}
}

// remedy returns the command that lets a blocked call through, if one does.
func remedy(allow, remove, reason string, liftOff string) string {
	off := netpolicy.Reason{Kind: netpolicy.ByMode, Mode: netpolicy.ModeOff}.String()
	switch {
	case remove != "":
		return "fend net remove " + shellWord(remove)
	case allow != "":
		return "fend net allow " + shellWord(allow)
	case reason == off:
		return liftOff
	}
	return ""
}

// offRemedy returns what undoes mode off, depending on what set it.
func offRemedy(cfg *config.Config, flags config.Flags, install bool) string {
	switch {
	case flags.Mode == netpolicy.ModeOff:
		return "leave out --network off"
	case install && cfg.Network.Mode != netpolicy.ModeOff:
		return "put --network ask before the command, or change network.install"
	}
	return "fend net mode ask"
}

// removal says how to be rid of a deny rule that a file holds. It is empty for any other rule.
func removal(cfg *config.Config, rule string) string {
	for _, denied := range cfg.Network.Deny {
		if denied.Layer != config.LayerSettings && denied.String() == rule {
			return fmt.Sprintf("delete the deny rule %s from %s", rule, denied.Layer)
		}
	}
	return ""
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
