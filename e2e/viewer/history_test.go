//go:build linux

package viewer_test

import (
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/network/calllog"
)

const (
	markup  = `<img src=x onerror="document.title='run'">`
	formula = "=1+1"
)

func TestHistoryIsFilteredGroupedAndExported(t *testing.T) {
	p := newProject(t)
	blog := p.Project(t, "<b>blog", nil)
	var calls []calllog.Call
	now := time.Now()
	add := func(age time.Duration, project harness.Folder, host, pkg string, blocked bool) {
		calls = append(calls, calllog.Call{Time: now.Add(-age), Project: project.Path, Host: host, Package: pkg, Port: 443, Protocol: "tcp", Blocked: blocked})
	}
	for i := range 120 {
		add(72*time.Hour-time.Duration(i)*time.Minute, p, "old.example.test", "pad@1.0.0", false)
	}
	add(5*time.Hour, blog, "old.example.test", "", false)
	add(4*time.Hour, p, markup, formula, true)
	add(3*time.Hour, p, "localhost", markup, true)
	add(2*time.Minute, p, "stats.example.test", "chatty@1.3.0", true)
	prefill(t, p, calls)
	p.Must(t, "net", "mode", "deny")
	b := openTab(t, p, link(t, p))

	t.Log("pages")
	b.shows(totals, "120 allowed", "3 blocked", "4 hosts", "3 new")
	b.await("rows.children.length", "100")
	b.click("#next")
	b.shows("#place, #rows .badge", "New", "101–123")
	b.click("#previous")
	b.shows("#place", "1–100")

	t.Log("filters, and names that stay text")
	b.click("#verdicts [value=blocked]")
	b.shows(names, "stats.example.test", "localhost", markup)
	b.shows("#rows .source", "chatty@1.3.0", markup, formula)
	b.click(inRow(3, ".time"))
	b.shows("#details h2", markup)
	b.press("Escape")
	b.await("document.querySelectorAll('main img[src=x], dialog img').length + document.title", "0shop – fend")
	harness.Contains(t, b.eval("document.body.innerHTML = '<p>'"), "TypeError") // Trusted Types

	csv := b.download("#exports [value=csv]", "fend-log.csv")
	harness.Equal(t, "the CSV", csv, p.Must(t, "log", "--blocked", "--csv"))
	harness.Contains(t, csv, ",'"+formula+",")
	harness.Equal(t, "the JSON", b.download("#exports [value=json]", "fend-log.jsonl"), p.Must(t, "log", "--blocked", "--json"))

	b.click("#package")
	b.enter("CHAT")
	b.shows(names, "stats.example.test")
	b.press("/") // in a field it is only a character
	b.shows("#empty h2", "No calls match")
	b.click("#empty button")
	b.shows("#place", "1–100")
	b.eval("(time.value = '1h', time.dispatchEvent(new Event('change')))")
	b.shows(totals, "0 allowed", "1 blocked", "1 host", "1 new")
	b.eval("history.back()")
	b.mentions(totals, "120 allowed")
	b.click("#bars button")
	b.await("/^\\d+ allowed\\|0 blocked\\|1 host$/.test("+texts(totals)+")", "true")
	b.click("#clear")
	b.shows("#clear:enabled")

	t.Log("groups")
	b.click("[data-view=hosts]")
	b.shows(names+", #rows .badge", "stats.example.test", "New", "localhost", "New", markup, "New", "old.example.test")
	b.click("#projects a")
	b.shows("#projects .name", "All projects", "shop", "<b>blog")
	b.shows(inRow(4, ":is(.project, .count)"), "2 projects", "121", "–")
	b.click("[data-view=packages]")
	b.shows(names, "chatty@1.3.0", markup, formula, "No package", "pad@1.0.0")
	b.click("#columns [value=allowed]")
	b.shows(inRow(1, ":is(.name, .peers)"), "pad@1.0.0", "old.example.test")
	b.click(inRow(2, ".name"))
	b.shows(names+", #rows .project", "old.example.test", "<b>blog")
	b.click("#clear")
	b.shows("#place", "1–100")
	b.point("#title")

	t.Log("the keyboard alone")
	b.eval("document.activeElement.blur()")
	b.press("/")
	b.enter("st")
	b.shows(inRow(3, ".name"), "old.example.test")
	b.press("ArrowDown", "ArrowDown", "Enter")
	b.shows("#details h2", "localhost")
	b.press("Escape", "Tab", "Tab", "Enter")
	b.shows("#details h2", "Let shop reach a private address?")
	b.press("Enter") // cancels
	b.shows("#details h2")
	b.press("ArrowUp", "Tab", "Tab", "Enter")
	b.await("document.activeElement.ariaLabel", "✓ Allowed stats.example.test")
	rules := p.Must(t, "net", "list")
	harness.Contains(t, rules, "stats.example.test")
	harness.Lacks(t, rules, "localhost")
}
