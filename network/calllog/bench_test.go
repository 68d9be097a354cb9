package calllog

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// large returns a log of that many rows, in ten projects and to 1,000 hosts.
// Two hundred of the rows are blocked calls to rare.test.
func large(b *testing.B, rows int) (l *Log, bytesPerRow float64) {
	var clock clock
	path := tempPath(b)
	l = open(b, path, Options{MaxBytes: 4 << 30, Now: clock.now})
	for i := range rows {
		c := call(fmt.Sprint("/project", i%10), numbered(i/10%1000))
		if i%(rows/200) == 0 {
			c = blocked(call(c.Project, "rare.test"))
		}
		l.Record(c)
		clock.advance(time.Second)
		if i%batchRows == 0 {
			must(b, l.Flush())
		}
	}
	must(b, l.Flush())
	info, err := os.Stat(path)
	must(b, err)
	return l, float64(info.Size()) / float64(rows)
}

func BenchmarkQuery(b *testing.B) {
	sizes := []int{100_000, 1_000_000}
	logs, bytesPerRow := make([]*Log, len(sizes)), make([]float64, len(sizes))
	for i, rows := range sizes {
		logs[i], bytesPerRow[i] = large(b, rows)
	}
	for _, c := range []struct {
		name  string
		query Query
		want  int
	}{
		{"tail", Query{Project: "/project0", Tail: 100}, 100},
		{"tail-of-all", Query{Tail: 100}, 100},
		{"host", Query{Host: "rare.test"}, 200},
		{"blocked", Query{BlockedOnly: true}, 200},
	} {
		for i, rows := range sizes {
			b.Run(fmt.Sprintf("%s/rows=%d", c.name, rows), func(b *testing.B) {
				for b.Loop() {
					got := 0
					must(b, logs[i].Calls(b.Context(), c.query, func(Call) error { got++; return nil }))
					if got != c.want {
						b.Fatalf("got %d rows, want %d", got, c.want)
					}
				}
				b.ReportMetric(bytesPerRow[i], "file-B/row")
			})
		}
	}
	for _, c := range viewerQueries {
		for i, rows := range sizes {
			b.Run(fmt.Sprintf("%s/rows=%d", c.name, rows), func(b *testing.B) {
				c.ask(b, logs[i])
				for b.Loop() {
					c.ask(b, logs[i])
				}
			})
		}
	}
}

func firstPage(f Filter) func(*testing.B, *Log) {
	return func(b *testing.B, l *Log) {
		if page, _, err := l.Page(b.Context(), f, "", 100); err != nil || len(page) != 100 {
			b.Fatalf("got %d rows, %v", len(page), err)
		}
	}
}

// The log is the worst for sums: each hour has a series for each of its rows.
var viewerQueries = []struct {
	name string
	ask  func(*testing.B, *Log)
}{
	{"page", firstPage(Filter{})},
	{"page-of-host", firstPage(Filter{Host: `"rare.test"`})},
	{"page-of-search", firstPage(Filter{Host: "h77"})},
	{"first-sum", func(b *testing.B, l *Log) {
		l.sumsMu.Lock()
		l.sums = nil
		l.sumsMu.Unlock()
		summed(b, l, Filter{})
	}},
	{"sum-after-a-call", func(b *testing.B, l *Log) {
		l.Record(call("/project0", numbered(0)))
		summed(b, l, Filter{})
	}},
}

func BenchmarkRecordFlood(b *testing.B) {
	l := open(b, tempPath(b), Options{})
	for b.Loop() {
		l.Record(call("/shop", "flood.test"))
	}
}
