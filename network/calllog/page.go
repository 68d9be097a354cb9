package calllog

import (
	"context"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// An Entry is a call on a page.
type Entry struct {
	Call
	// Cursor names the row for as long as it is in the log.
	Cursor string
	// First says that the log has no earlier call of this project to this host.
	First bool
}

// Page returns up to n of the calls that f selects, newest first, starting at the
// cursor from, or for "" at the newest. next is the cursor of the page after it, or "".
func (l *Log) Page(ctx context.Context, f Filter, from string, n int) (page []Entry, next string, err error) {
	s := l.selection(f)
	if from != "" {
		raw, err := hex.DecodeString(from)
		if err != nil || len(raw) != len(key{}) {
			return nil, "", fmt.Errorf("%.40q is not the id of a call", from)
		}
		s.span = s.within(span{end: keyOf(key(raw).time(), key(raw).id()+1)})
	}
	var visits []projectHost
	for r, err := range l.selected(ctx, s, backward) {
		if err != nil {
			return nil, "", err
		}
		cursor := hex.EncodeToString(r.key[:])
		if len(page) == n {
			next = cursor
			break
		}
		c := r.call()
		page, visits = append(page, Entry{Call: c, Cursor: cursor}), append(visits, projectHost{c.Project, c.target()})
	}
	firsts, err := l.firstCalls(ctx, visits)
	for i, e := range page {
		page[i].First = e.Host != OtherHosts && firsts[visits[i]] == keyOf(e.Time, e.ID)
	}
	return page, next, err
}

// Each passes the calls that f selects to fn, oldest first, until fn returns an error.
func (l *Log) Each(ctx context.Context, f Filter, fn func(Call) error) error {
	for r, err := range l.selected(ctx, l.selection(f), forward) {
		if err == nil {
			err = fn(r.call())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// selected yields the rows that s takes.
func (l *Log) selected(ctx context.Context, s selection, step int) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		spans, err := l.spansOf(ctx, s)
		if err != nil {
			yield(row{}, err)
			return
		}
		if step == backward {
			slices.Reverse(spans)
		}
		q, _ := s.query()
		v := l.view(calls, q, nil)
		for _, part := range spans {
			after, until := part.first.previous(), part.end
			if step == backward {
				after, until = until, after
			}
			for r, err := range v.rows(ctx, step, after, until) {
				if (err != nil || s.matches(r.call().series())) && (!yield(r, err) || err != nil) {
					return
				}
			}
		}
	}
}

// spansOf returns, in order, the spans that are worth reading for s. Where no index helps,
// the hourly sums tell which hours hold nothing for it.
func (l *Log) spansOf(ctx context.Context, s selection) (spans []span, err error) {
	if s.empty() {
		return nil, nil
	}
	if _, complete := s.query(); complete {
		return []span{s.span}, nil
	}
	err = l.withSums(ctx, s.first, func(d *hourlySums) error {
		wanted := make([]bool, len(d.series))
		for id, of := range d.series {
			wanted[id] = s.matches(of) || (d.full && of.host == OtherHosts && s.mayMatch(of))
		}
		for _, h := range slices.Sorted(maps.Keys(d.hours)) {
			part := h.span().within(s.span)
			if part.empty() {
				continue
			}
			for id := range d.cells(h) {
				if wanted[id] {
					spans = append(spans, part)
					break
				}
			}
		}
		return nil
	})
	return spans, err
}

// A projectHost identifies one project's calls to one host.
type projectHost struct{ project, host string }

// firstCalls returns the key of each project's oldest call to each host, or lastKey if there
// is none.
func (l *Log) firstCalls(ctx context.Context, visits []projectHost) (map[projectHost]key, error) {
	v := l.view(calls, Query{}, nil)
	firsts := map[projectHost]key{}
	for _, at := range visits {
		firsts[at] = lastKey
	}
	for batch := range slices.Chunk(slices.Collect(maps.Keys(firsts)), pageRows) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		err := l.file.transact(false, func(projects *bolt.Bucket) error {
			for _, at := range batch {
				if err := v.findFirst(projects, at, firsts); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil && !isDiskFull(err) {
			return nil, l.file.explain(err)
		}
	}
	for _, r := range v.memory {
		at := projectHost{r.project, r.call().target()}
		if first, known := firsts[at]; known && r.key.compare(first) < 0 && v.selects(r) {
			firsts[at] = r.key
		}
	}
	return firsts, nil
}

func (v *view) findFirst(projects *bolt.Bucket, at projectHost, firsts map[projectHost]key) error {
	t := hostTerm(at.host)
	s := scan{project: at.project, table: calls, term: t[:], step: forward, after: v.first.previous()}
	for {
		rows, err := s.page(projects, 1)
		if err != nil || len(rows) == 0 {
			return err
		}
		if r := rows[0]; v.selects(r) && r.call().target() == at.host {
			firsts[at] = r.key
			return nil
		}
	}
}

// Projects returns the projects that the log has rows of, sorted.
func (l *Log) Projects() ([]string, error) {
	var names []string
	l.mu.Lock()
	for name, p := range l.projects {
		if len(p.unwritten) > 0 {
			names = append(names, name)
		}
	}
	l.mu.Unlock()
	err := l.file.transact(false, func(projects *bolt.Bucket) error {
		all, err := projectBuckets(projects, "")
		for _, s := range all {
			names = append(names, s.project)
		}
		return err
	})
	if err != nil && !isDiskFull(err) {
		return nil, l.file.explain(err)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
