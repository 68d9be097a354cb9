package calllog

import "time"

const (
	// maxBacklog is the number of unwritten rows at which a project's budgets stop
	// refilling, and of unwritten commands past which new ones are dropped.
	maxBacklog = 4096
	// How many IDs a project is sure to remember. A call that is recorded again
	// after that still replaces its row, unless it is folded: then it counts twice.
	rememberedOpen  = 16384
	rememberedEnded = 256
)

// A project is what the log holds in memory for one project.
type project struct {
	unwritten   map[rowID]string
	commands    int // in unwritten
	budgets     budgets
	folds       map[Call]*Call // by their labels
	foldsSince  time.Time
	open, ended recentRecords
}

// A lastRecord says where the latest record of an ID went, so that the next one can replace it.
type lastRecord struct {
	key     key
	size    int64 // bytes charged to the budget for a row of its own
	blocked bool
	fold    *Call // nil for a row of its own
	tally   tally
}

// recentRecords is a map that forgets its older half when it is full.
type recentRecords struct{ current, previous map[uint64]lastRecord }

func (t *recentRecords) put(id uint64, tr lastRecord, keep int) {
	if t.current == nil || len(t.current) >= keep {
		t.current, t.previous = map[uint64]lastRecord{}, t.current
	}
	t.current[id] = tr
}

func (t *recentRecords) take(id uint64) (lastRecord, bool) {
	for _, m := range []map[uint64]lastRecord{t.current, t.previous} {
		if tr, ok := m[id]; ok {
			delete(m, id)
			return tr, true
		}
	}
	return lastRecord{}, false
}

func (p *project) takeLastRecord(id uint64) (lastRecord, bool) {
	if tr, ok := p.open.take(id); ok {
		return tr, true
	}
	return p.ended.take(id)
}

func (p *project) remember(id uint64, tr lastRecord, ended bool) {
	if ended {
		p.ended.put(id, tr, rememberedEnded)
	} else {
		p.open.put(id, tr, rememberedOpen)
	}
}

// advance refills the budgets and closes the folded rows whose time is up. While
// rows cannot be written it does neither, which bounds their number.
func (p *project) advance(now time.Time) {
	if len(p.unwritten) >= maxBacklog {
		return
	}
	p.budgets.refill(now)
	if p.folds == nil || now.Sub(p.foldsSince).Abs() >= foldWindow {
		p.folds, p.foldsSince = map[Call]*Call{}, now
	}
}

// idle reports whether p can be dropped from memory: it has nothing unwritten or open, and
// its budgets are full.
func (p *project) idle(now time.Time) bool {
	return len(p.unwritten)+len(p.open.current)+len(p.open.previous) == 0 && now.Sub(p.budgets.updated) > refillTime
}

// A change is a row to write, with what followers need to know about it.
type change struct {
	row
	first      bool   // the row, or the folded call, is new
	nowBlocked bool   // the call had been allowed
	ended      bool   // no later record is worth waiting for
	folded     *tally // what was added to a folded row
}

// recordCall passes the rows that c changes to emit.
func (p *project) recordCall(c Call, emit func(change)) {
	tr, known := p.takeLastRecord(c.ID)
	flipped := known && tr.blocked != c.Blocked
	if flipped && tr.fold != nil {
		// A folded row has one verdict: take the call out, and place it afresh.
		emit(addTo(tr.fold, tally{}.since(tr.tally), false))
		tr, known = lastRecord{}, false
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
	tr, known := p.takeLastRecord(c.ID)
	if known {
		r.key = tr.key
	} else if p.commands >= maxBacklog {
		return false
	}
	emit(change{row: r, first: !known, ended: c.Finished})
	p.remember(c.ID, lastRecord{key: r.key}, c.Finished)
	return true
}

func (p *project) addUnwritten(r row) {
	if p.unwritten == nil {
		p.unwritten = map[rowID]string{}
	}
	if _, held := p.unwritten[r.rowID]; !held && r.table == commands {
		p.commands++
	}
	p.unwritten[r.rowID] = r.value
}

// written lets go of r, unless it has changed since it was taken for writing.
func (p *project) written(r row) {
	if p.unwritten[r.rowID] != r.value {
		return
	}
	delete(p.unwritten, r.rowID)
	if r.table == commands {
		p.commands--
	}
	if len(p.unwritten) == 0 {
		p.unwritten = nil // a map never gives memory back
	}
}
