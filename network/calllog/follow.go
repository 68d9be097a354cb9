package calllog

import (
	"context"
	"errors"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// settleTime is how long a follower waits for a call or command to end.
	settleTime = time.Second
	// maxBehind is how many rows a follower may have waiting: more than the
	// budgets let one project's flood make at once.
	maxBehind = 1 << 16
)

var errBehind = hint.Wrap(errors.New("the reader of the log fell too far behind"),
	facts.ResumeLog)

// Follow is [Log.Calls], and then passes each new call to fn once: when it ends,
// or after a second if it is still open. Folded calls arrive as rows that count
// those since the last. It returns when ctx ends, fn fails, the log is closed,
// or fn has left 65,536 rows waiting; it never skips one.
func (l *Log) Follow(ctx context.Context, q Query, fn func(Call) error) error {
	return l.follow(ctx, calls, q, func(r row) error { return fn(r.call()) })
}

// FollowCommands is [Log.Follow] for commands.
func (l *Log) FollowCommands(ctx context.Context, q Query, fn func(Command) error) error {
	return l.follow(ctx, commands, q, func(r row) error { return fn(r.command()) })
}

// A follower queues the rows that came after its view. Log.mu guards it.
type follower struct {
	view    *view
	queue   []*delivery
	waiting map[rowID]*delivery
	behind  bool
	wake    chan struct{}
}

type delivery struct {
	row
	due time.Time
}

func (l *Log) follow(ctx context.Context, t table, q Query, fn func(row) error) error {
	f := &follower{waiting: map[rowID]*delivery{}, wake: make(chan struct{}, 1)}
	v := l.view(t, q, f)
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.followers, f)
	}()
	if err := v.each(ctx, fn); err != nil {
		return err
	}
	v.memory = nil
	for ctx.Err() == nil {
		l.mu.Lock()
		next, due, err := f.next(l.closed)
		l.mu.Unlock()
		switch {
		case err != nil:
			return err
		case next == nil:
			select {
			case <-due:
			case <-f.wake:
			case <-l.closing:
			case <-ctx.Done():
			}
		case v.selects(next.row):
			if err := fn(next.row); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// next takes the row to deliver now, or says when there will be one.
func (f *follower) next(closed bool) (*delivery, <-chan time.Time, error) {
	switch {
	case len(f.queue) > 0:
		d := f.queue[0]
		if wait := time.Until(d.due); wait > 0 && !closed {
			return nil, time.After(wait), nil
		}
		f.queue[0], f.queue = nil, f.queue[1:]
		delete(f.waiting, d.rowID)
		return d, nil, nil
	case f.behind:
		return nil, nil, errBehind
	case closed:
		return nil, nil, ErrClosed
	}
	return nil, nil, nil
}

func (f *follower) enqueue(c change) {
	q := f.view.query
	if c.table != f.view.table || (q.Project != "" && q.Project != c.project) {
		return
	}
	d := f.waiting[c.rowID]
	if d == nil {
		// A follower of blocked calls has not yet seen a call that was allowed and has just
		// been blocked.
		isNew := c.first || (c.nowBlocked && q.BlockedOnly)
		if !isNew || f.behind {
			return
		}
		if f.behind = len(f.queue) >= maxBehind; f.behind {
			return
		}
		d = &delivery{row: c.row, due: time.Now().Add(settleTime)}
		if c.folded != nil {
			// Earlier calls in this row have been delivered already.
			rest := c.call()
			rest.Count, rest.BytesSent, rest.BytesReceived, rest.Duration = 0, 0, 0, 0
			d.row = rest.row()
		}
		f.queue, f.waiting[c.rowID] = append(f.queue, d), d
	}
	if c.folded != nil {
		sum := d.call()
		sum.add(*c.folded)
		d.row = sum.row()
	} else {
		d.row = c.row
	}
	if c.ended {
		d.due = time.Time{}
	}
	signal(f.wake)
}
