package calllog

import "time"

// OtherHosts is the Host of the row that counts the calls of a flood which
// there was no room to name.
const OtherHosts = "(other hosts)"

// A detail is how much a row records about its calls. A call gets the most detail for which
// its project has budget left. Each detail has a separate budget for allowed and for blocked
// calls, so a flood of allowed calls, or of calls to one host, cannot crowd out a blocked
// call to a new host.
type detail int

const (
	ownRow    detail = iota
	byLabels         // one row for the calls that differ only in time and bytes
	byHost           // one row for each host
	byVerdict        // one row for all the rest, which is free
)

const (
	// foldWindow is how long a folded row takes in new calls.
	foldWindow = time.Minute
	// refillTime is how long an empty budget takes to fill. The budgets together are 3/32 of
	// a project's share, so a flood needs over a day to push out all older rows.
	refillTime = 3 * time.Hour
	// maxBurst bounds a budget, and so the memory of the unwritten rows.
	maxBurst = 2 << 20
)

// budgets holds the bytes spent, by verdict and detail.
type budgets struct {
	share   int64
	spent   [2][byVerdict]float64
	updated time.Time
}

func (b *budgets) capacity(d detail) float64 {
	if d == ownRow {
		return float64(b.share) / 32
	}
	return float64(b.share) / 128
}

func (b *budgets) refill(now time.Time) {
	part := max(0, now.Sub(b.updated).Seconds()/refillTime.Seconds())
	b.updated = now
	for verdict := range b.spent {
		for d := range byVerdict {
			b.spent[verdict][d] = max(0, b.spent[verdict][d]-part*b.capacity(d))
		}
	}
}

func (b *budgets) has(blocked bool, d detail) bool {
	return d == byVerdict || b.spent[bit(blocked)][d] < min(b.capacity(d), maxBurst)
}

func (b *budgets) spend(blocked bool, d detail, size int64) {
	if d != byVerdict {
		b.spent[bit(blocked)][d] += float64(size)
	}
}

// labels returns what the calls in one folded row have in common.
func (c Call) labels(d detail) Call {
	switch d {
	case byVerdict:
		return Call{Project: c.Project, Blocked: c.Blocked, Host: OtherHosts, Rule: "folded"}
	case byHost:
		return Call{Project: c.Project, Blocked: c.Blocked, Host: c.target(), Rule: "folded", Secret: c.Secret}
	}
	c.ID, c.Time = 0, time.Time{}
	c.BytesSent, c.BytesReceived, c.Duration, c.Count = 0, 0, 0, 0
	return c
}

// A tally is what a call adds to a folded row.
type tally struct {
	count          int
	sent, received int64
	duration       time.Duration
}

func (c Call) tally() tally { return tally{c.Count, c.BytesSent, c.BytesReceived, c.Duration} }

// since returns what t adds to an earlier tally of the same call.
func (t tally) since(old tally) tally {
	return tally{t.count - old.count, t.sent - old.sent, t.received - old.received, t.duration}
}

// add counts t in c, whose duration is that of its longest call.
func (c *Call) add(t tally) {
	c.Count += t.count
	c.BytesSent += t.sent
	c.BytesReceived += t.received
	c.Duration = max(c.Duration, t.duration)
}

// foldFor returns the row that counts c, starting one if need be.
func (p *project) foldFor(c Call) *Call {
	for d := byLabels; ; d++ {
		labels := c.labels(d)
		if fold := p.folds[labels]; fold != nil {
			return fold
		}
		if p.budgets.has(c.Blocked, d) {
			fold := new(labels)
			fold.ID, fold.Time = NewID(), c.Time
			p.budgets.spend(c.Blocked, d, fold.row().size())
			p.folds[labels] = fold
			return fold
		}
	}
}
