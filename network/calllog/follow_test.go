package calllog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// follow runs a follower that receives from proceed before each row. It returns a function
// that takes what has arrived, and the follower's result.
func follow(t *testing.T, l *Log, q Query, proceed <-chan struct{}) (take func() []Call, result <-chan error) {
	var mu sync.Mutex
	var rows []Call
	done := make(chan error, 1)
	go func() {
		done <- l.Follow(t.Context(), q, func(c Call) error {
			if proceed != nil {
				<-proceed
			}
			mu.Lock()
			defer mu.Unlock()
			rows = append(rows, c)
			return nil
		})
	}()
	synctest.Wait()
	return func() (taken []Call) {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		taken, rows = rows, nil
		return taken
	}, done
}

func TestFollowDeliversEachCallOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, tempPath(t), Options{})
		l.Record(call("/shop", "before-tail.test"))
		l.Record(call("/shop", "history.test"))
		take, result := follow(t, l, Query{Project: "/shop", Tail: 1}, nil)
		if got := hostsOf(take()); got != "history.test" {
			t.Errorf("history: %q", got)
		}

		short := call("/shop", "short.test")
		l.Record(opening(short))
		l.Record(call("/blog", "elsewhere.test"))
		time.Sleep(settleTime / 2)
		l.Record(short)
		if got := take(); len(got) != 1 || got[0].BytesReceived != short.BytesReceived {
			t.Errorf("a short call: %+v", got)
		}

		long := call("/shop", "long.test")
		l.Record(opening(long))
		time.Sleep(settleTime)
		if got := hostsOf(take()); got != "long.test" {
			t.Errorf("an open call: %q", got)
		}
		l.Record(long)
		l.Record(opening(call("/shop", "last.test")))
		must(t, l.Close())
		if got, err := hostsOf(take()), <-result; got != "last.test" || !errors.Is(err, ErrClosed) {
			t.Errorf("at the end: %q, %v", got, err)
		}
	})
}

func TestFollowerOfBlockedCallsHearsOfOneCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, tempPath(t), Options{})
		take, _ := follow(t, l, Query{BlockedOnly: true}, nil)
		c := call("/shop", "cut-off.test")
		l.Record(opening(c))
		time.Sleep(time.Minute)
		l.Record(blocked(c))
		l.Record(blocked(c))
		if got := take(); len(got) != 1 || !got[0].Blocked {
			t.Errorf("got %+v", got)
		}
	})
}

func TestSlowFollowerMissesAndRepeatsNothing(t *testing.T) {
	for name, maxBytes := range map[string]int64{"own rows": 0, "folded rows": 16 * small} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := open(t, tempPath(t), Options{MaxBytes: maxBytes})
				record := func() {
					for i := range 2 * pageRows {
						l.Record(call("/shop", numbered(i%3)))
					}
					must(t, l.Flush())
				}
				record()
				proceed := make(chan struct{})
				take, _ := follow(t, l, Query{}, proceed)
				record() // while it is stuck in the first page of its history
				close(proceed)
				time.Sleep(settleTime)
				record()
				time.Sleep(settleTime)
				got, want := take(), read(t, l, Query{})
				if sum(got) != sum(want) || sum(got).Count != 6*pageRows || (maxBytes == 0 && !slices.Equal(got, want)) {
					t.Errorf("got %d rows that sum to %+v, want %+v", len(got), sum(got), sum(want))
				}
			})
		})
	}
}

func TestFollowerTooFarBehindIsTold(t *testing.T) {
	f := &follower{view: &view{table: calls}, waiting: map[rowID]*delivery{}}
	for id := range uint64(maxBehind + 10) {
		f.enqueue(change{row: row{rowID: rowID{table: calls, key: keyOf(epoch, id)}}, first: true, ended: true})
	}
	for id := range uint64(maxBehind) {
		if d, _, err := f.next(false); err != nil || d.key.id() != id {
			t.Fatalf("row %d: got %v, %v", id, d, err)
		}
	}
	if _, _, err := f.next(false); !errors.Is(err, errBehind) {
		t.Errorf("got %v, want errBehind", err)
	}
}

func TestFollowCommands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, tempPath(t), Options{})
		ctx, cancel := context.WithCancel(t.Context())
		var got []Command
		result := make(chan error)
		go func() {
			result <- l.FollowCommands(ctx, Query{}, func(c Command) error { got = append(got, c); return nil })
		}()
		synctest.Wait()
		l.RecordCommand(Command{ID: 1, Line: "false"})
		l.RecordCommand(Command{ID: 2, Line: "npm run dev"})
		l.Record(call("/shop", "api.test"))
		l.RecordCommand(Command{ID: 1, Line: "false", Finished: true, Status: 1})
		time.Sleep(2 * settleTime)
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) || len(got) != 2 || got[0].Status != 1 || got[1].Finished {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
