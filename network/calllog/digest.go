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
	// maxSeriesBytes bounds the names in a digest, since a guest can make up any number.
	maxSeriesBytes = 8 << 20
	// seriesOverhead is what a series takes beside its text.
	seriesOverhead = 200
	// keepDigest is how long a digest outlasts its last reader.
	keepDigest = 30 * time.Second
)

// An hour counts the hours of Unix time.
type hour int64

const afterLastHour = hour(math.MaxInt64/time.Hour) + 1

func (k key) hour() hour { return hour(binary.BigEndian.Uint64(k[:]) / uint64(time.Hour)) }

func (h hour) time() time.Time { return time.Unix(int64(h)*3600, 0) }

func (h hour) span() span { return span{keyOf(h.time(), 0), keyOf((h + 1).time(), 0)} }

// A series is what the calls that are counted together have in common.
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

// A digest holds the sums of each hour, so that a row is decoded once however
// often it is counted. It lives in memory, and only while it is being read.
type digest struct {
	series []series
	ids    map[series]int
	bytes  int
	// full says that some calls are counted under [OtherHosts] for want of room.
	full bool

	// hours has the packed cells of every hour since from, but for the stale ones.
	hours map[hour]string
	from  hour
	stale map[hour]bool

	firsts map[visit]key
	// notice is the file's, which changes when the file is replaced.
	notice *string
}

// id returns the number of s.
func (d *digest) id(s series) int {
	id, known := d.ids[s]
	if !known && d.bytes >= maxSeriesBytes {
		s, d.full = series{project: s.project, host: OtherHosts, blocked: s.blocked}, true
		id, known = d.ids[s]
	}
	if !known {
		// Each is a part of a longer string, which must not be kept for it.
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
func (d *digest) store(h hour, cells map[int]*cell) {
	numbers := make([]int64, 0, 5*len(cells))
	for id, c := range cells {
		numbers = append(numbers, int64(id), c.count, c.sent, c.received, c.last-h.time().Unix())
	}
	if d.hours[h] = encode(nil, numbers...); len(cells) == 0 {
		delete(d.hours, h)
	}
}

// cells yields the cells of h, with the numbers of their series.
func (d *digest) cells(h hour) func(yield func(int, cell) bool) {
	return func(yield func(int, cell) bool) {
		start := h.time().Unix()
		for packed := decoder(d.hours[h]); packed != ""; {
			if !yield(int(packed.number()), cell{packed.number(), packed.number(), packed.number(), start + packed.number()}) {
				return
			}
		}
	}
}

// read sums up the rows of h. It passes by the merging of projects that a view
// does, since most of a first reader's wait is here.
func (d *digest) read(v *view, h hour) error {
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
	inMemory := map[place]bool{}
	for _, r := range v.memory {
		if r.key.hour() == h {
			inMemory[r.place] = true
			count(r)
		}
	}
	err := v.log.file.transact(false, func(projects *bolt.Bucket) error {
		all, err := shelves(projects, "")
		s := h.span()
		for _, sh := range all {
			rows := sh.rows(calls).Cursor()
			for k, stored := rows.Seek(s.first[:]); k != nil && bytes.Compare(k, s.end[:]) < 0; k, stored = rows.Next() {
				r, err := unseal(sh.project, calls, k, stored)
				if err != nil {
					return err
				}
				if !inMemory[r.place] {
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
func (d *digest) update(ctx context.Context, l *Log, since hour) error {
	l.mu.Lock()
	maps.Copy(d.stale, l.touched)
	l.touched = map[hour]bool{}
	l.mu.Unlock()
	v := l.view(calls, Query{Tail: 1}, nil)
	v.first = key{} // what has expired counts again if the retention grows
	for h := range d.stale {
		maps.DeleteFunc(d.firsts, func(_ visit, first key) bool { return first.hour() >= h })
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

// touch notes that a row has changed or gone. The caller holds mu.
func (l *Log) touch(at place) {
	if at.table != calls {
		return
	}
	if l.touched != nil {
		l.touched[at.key.hour()] = true
	}
	for watcher := range l.watchers {
		signal(watcher)
	}
}

// withDigest lends fn the digest, right from the hour of since on.
func (l *Log) withDigest(ctx context.Context, since key, fn func(*digest) error) error {
	l.digesting.Lock()
	defer l.digesting.Unlock()
	defer l.forget.Reset(keepDigest)
	if notice := l.file.notice.Load(); l.digest == nil || l.digest.notice != notice {
		l.digest = &digest{
			ids: map[series]int{}, hours: map[hour]string{}, from: afterLastHour, stale: map[hour]bool{},
			firsts: map[visit]key{}, notice: notice,
		}
	}
	if err := l.digest.update(ctx, l, since.hour()); err != nil {
		return err
	}
	return fn(l.digest)
}

// dropDigest gives the digest's memory back, unless someone watches the log.
func (l *Log) dropDigest() {
	l.digesting.Lock()
	defer l.digesting.Unlock()
	l.mu.Lock()
	unused := l.digest != nil && len(l.watchers) == 0
	if unused {
		l.digest, l.touched = nil, nil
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
		l.forget.Reset(keepDigest)
	}
}
