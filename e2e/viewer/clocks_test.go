//go:build linux

package viewer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/network/calllog"
)

// The browser is in New York, and the helper is not. The log has a call at half
// past each hour, in the five days around each of the last two changes of the clocks.
func TestTheChartFollowsAChangeOfTheClocks(t *testing.T) {
	harness.Slow(t)
	p := newProject(t)
	zone, err := time.LoadLocation("America/New_York")
	harness.Check(t, err)
	latest, _ := time.Now().In(zone).AddDate(0, 0, -60).ZoneBounds()
	earlier, _ := latest.Add(-1).ZoneBounds()
	midnight := func(change time.Time, days int) time.Time {
		return time.Date(change.Year(), change.Month(), change.Day()+days, 0, 0, 0, 0, zone)
	}
	var calls []calllog.Call
	for _, change := range []time.Time{earlier, latest} {
		for at := midnight(change, -2).Add(30 * time.Minute); at.Before(midnight(change, 3)); at = at.Add(time.Hour) {
			calls = append(calls, calllog.Call{Time: at, Project: p.Path, Host: at.Format("Jan2-15.example.test"), Port: 443, Protocol: "tcp"})
		}
	}
	prefill(t, p, calls)
	p.In(p.FendHome).Write(t, harness.Files{"config.toml": `host.log_retention = "1000d"`})
	b := openTab(t, p.With("TZ="+zone.String(), "LANG=en_US.UTF-8"), link(t, p))
	b.shows(totals+":first-child", "240 allowed")

	show := func(from, until time.Time) {
		b.eval(fmt.Sprintf(`location.hash = "time=%d-%d"`, from.UnixMilli(), until.UnixMilli()))
	}
	bar := func(label string, calls int) string {
		return fmt.Sprintf(`#bars [aria-label="%s: %d allowed, 0 blocked"]`, label, calls)
	}
	for _, change := range []time.Time{earlier, latest} {
		date := func(days int) string { return midnight(change, days).Format("Jan 2") }
		hours, night, firstHours := 25, "00:00 EDT–03:00 EST", []string{"00:00 EDT–01:00 EDT", "01:00 EDT–01:00 EST", "01:00 EST–02:00 EST"}
		if change.IsDST() {
			hours, night, firstHours = 23, "00:00 EST–03:00 EDT", []string{"00:00 EST–01:00 EST", "01:00 EST–03:00 EDT"}
		}

		t.Log("bars of three hours, and labels that stand where their days begin:", change)
		show(midnight(change, -2), midnight(change, 3))
		b.shows("#axis span", date(-2), date(-1), date(0), date(1), date(2))
		for i, first := range []string{bar(date(-1)+", 00:00–03:00", 3), bar(date(0)+", "+night, hours-21), bar(date(1)+", 00:00–03:00", 3)} {
			b.await(fmt.Sprintf("Math.abs(document.querySelector(%q).getBoundingClientRect().x - axis.children[%d].getBoundingClientRect().x) < 1.5", first, i+1), "true")
		}

		t.Log("bars of a day, each of which selects its own calls")
		for days, calls := range map[int]int{-1: 24, 0: hours, 1: 24} {
			show(midnight(change, -25), midnight(change, 25))
			b.click(bar(date(days), calls))
			b.shows("#place", fmt.Sprint("1–", calls))
			b.await("time.selectedOptions[0].text", date(days))
			b.shows("#rows tr:is(:first-child, :last-child) .time", date(days)+", 23:30", date(days)+", 00:30")
		}

		t.Log("bars of an hour")
		show(midnight(change, 0), midnight(change, 1))
		for _, label := range firstHours {
			b.point(bar(date(0)+", "+label, 1))
		}
		b.await("bars.children.length", fmt.Sprint(hours))
	}
}
