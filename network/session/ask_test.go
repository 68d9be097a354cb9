package session

import (
	"errors"
	"testing"

	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
)

// start makes calls in the background, and returns once all of them wait for the user.
func (r *rig) start(s *Session, addresses ...string) <-chan error {
	results := make(chan error, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := r.call(s.Link(), "tcp", address)
			if conn != nil {
				conn.Close()
			}
			results <- err
		}()
	}
	r.eventually("the calls wait", func() bool {
		r.network.mu.Lock()
		defer r.network.mu.Unlock()
		waiting := 0
		for f := range s.flows {
			if f.asking != nil {
				waiting++
			}
		}
		return waiting == len(addresses)
	})
	return results
}

func (r *rig) next(sub *questions.Subscription) questions.Event {
	event, err := sub.Next(r.Context())
	if err != nil {
		r.Fatal(err)
	}
	return event
}

func (r *rig) answer(sub *questions.Subscription, answer questions.Answer) questions.Question {
	q := r.next(sub).Question
	if err := r.broker.Answer(q.ID, answer); err != nil {
		r.Fatal(err)
	}
	if event := r.next(sub); !event.Settled {
		r.Fatalf("a second question: %+v", event)
	}
	return q
}

func TestOneAnswerHoldsForTheHostAndTheCommand(t *testing.T) {
	for answer, connects := range map[questions.Answer]bool{questions.Once: true, questions.Deny: false} {
		r := newRig(t)
		sub := r.broker.Subscribe("a")
		s := r.begin(Command{ID: "a", Install: true, CanAsk: true}, "ask")
		results := r.start(s, api, api, "API.example.test.:80")
		if asked := r.world.Asked(); len(asked) != 0 {
			t.Errorf("before the answer, the host was asked %q", asked)
		}
		q := r.answer(sub, answer)
		if q.Kind != questions.KindNetwork || q.Host != "api.example.test" || q.Command != "run a" || q.Package != "left-pad@1.3.0" || q.Project != "/shop" {
			t.Errorf("question %+v", q)
		}
		for range cap(results) {
			if err := <-results; (err == nil) != connects {
				t.Errorf("%v: %v", answer, err)
			}
		}
		r.want(connects, s.Link(), "udp", api)
		s.End()
		for _, row := range r.log() {
			if row.Rule != "ask: "+answer.String() {
				t.Errorf("%v: row %+v", answer, row)
			}
		}
		r.want(false, r.begin(Command{ID: "b"}, "ask").Link(), "tcp", api)
	}
}

func TestAlwaysStoresARuleThatCanBeTakenBack(t *testing.T) {
	r := newRig(t)
	sub := r.broker.SubscribeAll()
	s := r.begin(Command{ID: "a"}, "ask")
	r.remember = func(rule netpolicy.Rule, _ bool) error {
		s.SetPolicy(r.policy("ask " + rule.String()))
		return nil
	}
	results := r.start(s, api)
	r.answer(sub, questions.Always)
	if err := <-results; err != nil {
		t.Fatal(err)
	}
	r.wantLog(api + " +allow api.example.test")

	sub.Close()
	s.SetPolicy(r.policy("ask"))
	r.want(false, s.Link(), "tcp", api)
}

func TestAlwaysThatCannotBeStoredCountsAsOnce(t *testing.T) {
	r := newRig(t)
	r.remember = func(netpolicy.Rule, bool) error { return errors.New("disk full") }
	sub := r.broker.SubscribeAll()
	results := r.start(r.begin(Command{ID: "a"}, "ask"), api)
	r.answer(sub, questions.Always)
	if err := <-results; err != nil {
		t.Fatal(err)
	}
	r.wantLog(api + " +ask: once")
}

func TestAnswerOpensNoPrivateAddress(t *testing.T) {
	r := newRig(t)
	r.world.Name("api.example.test", "10.0.0.5")
	sub := r.broker.SubscribeAll()
	results := r.start(r.begin(Command{ID: "a"}, "ask"), api)
	r.answer(sub, questions.Once)
	if <-results == nil {
		t.Error("connected")
	}
	r.wantLog(api + " -private address")
}

func TestNewPolicySettlesTheQuestionsItDecides(t *testing.T) {
	for policy, connects := range map[string]bool{"log": true, "ask *.example.test": true, "deny": false, "ask -api.example.test": false} {
		r := newRig(t)
		sub := r.broker.SubscribeAll()
		s := r.begin(Command{ID: "a"}, "ask")
		results := r.start(s, api)
		r.next(sub)
		s.SetPolicy(r.policy(policy))
		if err := <-results; (err == nil) != connects || !r.next(sub).Settled {
			t.Errorf("%s: %v", policy, err)
		}
	}
}

func TestEndOfTheCommandIsANo(t *testing.T) {
	r := newRig(t)
	sub := r.broker.SubscribeAll()
	r.begin(Command{ID: "neighbour"}, "log")
	s := r.begin(Command{ID: "a"}, "ask")
	results := r.start(s, api)
	r.next(sub)
	if blocked := s.End().Blocked; len(blocked) != 1 || blocked[0].Allow != api {
		t.Errorf("summary %+v", blocked)
	}
	r.wantLog(api + " -ask: no answer")
	if <-results == nil || !r.next(sub).Settled {
		t.Error("the call or the question outlived the command")
	}
}

func TestQuestionThatNobodySawIsPutAgain(t *testing.T) {
	r := newRig(t)
	s := r.begin(Command{ID: "a"}, "ask")
	r.want(false, s.Link(), "tcp", api)
	sub := r.broker.SubscribeAll()
	results := r.start(s, api)
	r.answer(sub, questions.Once)
	if err := <-results; err != nil {
		t.Error(err)
	}
}

func TestCloseWithdrawsQuestions(t *testing.T) {
	r := newRig(t)
	sub := r.broker.SubscribeAll()
	r.start(r.begin(Command{ID: "a"}, "ask"), api)
	r.next(sub)
	r.network.Close()
	if !r.next(sub).Settled {
		t.Error("the question is still open")
	}
	r.wantLog(api + " -ask: no answer")
}
