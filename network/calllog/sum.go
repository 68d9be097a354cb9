package calllog

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	day     = 24 * time.Hour
	maxBars = 90
	// shortestChart is what the bars of a young log cover.
	shortestChart = 10 * time.Minute
)

// A Summary counts the calls that a [Filter] selects.
type Summary struct {
	// The first bar begins at Start, and each covers Step.
	Start time.Time
	Step  time.Duration
	Bars  []Bar
	// Totals has an item for each project, host, port, package and verdict.
	Totals []Total
	// Partial says that there were too many names to tell apart, and that the
	// calls of some are counted under [OtherHosts].
	Partial bool
}

// A Bar counts the calls that began in one step of time.
type Bar struct{ Allowed, Blocked int64 }

// A Total counts calls that are alike.
type Total struct {
	Project, Host, Package string
	// Address is known for some blocked calls only.
	Address string
	Port    uint16
	Blocked bool

	Count, BytesSent, BytesReceived int64
	// First is when the project first called the host, whatever the filter.
	// Last is when the latest of these calls began, to the second.
	First, Last time.Time
}

// Sum counts the calls that f selects. Its bars end at f.Until or now, and are
// aligned to the time zone that is east of UTC by the given amount. The first
// call reads the rows of f's time; later ones read only the hours that changed.
func (l *Log) Sum(ctx context.Context, f Filter, east time.Duration) (sum Summary, err error) {
	s := l.selection(f)
	err = l.withDigest(ctx, s.first, func(d *digest) error {
		oldest, err := l.oldest(ctx, s)
		if err != nil {
			return err
		}
		sum = newChart(f, oldest, l.now(), east)
		cells, err := d.count(ctx, l, s, &sum)
		if err != nil {
			return err
		}
		sum.Partial = d.full
		sum.Totals, err = d.totals(ctx, l, cells)
		return err
	})
	return sum, err
}

// oldest returns the time of the first call in the project and the span of s, or now.
func (l *Log) oldest(ctx context.Context, s selection) (time.Time, error) {
	for r, err := range l.view(calls, Query{Project: s.Project, Tail: 1}, nil).rows(ctx, forward, s.first.previous(), s.end) {
		return r.key.time(), err
	}
	return l.now(), nil
}

// newChart lays out empty bars.
func newChart(f Filter, oldest, now time.Time, east time.Duration) Summary {
	start, last := f.Since, now
	if !f.Until.IsZero() {
		last = f.Until.Add(-1)
	}
	if start.IsZero() {
		start = slices.MinFunc([]time.Time{oldest, last.Add(-shortestChart)}, time.Time.Compare)
	}
	length := max(last.Sub(start), 0)
	step := (length / maxBars).Truncate(day) + day
	for _, shorter := range []time.Duration{
		12 * time.Hour, 6 * time.Hour, 3 * time.Hour, time.Hour, 5 * time.Minute, time.Minute, 15 * time.Second, time.Second,
	} {
		if length/shorter < maxBars {
			step = shorter
		}
	}
	// An hour of the digest must fall in one bar.
	east = east.Truncate(time.Hour)
	start = start.Add(east).Truncate(min(step, day)).Add(-east)
	return Summary{Start: start, Step: step, Bars: make([]Bar, max(last.Sub(start), 0)/step+1)}
}

// count fills in the bars, and returns the sum of each series that s takes.
func (d *digest) count(ctx context.Context, l *Log, s selection, sum *Summary) ([]cell, error) {
	var cells []cell
	var wanted []bool
	start, step := sum.Start.Unix(), int64(sum.Step/time.Second)
	add := func(id int, c cell) {
		for _, of := range d.series[len(wanted):] {
			cells, wanted = append(cells, cell{}), append(wanted, s.takes(of))
		}
		if !wanted[id] {
			return
		}
		cells[id].add(c)
		// A call from a clock that was ahead counts in the last bar.
		bar := &sum.Bars[max(0, min((c.last-start)/step, int64(len(sum.Bars)-1)))]
		if d.series[id].blocked {
			bar.Blocked += c.count
		} else {
			bar.Allowed += c.count
		}
	}
	q, _ := s.query()
	v := l.view(calls, q, nil)
	for h := range d.hours {
		part := h.span().within(s.span)
		switch {
		case part.empty():
		case part == h.span() && sum.Step >= time.Hour:
			for id, c := range d.cells(h) {
				add(id, c)
			}
		default:
			for r, err := range v.rows(ctx, forward, part.first.previous(), part.end) {
				if err != nil {
					return nil, err
				}
				c := r.call()
				add(d.id(c.series()), c.cell())
			}
		}
	}
	return cells, nil
}

func (d *digest) totals(ctx context.Context, l *Log, cells []cell) ([]Total, error) {
	var unknown []visit
	used := 0
	for id, c := range cells {
		if c.count > 0 {
			used++
			at := visit{d.series[id].project, d.series[id].host}
			if _, known := d.firsts[at]; !known {
				unknown = append(unknown, at)
			}
		}
	}
	found, err := l.firstCalls(ctx, unknown)
	if err != nil {
		return nil, err
	}
	maps.Copy(d.firsts, found)
	totals := make([]Total, 0, used)
	for id, c := range cells {
		if of := d.series[id]; c.count > 0 {
			// What is counted under OtherHosts may have no row of that name.
			last, first := time.Unix(c.last, 0), d.firsts[visit{of.project, of.host}]
			if first == lastKey {
				first = keyOf(last, 0)
			}
			totals = append(totals, Total{
				Project: of.project, Host: of.host, Package: of.pkg, Address: of.address, Port: of.port, Blocked: of.blocked,
				Count: c.count, BytesSent: c.sent, BytesReceived: c.received,
				First: first.time(), Last: last,
			})
		}
	}
	return totals, nil
}
