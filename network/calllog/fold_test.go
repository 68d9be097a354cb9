package calllog

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"
)

// small is a MaxBytes whose budgets a few dozen calls use up.
const small = 1 << 20

func TestHeavyUseKeepsARowForEachCall(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	var connections sync.WaitGroup
	for i := range 2000 {
		connections.Go(func() {
			c := call("/shop", numbered(i))
			l.Record(opening(c))
			l.Record(c)
		})
	}
	connections.Wait()
	must(t, l.Flush())
	rows := read(t, l, Query{})
	if total := sum(rows); len(rows) != 2000 || total.Count != 2000 || total.BytesSent != 2000*1000 {
		t.Errorf("got %d rows that sum to %+v", len(rows), total)
	}
}

func TestFloodIsFoldedAndLosesNoCount(t *testing.T) {
	for name, host := range map[string]func(int) string{
		"one host":       func(int) string { return "flood.test" },
		"distinct hosts": numbered,
	} {
		t.Run(name, func(t *testing.T) {
			var clock clock
			l := open(t, tempPath(t), Options{MaxBytes: small, Now: clock.now})
			for round := range 5 {
				var flood []Call
				for i := range 1000 {
					flood = append(flood, call("/shop", host(round*1000+i)))
					l.Record(opening(flood[i]))
				}
				must(t, l.Flush())
				clock.advance(foldWindow)
				for _, c := range flood {
					l.Record(c)
				}
			}
			rows := read(t, l, Query{})
			if total := sum(rows); len(rows) > 100 || total.Count != 5000 || total.BytesReceived != 5000*50000 {
				t.Errorf("got %d rows that sum to %+v", len(rows), total)
			}
		})
	}
}

func TestFloodDoesNotHideABlockedCallToANewHost(t *testing.T) {
	for name, flood := range map[string]func(int) Call{
		"allowed, to distinct hosts": func(i int) Call { return call("/shop", numbered(i)) },
		"blocked, to one host":       func(int) Call { return blocked(call("/shop", "flood.test")) },
		"blocked, to every port": func(i int) Call {
			c := blocked(call("/shop", "flood.test"))
			c.Port = uint16(i)
			return c
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := open(t, tempPath(t), Options{MaxBytes: small})
			for i := range 2000 {
				l.Record(flood(i))
			}
			l.Record(blocked(call("/shop", "new.test")))
			cutOff := call("/shop", "cut-off.test")
			l.Record(opening(cutOff))
			l.Record(blocked(cutOff))
			for _, host := range []string{"new.test", "cut-off.test"} {
				if rows := read(t, l, Query{Host: host}); len(rows) != 1 || !rows[0].Blocked || rows[0].Count != 1 {
					t.Errorf("%s: got %+v", host, rows)
				}
			}
			if got := sum(read(t, l, Query{})).Count; got != 2002 {
				t.Errorf("counted %d calls", got)
			}
		})
	}
}

func TestBudgetsRefill(t *testing.T) {
	var clock clock
	l := open(t, tempPath(t), Options{MaxBytes: small, Now: clock.now})
	for i := range 200 {
		l.Record(call("/shop", numbered(i)))
	}
	if rows := read(t, l, Query{Host: numbered(199)}); rows != nil {
		t.Fatalf("the flood was not folded: %+v", rows)
	}
	clock.advance(refillTime / 4)
	c := call("/shop", "later.test")
	l.Record(c)
	if rows := read(t, l, Query{Host: c.Host}); len(rows) != 1 || rows[0].ID != c.ID {
		t.Errorf("got %+v, want a row of its own", rows)
	}
}

func TestMemoryIsBoundedWhileNothingCanBeWritten(t *testing.T) {
	var clock clock
	l := open(t, tempPath(t), Options{MaxBytes: 16 << 20, Now: clock.now})
	l.writing.Lock()
	defer l.writing.Unlock()
	const flood = 3 * rememberedOpen
	for i := range flood {
		l.Record(Call{Project: "/shop", Host: numbered(i)})
		clock.advance(time.Minute)
	}
	for range 2 * maxBacklog {
		l.RecordCommand(Command{Project: "/shop", Finished: true})
	}
	p := l.projects["/shop"]
	if rows, ids := len(p.unwritten)+len(p.folds), len(p.open.current)+len(p.open.previous); rows > 3*maxBacklog || ids > 2*rememberedOpen {
		t.Errorf("holding %d rows and %d IDs", rows, ids)
	}
	if got := sum(read(t, l, Query{})).Count; got != flood {
		t.Errorf("counted %d calls of %d", got, flood)
	}
	if got, want := notice(l), fmt.Sprint(maxBacklog, " commands could not be logged"); got != want {
		t.Errorf("notice %q, want %q", got, want)
	}
}

// flood spends all of each project's budgets, again and again for that long.
func flood(t *testing.T, l *Log, clock *clock, length time.Duration, projects ...string) {
	t.Helper()
	for range length / refillTime {
		clock.advance(refillTime)
		for _, project := range projects {
			for i := range 70 {
				l.Record(call(project, numbered(i)))
				l.Record(blocked(call(project, numbered(i))))
			}
		}
		must(t, l.Flush())
	}
}

func TestFloodSparesOtherProjectsAndADayOfItsOwn(t *testing.T) {
	var clock clock
	l := open(t, tempPath(t), Options{MaxBytes: small, Now: clock.now})
	flood(t, l, &clock, 24*time.Hour, "/neighbour")
	neighbour := read(t, l, Query{Project: "/neighbour"})
	l.Record(call("/shop", "evidence.test"))

	flood(t, l, &clock, 24*time.Hour, "/shop")
	if read(t, l, Query{Host: "evidence.test"}) == nil {
		t.Error("a day's flood erased the project's own history")
	}
	flood(t, l, &clock, 7*24*time.Hour, "/shop")
	if read(t, l, Query{Host: "evidence.test"}) != nil {
		t.Error("a week's flood did not reach the size limit")
	}
	if got := read(t, l, Query{Project: "/neighbour"}); !slices.Equal(got, neighbour) {
		t.Errorf("the neighbour has %d rows of its %d", len(got), len(neighbour))
	}
}

func TestFileStaysNearItsLimitWhenEveryProjectFloods(t *testing.T) {
	var clock clock
	path := tempPath(t)
	l := open(t, path, Options{MaxBytes: small, Now: clock.now})
	l.Record(call("/quiet", "kept.test"))
	flood(t, l, &clock, 4*24*time.Hour, "/a", "/b", "/c", "/d", "/e", "/f")
	info, err := os.Stat(path)
	must(t, err)
	// At this size, bbolt's copies of the pages that it is changing weigh a lot.
	if info.Size() < small/2 || info.Size() > 2*small {
		t.Errorf("the file has %d bytes, for a limit of %d", info.Size(), small)
	}
	if got := hostsOf(read(t, l, Query{Project: "/quiet"})); got != "kept.test" {
		t.Errorf("the quiet project has %q", got)
	}
}

func TestSizeLimitCutsOnlyTheLargest(t *testing.T) {
	for _, c := range []struct {
		sizes []int64
		want  int64
	}{
		{nil, 25},
		{[]int64{90}, 25},
		{[]int64{25, 25, 25, 25}, 25},
		{[]int64{25, 25, 25, 25, 4}, 24},
		{[]int64{25, 25, 25, 25, 25}, 20},
		{[]int64{10, 10, 10, 10, 10, 10, 10, 10, 10, 25}, 10},
	} {
		if got := projectSizeLimit(c.sizes, 100); got != c.want {
			t.Errorf("ceiling(%v, 100) = %d, want %d", c.sizes, got, c.want)
		}
	}
}
