package calllog

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/fend-dev/fend/internal/facts"
)

const (
	defaultMaxBytes = 256 << 20
	// batchDelay is how long a row waits for others, and so what a crash can lose.
	batchDelay = 200 * time.Millisecond
	retryDelay = 5 * time.Second
	// batchRows bounds a transaction: its memory, and how long a reader waits.
	batchRows = 2048
)

// ErrClosed is the error of a [Log] that has been closed.
var ErrClosed = errors.New("the log is closed")

// Options configure a [Log]. The zero value works.
type Options struct {
	// Retention is how long a row is kept. Zero sets no limit.
	Retention time.Duration
	// MaxBytes is the room for rows in the file, 256 MiB by default.
	MaxBytes int64
	Logger   *slog.Logger
	Now      func() time.Time
}

// Log is the call log. Its methods may be called from any goroutine.
type Log struct {
	file     *file
	maxBytes int64
	logger   *slog.Logger
	now      func() time.Time

	wake    chan struct{}
	closing chan struct{}
	writer  sync.WaitGroup
	// writing is held for the whole of a Flush.
	writing sync.Mutex

	sumsMu    sync.Mutex // guards sums, and is taken before the other locks
	sums      *hourlySums
	dropTimer *time.Timer // calls dropSums

	// mu is never held across I/O.
	mu           sync.Mutex
	projects     map[string]*project
	followers    map[*follower]struct{}
	watchers     map[chan struct{}]struct{}
	changedHours map[hour]bool // since sums was updated; nil while sums is
	retention    Retention
	trimDue      bool
	failure      error // of the last write
	dropped      int   // commands
	closed       bool
}

// Open opens the log at path, in a folder that exists, creating it if need be.
// It refuses a file of a newer format. A damaged file or a full disk is no
// error: see [Log.Trouble].
func Open(path string, opts Options) (*Log, error) {
	l := &Log{
		maxBytes:  cmp.Or(max(opts.MaxBytes, 0), defaultMaxBytes),
		logger:    cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		now:       opts.Now,
		wake:      make(chan struct{}, 1),
		closing:   make(chan struct{}),
		projects:  map[string]*project{},
		followers: map[*follower]struct{}{},
		watchers:  map[chan struct{}]struct{}{},
	}
	if l.now == nil {
		l.now = time.Now
	}
	l.file = &file{path: path, logger: l.logger, now: l.now}
	err := l.transactWithRecovery(false, func(*bolt.Bucket) error { return nil })
	if err != nil && !isDiskFull(err) {
		return nil, err
	}
	l.failure = err
	l.dropTimer = time.AfterFunc(keepSums, l.dropSums)
	l.SetRetention(Retention{Default: opts.Retention})
	l.writer.Go(l.writeInBatches)
	return l, nil
}

// transactWithRecovery runs fn, and runs it again on a fresh file if the file proves damaged.
func (l *Log) transactWithRecovery(writable bool, fn func(projects *bolt.Bucket) error) error {
	err := l.file.transact(writable, fn)
	if errors.Is(err, errDamaged) {
		err = l.file.transact(writable, fn)
	}
	return l.file.explain(err)
}

// Trouble returns what a reader of the log should be told, if anything: that a
// damaged file was set aside, or that rows cannot be written.
func (l *Log) Trouble() (trouble facts.LogTrouble, found bool) {
	if path := l.file.setAsideAs.Load(); path != nil {
		trouble.SetAside = *path
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		trouble.WriteError = l.failure.Error()
	}
	trouble.Dropped = l.dropped
	return trouble, trouble != facts.LogTrouble{}
}

// Record logs c, without waiting for the disk or for a reader. Text is cut to
// length and made printable. A row keeps the Time that it was first given.
func (l *Log) Record(c Call) {
	now := l.now()
	c = c.bounded()
	c.ID, c.Time = identify(c.ID, c.Time, now)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.project(c.Project, now).recordCall(c, l.emit)
	}
}

// RecordCommand logs c, as [Log.Record] logs a call.
func (l *Log) RecordCommand(c Command) {
	now := l.now()
	c = c.bounded()
	c.ID, c.Time = identify(c.ID, c.Time, now)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && !l.project(c.Project, now).recordCommand(c, l.emit) {
		l.dropped++
	}
}

// identify fills in an ID or a time that the caller left out.
func identify(id uint64, t, now time.Time) (uint64, time.Time) {
	if id == 0 {
		id = NewID()
	}
	if t.IsZero() {
		t = now
	}
	return id, t
}

func (l *Log) project(name string, now time.Time) *project {
	p := l.projects[name]
	if p == nil {
		p = &project{budgets: budgets{share: share(l.maxBytes)}}
		l.projects[name] = p
	}
	p.advance(now)
	return p
}

func (l *Log) emit(c change) {
	l.projects[c.project].addUnwritten(c.row)
	for f := range l.followers {
		f.enqueue(c)
	}
	l.markChanged(c.rowID)
	signal(l.wake)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// writeInBatches runs until Close. With nothing to write it has no timer.
func (l *Log) writeInBatches() {
	for delay := batchDelay; ; {
		select {
		case <-l.wake:
		case <-l.closing:
			return
		}
		select {
		case <-time.After(delay):
		case <-l.closing:
			return
		}
		err := l.Flush()
		if err == nil {
			delay = batchDelay
			continue
		}
		if delay != retryDelay {
			l.logger.Error("cannot write the call log", "error", err)
		}
		delay = retryDelay
		signal(l.wake)
	}
}

// Flush returns once all that was recorded before it is safe on the disk. After
// an error the rows stay in memory, where readers see them, and are tried again.
func (l *Log) Flush() error {
	l.writing.Lock()
	defer l.writing.Unlock()

	l.mu.Lock()
	var rows []row
	for _, p := range l.projects {
		for at, value := range p.unwritten {
			rows = append(rows, row{at, value})
		}
	}
	now := l.now()
	maps.DeleteFunc(l.projects, func(_ string, p *project) bool { return p.idle(now) })
	retention, trimDue := l.retention, l.trimDue
	l.trimDue = false
	l.mu.Unlock()
	if len(rows) == 0 && !trimDue {
		return nil
	}

	slices.SortFunc(rows, byKey)
	err := l.write(rows, func(project string) key { return retention.expiry(project, now) })

	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
	l.trimDue = l.trimDue || err != nil
	return err
}

// write stores rows and trims the file. On a full disk it stores what fits.
func (l *Log) write(rows []row, expiry func(project string) key) error {
	for size, more := batchRows, true; more || len(rows) > 0; {
		batch := rows[:min(size, len(rows))]
		err := l.transactWithRecovery(true, func(projects *bolt.Bucket) (err error) {
			if err = putAll(projects, batch); err == nil {
				more, err = trim(projects, expiry, l.maxBytes, l.trimmed)
			}
			return err
		})
		if isDiskFull(err) && len(batch) > 1 {
			size = max(1, len(batch)/4)
			continue
		}
		if err != nil {
			return err
		}
		rows = rows[len(batch):]
		l.mu.Lock()
		for _, r := range batch {
			l.projects[r.project].written(r)
		}
		l.mu.Unlock()
	}
	return nil
}

func (l *Log) trimmed(at rowID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markChanged(at)
}

// Close writes what is unwritten and ends every follower. What is recorded
// afterwards is dropped.
func (l *Log) Close() error {
	l.mu.Lock()
	closed := l.closed
	l.closed = true
	l.mu.Unlock()
	if closed {
		return nil
	}
	close(l.closing)
	l.writer.Wait()
	l.dropTimer.Stop()
	return errors.Join(l.Flush(), l.file.close())
}
