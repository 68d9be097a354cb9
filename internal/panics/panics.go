// Package panics keeps a bug in the helper from ending every project's sandbox.
// Each call and each sandbox has a context with a handler that ends it, and each
// goroutine that works for one defers [Recover] with that context.
package panics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// ErrBug is in the chain of every error that stands for a panic.
var ErrBug = errors.New("fend met a bug of its own")

// Remedy is the hint for [ErrBug].
const Remedy = "other projects are not affected, and you can try again; please report this, with the end of helper.log in FEND_HOME"

type handlerKey struct{}

// WithHandler returns a context whose goroutines give their panics to handle, which must not block.
func WithHandler(ctx context.Context, handle func(error)) context.Context {
	return context.WithValue(ctx, handlerKey{}, handle)
}

// Recover must be deferred. It logs a panic, and gives it to ctx's handler. Without one, the program ends.
func Recover(ctx context.Context) {
	if value := recover(); value != nil {
		Report(ctx, describe(value))
	}
}

// Report gives an error that stands for a panic to ctx's handler.
func Report(ctx context.Context, err error) {
	handle, _ := ctx.Value(handlerKey{}).(func(error))
	if handle == nil {
		panic(err)
	}
	handle(err)
}

// Follow passes on to ctx's handler a panic that ends other, until stop is called.
func Follow(ctx, other context.Context) (stop func() bool) {
	return context.AfterFunc(other, func() {
		if cause := context.Cause(other); errors.Is(cause, ErrBug) {
			Report(ctx, cause)
		}
	})
}

// AsError must be deferred. It logs a panic, and makes it the function's error. Use it in a goroutine
// whose result is waited for, so that a panic is not taken for a success.
func AsError(err *error) {
	if value := recover(); value != nil {
		*err = describe(value)
	}
}

// Catch calls f under [AsError].
func Catch(f func() error) (err error) {
	defer AsError(&err)
	return f()
}

// Guard returns f under [Recover].
func Guard(ctx context.Context, f func()) func() {
	return func() {
		defer Recover(ctx)
		f()
	}
}

// describe runs while the panic's frames are still on the stack.
func describe(value any) error {
	if value == http.ErrAbortHandler { //nolint:errorlint // net/http compares it in this way
		panic(value) // this is how a handler drops its connection
	}
	text := safetext.Line(fmt.Sprint(value), 200)
	slog.Error("panic", "value", text, "stack", string(debug.Stack()))
	return hint.Wrap(fmt.Errorf("%w (%s)", ErrBug, text), Remedy)
}

// cleanupTime is how long work may take to end after a panic.
const cleanupTime = 5 * time.Second

// Wait calls f and returns its error. If a panic has ended ctx, it returns that
// instead, and leaves f behind if f does not return soon: a goroutine that
// panicked may have left a lock held, or a channel open.
func Wait(ctx context.Context, f func() error) (err error) {
	result := make(chan error, 1)
	go func() { result <- Catch(f) }()
	select {
	case err = <-result:
	case <-ctx.Done():
		var giveUp <-chan time.Time
		if errors.Is(context.Cause(ctx), ErrBug) {
			giveUp = time.After(cleanupTime)
		}
		select {
		case err = <-result:
		case <-giveUp:
		}
	}
	if cause := context.Cause(ctx); errors.Is(cause, ErrBug) {
		return cause
	}
	return err
}
