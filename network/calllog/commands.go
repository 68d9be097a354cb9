package calllog

import (
	"context"
	"iter"
	"time"
)

// CommandsBefore yields the commands of a project, or for "" of all, newest first.
// It leaves out those that began at before or later, unless that is zero.
func (l *Log) CommandsBefore(ctx context.Context, project string, before time.Time) iter.Seq2[Command, error] {
	return func(yield func(Command, error) bool) {
		v, after := l.view(commands, Query{Project: project}, nil), lastKey
		if !before.IsZero() {
			after = keyOf(before, 0)
		}
		for r, err := range v.rows(ctx, backward, after, v.first) {
			if !yield(r.command(), err) {
				return
			}
		}
	}
}
