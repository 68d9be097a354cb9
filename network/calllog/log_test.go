package calllog

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

// clock stands still until a test moves it.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time          { return epoch.Add(time.Duration(c.elapsed.Load())) }
func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "calls.db") }

func open(t testing.TB, path string, opts Options) *Log {
	t.Helper()
	l, err := Open(path, opts)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

// call returns a call that has ended.
func call(project, host string) Call {
	return Call{
		ID: NewID(), Project: project, Command: "npm install", Process: "node", Package: "left-pad@1.3.0",
		Protocol: "tcp", Host: host, Address: "198.51.100.7", Port: 443, Rule: "mode log",
		BytesSent: 1000, BytesReceived: 50000, Duration: 80 * time.Millisecond, Count: 1,
	}
}

func blocked(c Call) Call {
	c.Blocked, c.Rule, c.BytesSent, c.BytesReceived, c.Duration = true, "mode deny", 0, 0, 0
	return c
}

// opening returns c as it was recorded when it opened.
func opening(c Call) Call {
	c.BytesSent, c.BytesReceived, c.Duration = 0, 0, 0
	return c
}

func numbered(i int) string { return fmt.Sprintf("h%d.example.test", i) }

func read(t testing.TB, l *Log, q Query) (rows []Call) {
	t.Helper()
	must(t, l.Calls(t.Context(), q, func(c Call) error { rows = append(rows, c); return nil }))
	return rows
}

func readCommands(t testing.TB, l *Log, q Query) (rows []Command) {
	t.Helper()
	must(t, l.Commands(t.Context(), q, func(c Command) error { rows = append(rows, c); return nil }))
	return rows
}

func sum(rows []Call) (total Call) {
	for _, c := range rows {
		total.add(c.tally())
	}
	return total
}

func hostsOf(rows []Call) string {
	hosts := make([]string, len(rows))
	for i, c := range rows {
		hosts[i] = c.Host
	}
	return strings.Join(hosts, " ")
}

func TestRowsKeepEveryFieldInMemoryAndOnDisk(t *testing.T) {
	path := tempPath(t)
	l := open(t, path, Options{})
	c := call("/shop", "api.example.test")
	c.Time, c.Blocked, c.Count = epoch, true, 3
	cmd := Command{NewID(), epoch, "/shop", "npm install", true, "ask", true, -1, time.Second, nil, 0}
	l.Record(c)
	l.RecordCommand(cmd)
	for _, where := range []string{"memory", "disk"} {
		if got := read(t, l, Query{}); !slices.Equal(got, []Call{c}) {
			t.Errorf("in %s: got %+v, want %+v", where, got, c)
		}
		if got := readCommands(t, l, Query{Host: "ignored", BlockedOnly: true}); !reflect.DeepEqual(got, []Command{cmd}) {
			t.Errorf("in %s: got %+v, want %+v", where, got, cmd)
		}
		must(t, l.Close())
		l = open(t, path, Options{})
	}
}

func TestRecordingAnIDAgainReplacesItsRow(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	c := call("/shop", "first.example.test")
	c.Time = epoch
	l.Record(opening(c))
	l.RecordCommand(Command{ID: 7, Time: epoch, Project: "/shop"})
	must(t, l.Flush())

	c.Host, c.Blocked, c.Time = "second.example.test", true, epoch.Add(time.Minute)
	l.Record(c)
	l.RecordCommand(Command{ID: 7, Project: "/shop", Finished: true})
	c.Time = epoch
	for range 2 {
		for q, want := range map[Query][]Call{
			{}: {c}, {Host: c.Host}: {c}, {BlockedOnly: true}: {c}, {Host: "first.example.test"}: nil,
		} {
			if got := read(t, l, q); !slices.Equal(got, want) {
				t.Errorf("%+v: got %+v, want %+v", q, got, want)
			}
		}
		if got := readCommands(t, l, Query{}); len(got) != 1 || !got[0].Finished {
			t.Errorf("commands: got %+v, want one that has finished", got)
		}
		must(t, l.Flush())
	}
}

func TestQueriesAgreeWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	l := open(t, tempPath(t), Options{})
	var all []Call
	for i := range 3 * pageRows {
		c := call(pick("/a", "/a/b", "/c"), pick("example.test", "api.example.test", "a.b.example.test", "notexample.test"))
		c.Time, c.Blocked = epoch.Add(time.Duration(random.IntN(1000))*time.Second), random.IntN(4) == 0
		l.Record(c)
		all = append(all, c)
		if i == 2*pageRows {
			// What follows stays in memory, between the rows of the file.
			must(t, l.Flush())
			l.writing.Lock()
			defer l.writing.Unlock()
		}
	}
	slices.SortStableFunc(all, func(a, b Call) int { return a.Time.Compare(b.Time) })
	matches := map[string][]string{
		"":                  {"example.test", "api.example.test", "a.b.example.test", "notexample.test"},
		"example.test":      {"example.test"},
		"API.Example.Test.": {"api.example.test"},
		"*.example.test":    {"api.example.test", "a.b.example.test"},
		"absent.test":       nil,
	}
	for range 200 {
		q := Query{
			Project:     pick("", "", "/a", "/absent"),
			Host:        pick("", "", "", "example.test", "API.Example.Test.", "*.example.test", "absent.test"),
			BlockedOnly: random.IntN(4) == 0,
			Since:       []time.Time{{}, {}, epoch.Add(300 * time.Second), epoch.AddDate(900, 0, 0)}[random.IntN(4)],
			Tail:        []int{0, 0, 1, 100, pageRows, pageRows + 1, 2 * pageRows, 1 << 40}[random.IntN(8)],
		}
		want := slices.DeleteFunc(slices.Clone(all), func(c Call) bool {
			return (q.Project != "" && c.Project != q.Project) || !slices.Contains(matches[q.Host], c.Host) ||
				(q.BlockedOnly && !c.Blocked) || c.Time.Before(q.Since)
		})
		if q.Tail > 0 {
			want = want[max(0, len(want)-q.Tail):]
		}
		if got := read(t, l, q); !slices.Equal(got, want) {
			t.Fatalf("%+v: got %d rows, want %d, in the same order", q, len(got), len(want))
		}
	}
}

func TestReaderHoldsNothingWhileItsCallbackRuns(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	l.Record(call("/shop", "first.test"))
	must(t, l.Flush())
	enough := errors.New("enough")
	err := l.Calls(t.Context(), Query{}, func(Call) error {
		// Enough to make bbolt map the file again, which waits for every reader.
		for i := range 1000 {
			l.Record(call("/shop", numbered(i)))
		}
		must(t, l.Flush())
		return enough
	})
	if !errors.Is(err, enough) {
		t.Errorf("got %v, want the callback's error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := l.Calls(ctx, Query{}, func(Call) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestRecordingDoesNotWaitForTheDisk(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	l.file.mu.Lock()
	l.Record(call("/shop", "api.test"))
	l.RecordCommand(Command{Project: "/shop", Finished: true})
	l.file.mu.Unlock()
	if got := hostsOf(read(t, l, Query{})); got != "api.test" {
		t.Errorf("got %q", got)
	}
}

func TestRowsAreWrittenUnaskedAndAnIdleLogRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempPath(t)
		var ticks atomic.Int64
		l := open(t, path, Options{Now: func() time.Time { ticks.Add(1); return epoch }})
		l.Record(call("/shop", "api.test"))
		time.Sleep(time.Second)
		if data, _ := os.ReadFile(path); !strings.Contains(string(data), "api.test") {
			t.Error("the row is not in the file")
		}
		before := ticks.Load()
		time.Sleep(24 * time.Hour)
		if ticks.Load() != before {
			t.Error("the writer ran with nothing to write")
		}
	})
}

func TestTextIsBoundedAndPrintable(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	long := "\x1b[2J" + strings.Repeat("😀", 1<<16)
	l.Record(Call{Project: long, Command: long, Process: long, Package: long, Protocol: long, Host: long, Address: long, Rule: long})
	l.RecordCommand(Command{Project: long, Line: long, Mode: long})
	must(t, l.Flush())
	c, cmd := read(t, l, Query{Project: long})[0], readCommands(t, l, Query{Project: long})[0]
	for _, s := range []string{c.Command, c.Process, c.Package, c.Protocol, c.Host, c.Address, c.Rule, cmd.Line, cmd.Mode} {
		if len(s) > 4*maxLine || !strings.HasPrefix(s, `\x1b[2J😀`) {
			t.Errorf("got %d bytes that begin %.20q", len(s), s)
		}
	}
}

func TestHostsSumsUpOneProject(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	l.Record(call("/shop", "b.test"))
	l.Record(Call{Project: "/shop", Host: "B.test.", Port: 80, Blocked: true, Package: "a@1", Count: 2})
	l.Record(Call{Project: "/shop", Address: "198.51.100.9"})
	l.Record(Call{Project: "/shop", Host: OtherHosts})
	l.Record(call("/blog", "c.test"))
	got, err := l.Hosts("/shop")
	must(t, err)
	want := []HostSummary{
		{Host: "198.51.100.9", Allowed: 1},
		{Host: "b.test", Ports: []uint16{80, 443}, Allowed: 1, Blocked: 2, Packages: []string{"a@1", "left-pad@1.3.0"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRetentionHidesThenRemovesOldRows(t *testing.T) {
	var clock clock
	l := open(t, tempPath(t), Options{Retention: 48 * time.Hour, Now: clock.now})
	for range batchRows + 1 {
		l.Record(call("/old", "old.test"))
	}
	l.RecordCommand(Command{Project: "/shop"})
	clock.advance(24 * time.Hour)
	l.Record(call("/shop", "new.test"))
	must(t, l.Flush())
	if got := len(read(t, l, Query{})); got != batchRows+2 {
		t.Fatalf("%d rows before any has expired", got)
	}

	clock.advance(25 * time.Hour)
	if got := hostsOf(read(t, l, Query{})); got != "new.test" {
		t.Errorf("before a write: got %.40q", got)
	}
	l.SetRetention(Retention{Default: 47 * time.Hour})
	must(t, l.Flush())
	l.SetRetention(Retention{})
	if got := hostsOf(read(t, l, Query{})); got != "new.test" || readCommands(t, l, Query{}) != nil {
		t.Errorf("after a write: got %.40q and %v", got, readCommands(t, l, Query{}))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.projects["/old"] != nil {
		t.Error("an idle project is still in memory")
	}
}

func TestClosedLogRefusesReaders(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	must(t, l.Close())
	l.Record(call("/shop", "late.test"))
	must(t, l.Flush())
	if _, err := l.Hosts("/shop"); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
}

func TestAProjectsOwnRetentionLeavesTheOthersAlone(t *testing.T) {
	var clock clock
	l := open(t, tempPath(t), Options{Now: clock.now})
	for _, name := range []string{"short", "usual", "long"} {
		l.Record(call("/"+name, name+".test"))
	}
	l.SetRetention(Retention{Default: 10 * time.Hour, Projects: map[string]time.Duration{"/short": time.Hour, "/long": 100 * time.Hour}})
	for _, want := range []int{2, 1} {
		clock.advance(6 * time.Hour)
		l.RecordCommand(Command{Project: "/usual"})
		must(t, l.Flush())
		if got := read(t, l, Query{}); len(got) != want || len(read(t, l, Query{Project: "/long"})) != 1 {
			t.Errorf("got %s, want %d rows with that of /long", hostsOf(got), want)
		}
	}
}
