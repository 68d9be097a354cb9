package secrets

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/secrets/keyring"
)

func (f fixture) token(t *testing.T, c Command) *Token {
	t.Helper()
	c.Keyring, c.StateDir = f.ring, f.stateDir
	access, err := f.Open(t.Context(), c)
	check(t, err)
	if len(access.Tokens) != 1 {
		t.Fatalf("%d tokens", len(access.Tokens))
	}
	return access.Tokens[0]
}

// An answerer gives one answer to every question.
type answerer struct {
	answer questions.Answer
	err    error
	asked  atomic.Int32
}

func (u *answerer) ask(context.Context) (questions.Answer, error) {
	u.asked.Add(1)
	return u.answer, u.err
}

var listed = Command{Listed: []string{"TOKEN"}}

func TestAtHostNarrowsAStoredSecret(t *testing.T) {
	f := newFixture(t)
	f.set(t, "TOKEN", "value", "*.example.test")
	token := f.token(t, Command{Flags: []string{"TOKEN@a.example.test", "TOKEN@b.example.test:443"}})
	for host, want := range map[string]bool{"A.example.test.": true, "b.example.test": true, "c.example.test": false} {
		if got := token.BoundTo(netpolicy.Call{Host: host, Port: 443}); got != want {
			t.Errorf("BoundTo(%s) = %v", host, got)
		}
	}
	_, err := f.Open(t.Context(), Command{Keyring: f.ring, Flags: []string{"TOKEN@example.test"}, Env: environ.Env{"TOKEN": "mine"}})
	wantError(t, err, "is stored for *.example.test")
}

func TestManyRequestsShareOneQuestion(t *testing.T) {
	for _, c := range []struct {
		user      *answerer
		want      string
		questions int32
	}{
		{&answerer{answer: questions.Once}, "value", 1},
		{&answerer{answer: questions.Deny}, "", 1},
		{&answerer{err: questions.ErrUnanswered}, "", 1},
		{&answerer{err: questions.ErrNobody}, "", 8},
	} {
		f := newFixture(t)
		f.set(t, "TOKEN", "value", "api.example.test")
		token := f.token(t, listed)
		var requests sync.WaitGroup
		for range 8 {
			requests.Go(func() {
				if value, _, err := token.Use(t.Context(), c.user.ask); value.Reveal() != c.want || (err == nil) != (c.want != "") {
					t.Errorf("after %v, %v: got %q, %v", c.user.answer, c.user.err, value.Reveal(), err)
				}
			})
		}
		requests.Wait()
		if got := c.user.asked.Load(); got != c.questions {
			t.Errorf("after %v, %v: %d questions", c.user.answer, c.user.err, got)
		}
	}
}

func TestChangesReachARunningCommand(t *testing.T) {
	f := newFixture(t)
	f.set(t, "TOKEN", "old", "api.example.test")
	token, u := f.token(t, listed), &answerer{answer: questions.Always}
	expect := func(want string, asked int32) {
		t.Helper()
		if value, _, err := token.Use(t.Context(), u.ask); value.Reveal() != want || u.asked.Load() != asked {
			t.Fatalf("got %q, %v after %d questions", value.Reveal(), err, u.asked.Load())
		}
	}
	expect("old", 1)
	f.set(t, "TOKEN", "new", "api.example.test")
	expect("new", 1)
	_, err := f.Revoke(f.stateDir, "TOKEN")
	check(t, err)
	expect("new", 2)
	check(t, f.Remove(t.Context(), f.ring, "TOKEN"))
	expect("", 2)
}

func TestAlwaysIsOnceOutsideAProject(t *testing.T) {
	f := newFixture(t)
	f.stateDir = ""
	f.set(t, "TOKEN", "value", "api.example.test")
	u := &answerer{answer: questions.Always}
	for range 2 {
		if _, why, err := f.token(t, listed).Use(t.Context(), u.ask); why != "once" {
			t.Fatalf("got %q, %v", why, err)
		}
	}
}

func TestAListedSecretLeavesTheKeyringAloneUntilItIsUsed(t *testing.T) {
	f := newFixture(t)
	f.set(t, "TOKEN", "value", "api.example.test")
	f.ring.Err = keyring.ErrLocked
	if value, _, err := f.token(t, listed).Use(t.Context(), (&answerer{answer: questions.Once}).ask); !value.IsZero() || err == nil {
		t.Errorf("got a value, or no error: %v", err)
	}
}
