package calllog

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnIdleLogHasNoResidentPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := saved(t, filled(t))
		l := open(t, path, Options{})
		resident := func() string {
			maps, err := os.ReadFile("/proc/self/smaps")
			must(t, err)
			_, mapping, _ := strings.Cut(string(maps), path)
			_, rss, _ := strings.Cut(mapping, "Rss:")
			return strings.Fields(rss)[0]
		}
		for range 2 {
			if rows := read(t, l, Query{}); len(rows) != 500 || resident() == "0" {
				t.Fatalf("%d rows were read, and %s kB are resident", len(rows), resident())
			}
			if time.Sleep(2 * evictAfter); resident() != "0" {
				t.Fatalf("%s kB are still resident", resident())
			}
		}
	})
}
