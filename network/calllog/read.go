package calllog

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// pageRows is how many rows a reader copies out in one transaction.
const pageRows = 512

// Calls passes the calls that q selects to fn, oldest first, until fn returns an
// error. It sees all that was recorded before it. If it meets damage, it sets
// the file aside and says so in its error.
func (l *Log) Calls(ctx context.Context, q Query, fn func(Call) error) error {
	return l.view(calls, q, nil).each(ctx, func(r row) error { return fn(r.call()) })
}

// Commands is [Log.Calls] for commands.
func (l *Log) Commands(ctx context.Context, q Query, fn func(Command) error) error {
	return l.view(commands, q, nil).each(ctx, func(r row) error { return fn(r.command()) })
}

// Hosts sums up the calls of project by host. The hosts, and the ports and
// packages of each, are sorted. [OtherHosts] is left out, and so are the calls with one of rules.
func (l *Log) Hosts(project string, rules ...string) ([]HostSummary, error) {
	hosts := map[string]HostSummary{}
	err := l.Calls(context.Background(), Query{Project: project}, func(c Call) error {
		if slices.Contains(rules, c.Rule) {
			return nil
		}
		h := hosts[c.target()]
		h.Host = c.target()
		if c.Blocked {
			h.Blocked += c.Count
		} else {
			h.Allowed += c.Count
		}
		h.Ports = include(h.Ports, c.Port)
		h.Packages = include(h.Packages, c.Package)
		hosts[h.Host] = h
		return nil
	})
	if err != nil {
		return nil, err
	}
	delete(hosts, OtherHosts)
	delete(hosts, "")
	return slices.SortedFunc(maps.Values(hosts), func(a, b HostSummary) int { return strings.Compare(a.Host, b.Host) }), nil
}

// include adds v to a sorted set, unless it is the zero value.
func include[T uint16 | string](set []T, v T) []T {
	var zero T
	if i, found := slices.BinarySearch(set, v); !found && v != zero {
		return slices.Insert(set, i, v)
	}
	return set
}

// A view answers one query from the file and the rows that were in memory when
// it was made.
type view struct {
	log      *Log
	table    table
	query    Query
	first    key       // no earlier row is wanted
	memory   []row     // sorted; these win over the file's
	follower *follower // has the rows that came later, if any
}

// view returns a view for q. It attaches f, unless nil, under the same lock, so that no row
// is missed between the view and the follower.
func (l *Log) view(t table, q Query, f *follower) *view {
	q.Project, q.Host = boundProject(q.Project), canonical(q.Host)
	if t == commands {
		q.Host, q.BlockedOnly = "", false
	}
	v := &view{log: l, table: t, query: q, first: keyOf(q.Since, 0), follower: f}

	l.mu.Lock()
	if expiry := l.expiry(); expiry.compare(v.first) > 0 {
		v.first = expiry
	}
	for name, p := range l.projects {
		if q.Project == "" || q.Project == name {
			v.memory = p.appendInMemory(v.memory, t)
		}
	}
	if f != nil {
		f.view = v
		l.followers[f] = struct{}{}
	}
	l.mu.Unlock()

	slices.SortFunc(v.memory, byKey)
	return v
}

// appendInMemory appends the rows of t that the file lacks, or whose count may
// still rise there.
func (p *project) appendInMemory(rows []row, t table) []row {
	for at, value := range p.unwritten {
		if at.table == t {
			rows = append(rows, row{at, value})
		}
	}
	if t == calls {
		for _, fold := range p.folds {
			r := fold.row()
			if _, unwritten := p.unwritten[r.rowID]; !unwritten {
				rows = append(rows, r)
			}
		}
	}
	return rows
}

func (v *view) selects(r row) bool {
	if r.key.compare(v.first) < 0 {
		return false
	}
	if v.table == commands {
		return true
	}
	c := r.call()
	// A folded row is empty when all its calls have changed their verdict.
	if c.Count <= 0 || (v.query.BlockedOnly && !c.Blocked) {
		return false
	}
	if strings.HasPrefix(v.query.Host, "*.") {
		return strings.HasSuffix(c.target(), v.query.Host[1:])
	}
	return v.query.Host == "" || v.query.Host == c.target()
}

func (v *view) term() []byte {
	switch {
	case v.query.Host != "" && !strings.HasPrefix(v.query.Host, "*."):
		t := hostTerm(v.query.Host)
		return t[:]
	case v.query.BlockedOnly:
		return blockedTerm[:]
	}
	return nil
}

// each passes the selected rows to fn, oldest first.
func (v *view) each(ctx context.Context, fn func(row) error) error {
	// For a Tail, keep only the newest page in memory, and read the older rows a second time.
	var newest []row
	from, until := v.first, lastKey
	if v.query.Tail > 0 {
		found := 0
		for r, err := range v.rows(ctx, backward, lastKey, v.first) {
			if err != nil {
				return err
			}
			if from = r.key; found < pageRows {
				newest, until = append(newest, r), r.key
			}
			if found++; found == v.query.Tail {
				break
			}
		}
		if found == 0 {
			return nil
		}
	}
	if from != until {
		for r, err := range v.rows(ctx, forward, from.previous(), until) {
			if err != nil {
				return err
			}
			if err := fn(r); err != nil {
				return err
			}
		}
	}
	for _, r := range slices.Backward(newest) {
		if err := fn(r); err != nil {
			return err
		}
	}
	return nil
}

// rows yields the selected rows between two keys, which are both left out.
func (v *view) rows(ctx context.Context, step int, after, until key) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		s := scan{project: v.query.Project, table: v.table, term: v.term(), step: step, after: after}
		// A first page no longer than the tail is usually the only one.
		size := pageRows
		if v.query.Tail > 0 {
			size = min(size, v.query.Tail)
		}
		for done := false; !done; size = pageRows {
			start := s.after
			page, err := v.page(ctx, &s, size)
			if err != nil {
				yield(row{}, err)
				return
			}
			if done = len(page) < size || !s.before(s.after, until); done {
				s.after = until
			}
			for _, r := range v.overlay(page, &s, start) {
				if s.before(r.key, until) && v.selects(r) && !yield(r, nil) {
					return
				}
			}
		}
	}
}

func (v *view) page(ctx context.Context, s *scan, size int) (page []row, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err = v.log.file.transact(false, func(projects *bolt.Bucket) (err error) {
		page, err = s.page(projects, size)
		return err
	})
	if isDiskFull(err) {
		return nil, nil // there is no file yet
	}
	return page, v.log.file.explain(err)
}

// overlay merges into page the rows in memory that s has passed since start, and
// takes out those that the follower will deliver.
func (v *view) overlay(page []row, s *scan, start key) []row {
	if v.follower != nil {
		v.log.mu.Lock()
		page = slices.DeleteFunc(page, func(r row) bool { return v.follower.waiting[r.rowID] != nil })
		v.log.mu.Unlock()
	}
	var merged []row
	for _, r := range v.memory {
		if s.before(start, r.key) && !s.before(s.after, r.key) {
			merged = append(merged, r)
		}
	}
	if merged == nil {
		return page
	}
	merged = append(merged, page...)
	slices.SortStableFunc(merged, func(a, b row) int { return byKey(a, b) * s.step })
	return slices.CompactFunc(merged, func(a, b row) bool { return a.rowID == b.rowID })
}
