// Package link keeps the menu-bar app up to date with the helper, and reconnects when a new helper
// starts. It never starts a helper and never makes one exit, so it cannot work against `fend daemon
// stop` or an upgrade. Start with [To] and [Link.Follow].
package link

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/reach"
)

// redialDelay keeps a helper that fails at once from being dialled in a tight loop.
const redialDelay = 100 * time.Millisecond

// A Link is the app's view of the helper.
type Link struct {
	paths   api.Paths
	updates chan menu.Helper

	mu    sync.Mutex
	state menu.Helper
}

// To returns a link that follows nothing until [Link.Follow].
func To(paths api.Paths) *Link { return &Link{paths: paths, updates: make(chan menu.Helper, 1)} }

// Updates has the state after each change. A slow reader gets only the latest.
func (l *Link) Updates() <-chan menu.Helper { return l.updates }

// Caller describes the app in a call about the project at root, or about no project if root is empty.
// It leaves out the version: after an upgrade, an old app's version would make the new helper exit.
func Caller(root string) *api.Caller {
	caller := &api.Caller{Dir: root, Here: true}
	if root == "" {
		caller = &api.Caller{Dir: "/"}
	}
	for _, pair := range os.Environ() {
		caller.Environ = append(caller.Environ, []byte(pair))
	}
	return caller
}

// Explain turns the error of a call into a failure that the menu can show.
func Explain(what string, err error) *menu.Failure {
	err = reach.Explain(err)
	return &menu.Failure{What: what, Cause: err.Error(), Remedy: hint.Of(err)}
}

// Follow returns when ctx ends. While it is connected, commands without a
// terminal can ask questions.
func (l *Link) Follow(ctx context.Context) {
	for ctx.Err() == nil {
		// Watch before dialling, or a helper that starts in between would go unnoticed.
		watcher := watchForHelper(l.paths)
		err := l.connect(ctx, watcher.close)
		lost := menu.Helper{Connection: menu.NotRunning}
		if !isNotRunning(err) {
			lost.Trouble = Explain("Cannot Reach the Helper", err)
		}
		l.change(func(h *menu.Helper) { *h = lost })
		watcher.wait(ctx)
		watcher.close()
		select {
		case <-ctx.Done():
		case <-time.After(redialDelay):
		}
	}
}

func isNotRunning(err error) bool {
	code := status.Code(err)
	return errors.Is(err, api.ErrNotRunning) || errors.Is(err, io.EOF) ||
		code == codes.Unavailable || code == codes.Canceled || api.FailureOf(err).GetRetiring()
}

func (l *Link) change(edit func(*menu.Helper)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.state)
	select {
	case <-l.updates:
	default:
	}
	l.updates <- l.state
}

// connect follows one helper to its end, and calls connected once it has answered.
func (l *Link) connect(ctx context.Context, connected func()) error {
	helper, err := api.Dial(ctx, l.paths)
	if err != nil {
		return err
	}
	defer helper.Close()
	streams, ctx := errgroup.WithContext(ctx)
	// Subscribe to questions first, so that a menu which shows the projects is sure to be asked.
	questions, err := helper.Questions(ctx, &api.QuestionsRequest{})
	if err == nil {
		_, err = questions.Recv()
	}
	if err != nil {
		return err
	}
	streams.Go(func() error { return each(questions.Recv, l.noteQuestion) })
	streams.Go(func() error {
		overviews, err := helper.Watch(ctx, &api.WatchRequest{Caller: Caller("")})
		if err != nil {
			return err
		}
		return each(overviews.Recv, func(overview *api.Overview) {
			connected()
			l.change(func(h *menu.Helper) { h.Connection, h.Overview, h.Trouble = menu.Connected, overview, nil })
		})
	})
	return streams.Wait()
}

func (l *Link) noteQuestion(event *api.QuestionsResponse) {
	l.change(func(h *menu.Helper) {
		// Change a copy, because the reader of Updates still has the old list.
		h.Questions = slices.DeleteFunc(slices.Clone(h.Questions), func(q *api.Question) bool { return q.GetId() == event.GetSettled() })
		if asked := event.GetAsked(); asked != nil {
			h.Questions = append(h.Questions, asked)
		}
	})
}

func each[T any](receive func() (T, error), handle func(T)) error {
	for {
		message, err := receive()
		if err != nil {
			return err
		}
		handle(message)
	}
}
