package calllog

import "time"

const (
	// backlog is the number of unwritten rows at which a project's budgets stop
	// refilling, and of unwritten commands past which new ones are dropped.
	backlog = 4096
	// How many IDs a project is sure to remember. A call that is recorded again
	// after that still replaces its row, unless it is folded: then it counts twice.
	rememberedOpen  = 16384
	rememberedEnded = 256
)

// A project is what the log holds in memory for one project.
type project struct {
	unwritten   map[place]string
	commands    int // in unwritten
	budgets     budgets
	folds       map[Call]*Call // by their labels
	foldsSince  time.Time
	open, ended traces
}

// A trace says what became of an ID's last record.
type trace struct {
	key     key
	size    int64 // paid for a row of its own
	blocked bool
	fold    *Call // nil for a row of its own
	tally   tally
}

// traces is a map that forgets its older half when it is full.
type traces struct{ young, old map[uint64]trace }

func (t *traces) put(id uint64, tr trace, keep int) {
	if t.young == nil || len(t.young) >= keep {
		t.young, t.old = map[uint64]trace{}, t.young
	}
	t.young[id] = tr
}

func (t *traces) take(id uint64) (trace, bool) {
	for _, m := range []map[uint64]trace{t.young, t.old} {
		if tr, ok := m[id]; ok {
			delete(m, id)
			return tr, true
		}
	}
	return trace{}, false
}

func (p *project) recall(id uint64) (trace, bool) {
	if tr, ok := p.open.take(id); ok {
		return tr, true
	}
	return p.ended.take(id)
}

func (p *project) remember(id uint64, tr trace, ended bool) {
	if ended {
		p.ended.put(id, tr, rememberedEnded)
	} else {
		p.open.put(id, tr, rememberedOpen)
	}
}

// advance refills the budgets and closes the folded rows whose time is up. While
// rows cannot be written it does neither, which bounds their number.
func (p *project) advance(now time.Time) {
	if len(p.unwritten) >= backlog {
		return
	}
	p.budgets.refill(now)
	if p.folds == nil || now.Sub(p.foldsSince).Abs() >= foldWindow {
		p.folds, p.foldsSince = map[Call]*Call{}, now
	}
}

// idle reports whether a new project would behave as p does.
func (p *project) idle(now time.Time) bool {
	return len(p.unwritten)+len(p.open.young)+len(p.open.old) == 0 && now.Sub(p.budgets.updated) > refillTime
}

// A change is a row to write, as followers need to hear of it.
type change struct {
	row
	first      bool   // the row, or the folded call, is new
	nowBlocked bool   // the call had been allowed
	ended      bool   // no later record is worth waiting for
	folded     *tally // what was added to a folded row
}

// recordCall passes the rows that c changes to emit.
func (p *project) recordCall(c Call, emit func(change)) {
	tr, known := p.recall(c.ID)
	flipped := known && tr.blocked != c.Blocked
	if flipped && tr.fold != nil {
		// A folded row has one verdict: take the call out, and place it afresh.
		emit(addTo(tr.fold, tally{}.since(tr.tally), false))
		tr, known = trace{}, false
	}
	if !known {
		tr.key = keyOf(c.Time, c.ID)
		if !p.budgets.has(c.Blocked, ownRow) {
			tr.fold = p.foldFor(c)
		}
	}
	if tr.fold != nil {
		emit(addTo(tr.fold, c.tally().since(tr.tally), !known))
	} else {
		r := c.row()
		r.key = tr.key
		grown := max(0, r.size()-tr.size)
		p.budgets.spend(c.Blocked, ownRow, grown)
		tr.size += grown
		emit(change{row: r, first: !known, nowBlocked: flipped && c.Blocked, ended: c.ended()})
	}
	tr.blocked, tr.tally = c.Blocked, c.tally()
	p.remember(c.ID, tr, c.ended())
}

func addTo(fold *Call, t tally, first bool) change {
	fold.add(t)
	return change{row: fold.row(), first: first, folded: &t}
}

// recordCommand passes c's row to emit, unless too many commands are unwritten.
func (p *project) recordCommand(c Command, emit func(change)) (kept bool) {
	r := c.row()
	tr, known := p.recall(c.ID)
	if known {
		r.key = tr.key
	} else if p.commands >= backlog {
		return false
	}
	emit(change{row: r, first: !known, ended: c.Finished})
	p.remember(c.ID, trace{key: r.key}, c.Finished)
	return true
}

func (p *project) hold(r row) {
	if p.unwritten == nil {
		p.unwritten = map[place]string{}
	}
	if _, held := p.unwritten[r.place]; !held && r.table == commands {
		p.commands++
	}
	p.unwritten[r.place] = r.value
}

// written lets go of r, unless it has changed since it was taken for writing.
func (p *project) written(r row) {
	if p.unwritten[r.place] != r.value {
		return
	}
	delete(p.unwritten, r.place)
	if r.table == commands {
		p.commands--
	}
	if len(p.unwritten) == 0 {
		p.unwritten = nil // a map never gives memory back
	}
}
