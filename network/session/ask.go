package session

import (
	"context"
	"errors"

	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
)

// A question is one command's question about one host, and then its answer.
type question struct {
	call     netpolicy.Call
	withdraw context.CancelFunc

	// reason is empty while the question is open.
	reason  string
	allowed bool
	// denied is set if the user said no. It is false if nobody answered.
	denied bool
	// stored marks an answer that was saved as a rule. The answer is forgotten once the rule
	// is in force, so that removing the rule takes effect.
	stored bool
}

func (q *question) open() bool { return q.reason == "" }

var reasonUnanswered = askReason(questions.ErrUnanswered.Error())

func askReason(outcome string) string { return "ask: " + outcome }

// ask returns the command's question about the host of call, and puts it to the
// user if there is none. The caller holds the lock.
func (s *Session) ask(call netpolicy.Call, owner Owner, tried attempt) *question {
	host := call.Target()
	if q, ok := s.asked[host]; ok {
		return q
	}
	n := s.network
	ctx, withdraw := context.WithCancel(n.ctx)
	q := &question{call: call, withdraw: withdraw}
	s.asked[host] = q
	rule, _ := s.policy.Suggest(call)

	n.work.Go(func() {
		defer panics.Recover(n.ctx)
		defer withdraw()
		answer, err := n.cfg.Questions.Ask(ctx, questions.Question{
			Kind: questions.KindNetwork, Project: n.cfg.Project,
			CommandID: s.command.ID, Command: s.command.Line,
			Process: owner.Process, Package: owner.Package, SecretFiles: owner.SecretFiles,
			Host: host, Port: call.Port, Request: tried.request, Why: tried.why,
		}, s.command.CanAsk)
		if answer == questions.Never && tried.why != 0 {
			answer = questions.Deny // a deny rule would also end the downloads that other packages make there
		}
		if answer == questions.Always || answer == questions.Never {
			// The question was about the host, whichever port came first.
			if err := n.cfg.Remember(rule.AnyPort(), answer.Allows()); err != nil {
				n.cfg.Logger.Error("an answer could not be stored, and holds for one command only",
					"project", n.cfg.Project, "host", host, "error", err)
				answer = answer.ForOneCommand()
			}
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		s.recordAnswer(q, answer, err)
	})
	return q
}

func (s *Session) recordAnswer(q *question, answer questions.Answer, err error) {
	host := q.call.Target()
	if s.asked[host] != q {
		return // a new policy has decided
	}
	switch {
	case err == nil:
		q.allowed, q.denied, q.reason = answer.Allows(), !answer.Allows(), askReason(answer.String())
		q.stored = answer != answer.ForOneCommand()
	case errors.Is(err, questions.ErrNobody), errors.Is(err, questions.ErrTooMany):
		// The user never saw the question, so a later call may ask again.
		q.reason = askReason(err.Error())
		delete(s.asked, host)
	default:
		q.reason = reasonUnanswered
	}
	s.network.broadcastChange()
}
