package panics

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fend-dev/fend/internal/hint"
)

func scope(t *testing.T) context.Context {
	ctx, end := context.WithCancelCause(t.Context())
	t.Cleanup(func() { end(nil) })
	return WithHandler(ctx, end)
}

func TestAPanicEndsItsOwnScopeAndThoseThatFollowIt(t *testing.T) {
	sandbox, command, other := scope(t), scope(t), scope(t)
	defer Follow(command, sandbox)()
	go Guard(sandbox, func() { panic("from the guest: \x1b[2J") })()
	<-command.Done()
	err := context.Cause(command)
	if !errors.Is(err, ErrBug) || !strings.Contains(err.Error(), "from the guest") || strings.Contains(err.Error(), "\x1b") || hint.Of(err) != Remedy {
		t.Errorf("the cause is %q", err)
	}
	if other.Err() != nil {
		t.Error("another scope ended")
	}
}

func TestWithoutAHandlerAPanicGoesOn(t *testing.T) {
	if err := Catch(func() error { Guard(t.Context(), func() { panic("bug") })(); return nil }); !errors.Is(err, ErrBug) {
		t.Errorf("got %v", err)
	}
}

func TestWaitLeavesStuckWorkOnlyAfterAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		ctx := scope(t)
		go Guard(ctx, func() { panic("bug") })()
		if err := Wait(ctx, func() error { <-stuck; return nil }); !errors.Is(err, ErrBug) {
			t.Errorf("after a panic: %v", err)
		}

		ctx, cancel := context.WithCancel(scope(t))
		cancel()
		slow, cancel := context.WithTimeout(t.Context(), 10*cleanupTime)
		defer cancel()
		if err := Wait(ctx, func() error { <-slow.Done(); return slow.Err() }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after a plain cancellation: %v", err)
		}
	})
}
