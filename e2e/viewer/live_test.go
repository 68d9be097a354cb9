//go:build linux

package viewer_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestABlockedCallAppearsAndAClickAllowsIt(t *testing.T) {
	p := newProject(t)
	wanted, other := mocknet.NewServer(t, "wanted"), mocknet.NewServer(t, "other")
	p.Must(t, "net", "mode", "deny")
	b := openTab(t, p, link(t, p))
	b.shows("#empty h2", "No calls yet")
	b.shows("#title, #modes [aria-pressed=true]", "shop", "Deny")

	p.Run(t, "curl", "-sS", wanted.Name).Expect(t, curlRefused)
	b.shows(verdicts+", "+names+", #rows .badge", "Blocked", wanted.Name, "New")

	// Another call comes while the user aims, and must not take the click.
	x, y := b.point(inRow(1, "[data-action=allow]"))
	p.Run(t, "curl", "-sS", other.Name).Expect(t, curlRefused)
	b.shows("#waiting, "+totals, "0 allowed", "2 blocked", "2 hosts", "2 new", "Show 1 more")
	b.shows(names, wanted.Name)
	b.clickAt(x, y)
	b.mentions(toast, "Added an allow rule for "+wanted.Name+" in shop.")
	b.mentions("#rows .actions", "✓ Allowed")

	p.Run(t, "curl", "-sS", wanted.Name).Prints(t, "ok")
	p.Run(t, "curl", "-sS", other.Name).Expect(t, curlRefused)
	harness.Equal(t, "contacts with the other host", other.Contacts(), 0)
	b.point("#title")
	b.shows(verdicts, "Blocked", "Allowed", "Blocked", "Blocked")

	b.click(inRow(2, "[data-action=deny]"))
	b.mentions(toast, "Added a deny rule for "+wanted.Name)
	b.point(toast + " button") // it stays while it is pointed at
	p.Run(t, "-m", "curl", "-sS", wanted.Name).Expect(t, curlRefused, "deny "+wanted.Name)
	b.click(toast + " button")
	b.mentions(toast, "Undone")
	p.Run(t, "curl", "-sS", wanted.Name).Prints(t, "ok")

	t.Log("the mode and the rules go both ways")
	b.click("#modes [value=log]")
	b.mentions(toast, "The mode is Log")
	p.Run(t, "curl", "-sS", other.Name).Prints(t, "ok")
	b.click("[data-view=rules]")
	b.mentions("#rule-lists", wanted.Name)
	p.Must(t, "net", "deny", "*.ads.example.test")
	b.mentions("#rule-lists", "*.ads.example.test")
	p.Must(t, "net", "mode", "ask")
	b.shows("#modes [aria-pressed=true]", "Ask")

	b.click("#rule")
	b.enter("a.ads.example.test")
	b.press("Enter")
	b.mentions(toast, "a.ads.example.test is still blocked: deny *.ads.example.test")
	b.await("rule.value", "")
	b.enter("https://api.example.test/v1")
	b.press("Enter")
	b.mentions(toast, `did you mean "api.example.test"?`)
	b.mentions("#rule-lists", "a.ads.example.test")
	b.click(`#rule-lists [value="*.ads.example.test"]`)
	b.mentions(toast, "Removed")
	harness.Lacks(t, p.Must(t, "net", "list"), "*.ads.example.test")

	t.Log("a read-only rule is listed, and its removal can be undone")
	p.Must(t, "net", "allow", "--read-only", "files.example.test/pub")
	b.click(`#rule-lists [value="files.example.test/pub"]`)
	b.mentions(toast, "Removed the rule for files.example.test/pub")
	b.point(toast + " button")
	harness.Lacks(t, p.Must(t, "net", "list"), "files.example.test")
	b.click(toast + " button")
	b.mentions(toast, "Undone")
	harness.Contains(t, p.Must(t, "net", "list", "--json"), `"allow_read":["files.example.test/pub"]`)
}
