package calllog

import (
	"context"
	"maps"
	"slices"
	"sort"
	"time"
)

const (
	day     = 24 * time.Hour
	maxBars = 90
	// shortestChart is the least time that a chart covers.
	shortestChart = 10 * time.Minute
)

// A Summary counts the calls that a [Filter] selects.
type Summary struct {
	// Bars[i] counts from Edges[i] until Edges[i+1]. That is one Step, but for
	// a bar in which the clocks change.
	Bars  []Bar
	Edges []time.Time
	Step  time.Duration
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
// aligned to the clocks of zone. The first call reads the rows of f's time;
// later ones read only the hours that changed.
func (l *Log) Sum(ctx context.Context, f Filter, zone *time.Location) (sum Summary, err error) {
	s := l.selection(f)
	err = l.withSums(ctx, s.first, func(d *hourlySums) error {
		oldest, err := l.oldest(ctx, s)
		if err != nil {
			return err
		}
		sum = newChart(f, oldest, l.now(), zone)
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
func newChart(f Filter, oldest, now time.Time, zone *time.Location) Summary {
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
	edges := []time.Time{edge(start.In(zone), step, 0)}
	for len(edges) < 2 || !edges[len(edges)-1].After(last) {
		edges = append(edges, edge(start.In(zone), step, len(edges)))
	}
	return Summary{Bars: make([]Bar, len(edges)-1), Edges: edges, Step: step}
}

// edge returns where the nth bar begins, if bar 0 holds first.
func edge(first time.Time, step time.Duration, n int) time.Time {
	if step <= time.Hour {
		return first.Truncate(step).Add(time.Duration(n) * step)
	}
	year, month, date := first.Date()
	hours := int(step / time.Hour)
	hour := first.Hour()/hours*hours + n*hours
	at := time.Date(year, month, date, hour, 0, 0, 0, first.Location())
	if (at.Hour()+1)%24 == hour%24 { // the clocks skipped that hour
		at = at.Add(time.Hour)
	}
	// Align to Unix hours even in a zone with a half-hour offset, since each hourly sum must
	// fall in one bar.
	return at.Truncate(time.Hour)
}

// barAt returns the bar of a Unix time. A call from a clock that was ahead counts in the last.
func (s *Summary) barAt(unix int64) *Bar {
	return &s.Bars[sort.Search(len(s.Bars)-1, func(i int) bool { return unix < s.Edges[i+1].Unix() })]
}

// count fills in the bars, and returns the sum of each series that s takes.
func (d *hourlySums) count(ctx context.Context, l *Log, s selection, sum *Summary) ([]cell, error) {
	var cells []cell
	var wanted []bool
	add := func(bar *Bar, id int, c cell) {
		for _, of := range d.series[len(wanted):] {
			cells, wanted = append(cells, cell{}), append(wanted, s.matches(of))
		}
		if !wanted[id] {
			return
		}
		cells[id].add(c)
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
			bar := sum.barAt(h.time().Unix())
			for id, c := range d.cells(h) {
				add(bar, id, c)
			}
		default:
			for r, err := range v.rows(ctx, forward, part.first.previous(), part.end) {
				if err != nil {
					return nil, err
				}
				c := r.call()
				add(sum.barAt(c.Time.Unix()), d.id(c.series()), c.cell())
			}
		}
	}
	return cells, nil
}

func (d *hourlySums) totals(ctx context.Context, l *Log, cells []cell) ([]Total, error) {
	var unknown []projectHost
	used := 0
	for id, c := range cells {
		if c.count > 0 {
			used++
			at := projectHost{d.series[id].project, d.series[id].host}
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
			last, first := time.Unix(c.last, 0), d.firsts[projectHost{of.project, of.host}]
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
