package calllog

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func summed(t testing.TB, l *Log, f Filter) Summary {
	t.Helper()
	sum, err := l.Sum(t.Context(), f, time.UTC)
	must(t, err)
	return sum
}

func counted(sum Summary) (total int64) {
	for _, t := range sum.Totals {
		total += t.Count
	}
	return total
}

// paged reads every page, and returns the entries oldest first.
func paged(t *testing.T, l *Log, f Filter) (all []Entry) {
	t.Helper()
	for from := ""; ; {
		page, next, err := l.Page(t.Context(), f, from, 97)
		must(t, err)
		if all, from = append(all, page...), next; next == "" {
			slices.Reverse(all)
			return all
		}
	}
}

// expectAgreement checks each way of reading f against the calls that it should select.
func expectAgreement(t *testing.T, l *Log, f Filter, want, all []Call) {
	t.Helper()
	firsts := map[projectHost]Call{}
	for _, c := range slices.Backward(all) {
		firsts[projectHost{c.Project, c.Host}] = c
	}
	var each []Call
	must(t, l.Each(t.Context(), f, func(c Call) error { each = append(each, c); return nil }))
	same := func(e Entry, c Call) bool {
		return e.Call == c && e.First == (firsts[projectHost{c.Project, c.Host}] == c)
	}
	if pages := paged(t, l, f); !slices.Equal(each, want) || !slices.EqualFunc(pages, want, same) {
		t.Fatalf("%+v: Each has %d calls and the pages %d; want %d, alike", f, len(each), len(pages), len(want))
	}

	sum := summed(t, l, f)
	bars, totals := make([]Bar, len(sum.Bars)), map[series]Total{}
	for _, c := range want {
		bar := &bars[c.Time.Sub(sum.Edges[0])/sum.Step]
		bar.Blocked, bar.Allowed = bar.Blocked+bit(c.Blocked), bar.Allowed+bit(!c.Blocked)
		old := totals[c.series()]
		totals[c.series()] = Total{
			c.Project, c.Host, c.Package, c.series().address, c.Port, c.Blocked,
			old.Count + 1, old.BytesSent + c.BytesSent, old.BytesReceived + c.BytesReceived, firsts[projectHost{c.Project, c.Host}].Time, c.Time,
		}
	}
	if !slices.Equal(sum.Bars, bars) || len(sum.Totals) != len(totals) {
		t.Fatalf("%+v: got %v and %d totals, want %v and %d", f, sum.Bars, len(sum.Totals), bars, len(totals))
	}
	for _, got := range sum.Totals {
		if want := totals[series{got.Project, got.Host, got.Package, got.Address, got.Port, got.Blocked}]; got != want {
			t.Fatalf("%+v: got %+v, want %+v", f, got, want)
		}
	}
}

func TestPagesAndSumsAgreeWithAPlainListWhileItGrows(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	const length = 50 * time.Hour
	moment := func() time.Time { return epoch.Add(time.Duration(random.IntN(int(length/time.Second))) * time.Second) }
	l := open(t, tempPath(t), Options{Now: func() time.Time { return epoch.Add(length) }})
	hosts := map[string][]string{
		"": {"example.test", "api.example.test", "rare.test"}, "EXAMPLE": {"example.test", "api.example.test"},
		`"example.test"`: {"example.test"}, "*.example.test": {"api.example.test"}, "rare": {"rare.test"}, `""`: nil,
	}
	packages := map[string][]string{"": {"", "Pad@1", "left-pad@1"}, "pad": {"Pad@1", "left-pad@1"}, `"pad@1"`: {"Pad@1"}, `""`: {""}}

	var all []Call
	for round := range 120 {
		for i := range 10 {
			c := call(pick("/a", "/b"), pick("example.test", "api.example.test"))
			c.Time, c.Package, c.Blocked = moment(), pick(packages[""]...), random.IntN(4) == 0
			if round%30 == 0 && i == 0 {
				c.Host = "rare.test"
			}
			l.Record(c)
			all = append(all, c)
		}
		// A row that changes, as one does when its call is cut off.
		changed := &all[len(all)-1]
		changed.Blocked, changed.BytesSent = true, 7
		if round%7 == 0 {
			must(t, l.Flush())
		}
		l.Record(*changed)
		slices.SortFunc(all, func(a, b Call) int { return byKey(a.row(), b.row()) })

		f := Filter{
			Project: pick("", "", "/a"), Host: pick("", "", "EXAMPLE", `"example.test"`, "*.example.test", "rare", `""`),
			Package: pick("", "", "", "pad", `"pad@1"`, `""`), AllowedOnly: round%5 == 0, BlockedOnly: round%5 == 1,
		}
		if random.IntN(2) == 0 {
			f.Since = moment()
		}
		if random.IntN(3) == 0 {
			f.Until = moment()
		}
		expectAgreement(t, l, f, slices.DeleteFunc(slices.Clone(all), func(c Call) bool {
			return (f.Project != "" && c.Project != f.Project) || !slices.Contains(hosts[f.Host], c.Host) ||
				!slices.Contains(packages[f.Package], c.Package) || (f.AllowedOnly && c.Blocked) || (f.BlockedOnly && !c.Blocked) ||
				c.Time.Before(f.Since) || (!f.Until.IsZero() && !c.Time.Before(f.Until))
		}), all)
	}
}

func TestSumsFollowExpiryTrimmingAndDamage(t *testing.T) {
	var clock clock
	path := tempPath(t)
	l := open(t, path, Options{MaxBytes: 256 << 10, Now: clock.now})
	expectRows := func(when string, atMost int) {
		t.Helper()
		l.writing.Lock() // or the writer may trim between the two readings
		defer l.writing.Unlock()
		if got, rows := counted(summed(t, l, Filter{})), len(read(t, l, Query{})); got != int64(rows) || rows > atMost || rows == 0 {
			t.Fatalf("%s: the sum is %d, of %d rows, where up to %d are left", when, got, rows, atMost)
		}
	}
	for i := range 400 {
		l.Record(call("/shop", numbered(i)))
		clock.advance(25 * time.Minute)
		if i%50 == 0 {
			expectRows("before a write", i+1)
			must(t, l.Flush())
		}
	}
	must(t, l.Flush())
	expectRows("trimmed", 399)
	l.SetRetention(Retention{Default: 10 * time.Hour})
	expectRows("expired", 24)

	must(t, l.Flush())
	overwrite(t, path, noise(1, len(contents(t, path))))
	l.Record(call("/shop", "after.test"))
	must(t, l.Flush())
	expectRows("set aside", 1)
}

func TestSumReadsAnHourOnce(t *testing.T) {
	var clock clock
	l := open(t, tempPath(t), Options{Now: clock.now})
	for range 48 {
		l.Record(call("/shop", "api.test"))
		clock.advance(time.Hour)
	}
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Sum(gaveUp, Filter{}, time.UTC); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the context's error", err)
	}
	summed(t, l, Filter{})
	// Were the hour read again, its call would count again.
	delete(l.sums.hours, keyOf(epoch, 0).hour()+5)
	l.Record(call("/shop", "api.test"))
	if got := counted(summed(t, l, Filter{})); got != 48 {
		t.Errorf("got %d calls, want the 47 that were summed and the new one", got)
	}
}

func TestHourlySumsLastWhileTheLogIsWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, tempPath(t), Options{})
		kept := func() bool {
			time.Sleep(2 * keepSums)
			l.sumsMu.Lock()
			defer l.sumsMu.Unlock()
			return l.sums != nil
		}
		changed, stop := l.Watch()
		summed(t, l, Filter{})
		if l.RecordCommand(Command{Project: "/shop"}); len(changed) != 0 {
			t.Error("a command was announced")
		}
		if l.Record(call("/shop", "api.test")); len(changed) != 1 || !kept() {
			t.Error("the call was not announced, or the sums have gone")
		}
		if stop(); kept() || counted(summed(t, l, Filter{})) != 1 {
			t.Error("the sums outlast their watcher, or do not come back")
		}
	})
}

func TestTooManyNamesAreStillCountedAndListed(t *testing.T) {
	l := open(t, tempPath(t), Options{Now: new(clock).now})
	l.Record(call("/shop", "early.test"))
	summed(t, l, Filter{})
	l.sums.bytes = maxSeriesBytes
	late := call("/shop", "late.test")
	late.Time = epoch.Add(-48 * time.Hour)
	l.Record(late)
	sum := summed(t, l, Filter{})
	if !sum.Partial || counted(sum) != 2 || sum.Totals[1].Host != OtherHosts {
		t.Errorf("got %+v", sum.Totals)
	}
	if got := paged(t, l, Filter{Host: "late"}); len(got) != 1 {
		t.Errorf("a search finds %v", got)
	}
}

func TestBarsAreFewAndFollowTheClocks(t *testing.T) {
	// Santiago skips a midnight, Havana has one twice, and Kolkata's hours begin at half past.
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Asia/Kolkata"} {
		zone, err := time.LoadLocation(name)
		must(t, err)
		for age, step := range map[time.Duration]time.Duration{
			0: 15 * time.Second, time.Hour: time.Minute, day: time.Hour, 7 * day: 3 * time.Hour, 30 * day: 12 * time.Hour, 80 * day: day, 400 * day: 5 * day,
		} {
			for now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC); now.Year() == 2025; now = now.Add(101 * time.Hour) {
				chart := newChart(Filter{}, now.Add(-age), now, zone)
				if chart.Step != step || len(chart.Bars) > maxBars+2 || chart.Edges[0].After(now.Add(-age)) || !chart.Edges[len(chart.Bars)].After(now) {
					t.Fatalf("%s, %v before %v: bars of %v at %v", name, age, now, chart.Step, chart.Edges)
				}
				for _, edge := range chart.Edges {
					if name == "Asia/Kolkata" && step >= time.Hour {
						edge = edge.Add(30 * time.Minute)
					}
					_, east := edge.In(zone).Zone()
					_, before := edge.Add(-1).In(zone).Zone()
					onTheClock := func(east int) bool { return (edge.Unix()+int64(east))%int64(min(step, day).Seconds()) == 0 }
					if !onTheClock(east) && !onTheClock(before) {
						t.Fatalf("%s: a bar of %v begins at %v", name, step, edge.In(zone))
					}
				}
			}
		}
	}
}

func TestAHostIsFoundAsFendPrintsIt(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	for host, port := range map[string]uint16{"api.test": 443, "API.test": 8443, "2001:db8::1": 443, "odd:80": 1} {
		c := call("/shop", host)
		c.Port = port
		l.Record(c)
	}
	for host, want := range map[string]int64{
		"api.test": 2, "api.test:": 2, "api.test:443": 1, `"api.test:8443"`: 1, "*.test:443": 1, ":443": 2, "api.test:80": 0, `"api:443"`: 0,
		"https://api.test:8443/v1": 1, "api.test/pub": 2, "[2001:db8::1]:443": 1, `"2001:db8::1"`: 1, "db8::1": 1, `"odd:80"`: 1, "/": 0,
	} {
		if listed, sum := len(paged(t, l, Filter{Host: host})), counted(summed(t, l, Filter{Host: host})); int64(listed) != want || sum != want {
			t.Errorf("%s: %d listed and %d counted, want %d", host, listed, sum, want)
		}
	}
}

func TestPageRefusesABadCursor(t *testing.T) {
	l := open(t, tempPath(t), Options{})
	for _, cursor := range []string{"x", "00", strings.Repeat("0", 34)} {
		if _, _, err := l.Page(t.Context(), Filter{}, cursor, 1); !strings.Contains(fmt.Sprint(err), "not the id of a call") {
			t.Errorf("%q: got %v", cursor, err)
		}
	}
}
