package calllog

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"math"
	"runtime/debug"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	// maxSeriesBytes bounds the names in hourlySums, since a guest can make up any number.
	maxSeriesBytes = 8 << 20
	// seriesOverhead is what a series takes beside its text.
	seriesOverhead = 200
	// keepSums is how long the hourly sums stay in memory after their last reader.
	keepSums = 30 * time.Second
)

// An hour is the number of hours since the Unix epoch.
type hour int64

const afterLastHour = hour(math.MaxInt64/time.Hour) + 1

func (k key) hour() hour { return hour(binary.BigEndian.Uint64(k[:]) / uint64(time.Hour)) }

func (h hour) time() time.Time { return time.Unix(int64(h)*3600, 0) }

func (h hour) span() span { return span{keyOf(h.time(), 0), keyOf((h + 1).time(), 0)} }

// A series is the key by which calls are grouped for counting.
type series struct {
	project, host, pkg string
	address            string // only of blocked calls, whose rule may have to name it
	port               uint16
	blocked            bool
}

func (c Call) series() series {
	s := series{project: c.Project, host: c.target(), pkg: c.Package, port: c.Port, blocked: c.Blocked}
	if c.Blocked {
		s.address = c.Address
	}
	return s
}

// A cell counts some calls of one series.
type cell struct {
	count, sent, received int64
	last                  int64 // in Unix seconds
}

func (c Call) cell() cell { return cell{int64(c.Count), c.BytesSent, c.BytesReceived, c.Time.Unix()} }

func (c *cell) add(other cell) {
	*c = cell{c.count + other.count, c.sent + other.sent, c.received + other.received, max(c.last, other.last)}
}

// hourlySums caches the sums of each hour, so that a row is decoded once however often it is
// counted. It lives in memory, and only while it is being read.
type hourlySums struct {
	series []series
	ids    map[series]int
	bytes  int
	// full says that some calls are counted under [OtherHosts] for want of room.
	full bool

	// hours has the encoded cells of every hour since from. Those in stale are out of date.
	hours map[hour]string
	from  hour
	stale map[hour]bool

	firsts map[projectHost]key
	// setAsideAs is the file's field of that name when these sums were made. A new one means that the
	// file was replaced.
	setAsideAs *string
}

// id returns the number of s.
func (d *hourlySums) id(s series) int {
	id, known := d.ids[s]
	if !known && d.bytes >= maxSeriesBytes {
		s, d.full = series{project: s.project, host: OtherHosts, blocked: s.blocked}, true
		id, known = d.ids[s]
	}
	if !known {
		// Clone the strings: each is a substring of a whole row, which it would keep in memory.
		for _, text := range []*string{&s.host, &s.pkg, &s.address} {
			*text = strings.Clone(*text)
			d.bytes += len(*text)
		}
		d.bytes += seriesOverhead
		id, d.series = len(d.series), append(d.series, s)
		d.ids[s] = id
	}
	return id
}

// store packs the cells of h.
func (d *hourlySums) store(h hour, cells map[int]*cell) {
	numbers := make([]int64, 0, 5*len(cells))
	for id, c := range cells {
		numbers = append(numbers, int64(id), c.count, c.sent, c.received, c.last-h.time().Unix())
	}
	if d.hours[h] = encode(nil, numbers...); len(cells) == 0 {
		delete(d.hours, h)
	}
}

// cells yields the cells of h, with the numbers of their series.
func (d *hourlySums) cells(h hour) func(yield func(int, cell) bool) {
	return func(yield func(int, cell) bool) {
		start := h.time().Unix()
		for packed := decoder(d.hours[h]); packed != ""; {
			if !yield(int(packed.number()), cell{packed.number(), packed.number(), packed.number(), start + packed.number()}) {
				return
			}
		}
	}
}

// read sums up the rows of h. It reads each project's bucket directly, since a view's
// merging of projects by time is needless here, and this is most of a first reader's wait.
func (d *hourlySums) read(v *view, h hour) error {
	cells := map[int]*cell{}
	count := func(r row) {
		if c := r.call(); c.Count > 0 {
			id := d.id(c.series())
			if cells[id] == nil {
				cells[id] = &cell{}
			}
			cells[id].add(c.cell())
		}
	}
	inMemory := map[rowID]bool{}
	for _, r := range v.memory {
		if r.key.hour() == h {
			inMemory[r.rowID] = true
			count(r)
		}
	}
	err := v.log.file.transact(false, func(projects *bolt.Bucket) error {
		all, err := projectBuckets(projects, "")
		s := h.span()
		for _, bucket := range all {
			rows := bucket.rows(calls).Cursor()
			for k, stored := rows.Seek(s.first[:]); k != nil && bytes.Compare(k, s.end[:]) < 0; k, stored = rows.Next() {
				r, err := decodeStored(bucket.project, calls, k, stored)
				if err != nil {
					return err
				}
				if !inMemory[r.rowID] {
					count(r)
				}
			}
		}
		return err
	})
	if err != nil && !isDiskFull(err) {
		return v.log.file.explain(err)
	}
	d.store(h, cells)
	return nil
}

// update makes d right for every hour since the given one.
func (d *hourlySums) update(ctx context.Context, l *Log, since hour) error {
	l.mu.Lock()
	maps.Copy(d.stale, l.changedHours)
	l.changedHours = map[hour]bool{}
	l.mu.Unlock()
	v := l.view(calls, Query{Tail: 1}, nil)
	v.first = key{} // what has expired counts again if the retention grows
	for h := range d.stale {
		maps.DeleteFunc(d.firsts, func(_ projectHost, first key) bool { return first.hour() >= h })
		if h >= d.from {
			if err := d.read(v, h); err != nil {
				return err
			}
		}
		delete(d.stale, h)
	}
	// An hour at a time, so that a reader that gives up leaves its work to the next.
	for d.from > since {
		next := since
		for r, err := range v.rows(ctx, backward, d.from.span().first, since.span().first.previous()) {
			if err != nil {
				return err
			}
			next = r.key.hour()
			break
		}
		if err := d.read(v, next); err != nil {
			return err
		}
		d.from = next
	}
	return nil
}

// markChanged notes that a row has changed or gone. The caller holds mu.
func (l *Log) markChanged(at rowID) {
	if at.table != calls {
		return
	}
	if l.changedHours != nil {
		l.changedHours[at.key.hour()] = true
	}
	for watcher := range l.watchers {
		signal(watcher)
	}
}

// withSums calls fn with hourly sums that are up to date from the hour of since on.
func (l *Log) withSums(ctx context.Context, since key, fn func(*hourlySums) error) error {
	l.sumsMu.Lock()
	defer l.sumsMu.Unlock()
	defer l.dropTimer.Reset(keepSums)
	if setAsideAs := l.file.setAsideAs.Load(); l.sums == nil || l.sums.setAsideAs != setAsideAs {
		l.sums = &hourlySums{
			ids: map[series]int{}, hours: map[hour]string{}, from: afterLastHour, stale: map[hour]bool{},
			firsts: map[projectHost]key{}, setAsideAs: setAsideAs,
		}
	}
	if err := l.sums.update(ctx, l, since.hour()); err != nil {
		return err
	}
	return fn(l.sums)
}

// dropSums frees the hourly sums, unless someone watches the log.
func (l *Log) dropSums() {
	l.sumsMu.Lock()
	defer l.sumsMu.Unlock()
	l.mu.Lock()
	unused := l.sums != nil && len(l.watchers) == 0
	if unused {
		l.sums, l.changedHours = nil, nil
	}
	l.mu.Unlock()
	if unused {
		debug.FreeOSMemory() // an idle helper would not collect it for minutes
	}
}

// Watch returns a channel that has a value whenever calls have been recorded or
// removed since it last had one. Until stop is called, the log keeps its sums.
func (l *Log) Watch() (changed <-chan struct{}, stop func()) {
	watcher := make(chan struct{}, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers[watcher] = struct{}{}
	return watcher, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watchers, watcher)
		l.dropTimer.Reset(keepSums)
	}
}
