//go:build linux

package viewer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/network/calllog"
)

// newLoggedProject has one blocked call to each of so many hosts, the latest to h0.example.test.
func newLoggedProject(t *testing.T, hosts int) harness.Folder {
	t.Helper()
	p := newProject(t)
	var calls []calllog.Call
	for i := range hosts {
		at := time.Now().Add(-time.Duration(i+1) * time.Minute)
		calls = append(calls, calllog.Call{Time: at, Project: p.Path, Host: fmt.Sprintf("h%d.example.test", i), Port: 443, Protocol: "tcp", Blocked: true})
	}
	prefill(t, p, calls)
	p.Must(t, "net", "allow", "unused.example.test")
	return p
}

func TestThePageBehavesAsAnyOther(t *testing.T) {
	p := newLoggedProject(t, 120)
	b := openTab(t, p, link(t, p))

	t.Log("a page outlasts Reload, and Back turns it")
	for _, view := range []struct{ name, total string }{{"hosts", " of 120"}, {"calls", ""}} {
		b.click("[data-view=" + view.name + "]")
		b.shows("#place", "1–100"+view.total)
		b.click("#next")
		b.shows("#place", "101–120"+view.total)
		b.reload()
		b.shows("#place, "+inRow(1, ".name"), "h100.example.test", "101–120"+view.total)
		b.eval("history.back()")
		b.shows("#place", "1–100"+view.total)
	}

	t.Log("what is typed in one go is one step back, and may have a port")
	b.click("#host")
	b.enter("h7.example.test:80")
	b.shows("#empty h2", "No calls match")
	b.eval("host.select()")
	b.enter("h7.example.test:443")
	b.shows(names, "h7.example.test")
	b.eval("history.back()")
	b.shows("#place", "1–100")
	b.await("host.value", "")

	t.Log("a request that fails takes its rows away, and can be made again")
	b.eval(`(window.working = fetch, window.fetch = (url, ...rest) => url == "/api/calls" ? Promise.reject(new TypeError()) : working(url, ...rest))`)
	b.click("#verdicts [value=blocked]")
	b.shows(names+", #live, #trouble :is(p:first-child, button)", "The helper did not answer.", "Try again", "Not loaded")
	b.point("#trouble button")
	b.eval("(window.fetch = working, trouble.querySelector('button').click())")
	b.shows("#trouble, #place", "1–100")

	t.Log("Ctrl-click opens a tab that works, with no secret left in its address or in shared storage")
	x, y := b.point("#projects a")
	b.clicks(x, y, 1, true)
	b.await(`document.querySelector("[href*=ticket]")`, "null")
	b.shows("#title", "shop")
	harness.Eventually(t, "a tab opens", b.turnToNewTab)
	b.resize(1400, 800)
	b.shows("#title, #place", "All projects", "1–100")
	b.await("location.hash + document.cookie + localStorage.length", "#verdict=blocked0")

	t.Log("a narrow window has both buttons, and names the project")
	for _, width := range []int{920, 420} {
		b.resize(width, 800)
		for _, view := range []string{"hosts", "calls"} {
			b.click("[data-view=" + view + "]")
			b.await("table.ariaLabel.toLowerCase()", view)
			b.shows(inRow(1, ":is(.owner, .project, button)"), "shop", "Deny", "Allow")
			b.await("document.documentElement.scrollWidth <= innerWidth", "true")
		}
	}
	b.click(inRow(1, denyButton))
	b.mentions(toast, "Added a deny rule for h0.example.test in shop.")
}
