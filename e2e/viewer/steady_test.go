//go:build linux

package viewer_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

const allowButton = "[data-action=allow]"

func TestATimedCallTakesNoClick(t *testing.T) {
	p := newProject(t)
	wanted, timed := mocknet.NewServer(t, "wanted"), mocknet.NewServer(t, "timed")
	p.Must(t, "net", "mode", "deny")
	p.Run(t, "curl", "-sS", wanted.Name).Expect(t, curlRefused)
	b := openTab(t, p, link(t, p))

	t.Log("the rows stay where they are under a pointer that has clicked")
	x, y := b.point(inRow(1, allowButton))
	b.clickAt(x, y)
	b.mentions("#rows .actions", "✓ Allowed")
	b.eval("new Promise(done => setTimeout(done, 3100))") // the page's own timer for a moving pointer ends first
	p.Run(t, "curl", "-sS", timed.Name).Expect(t, curlRefused)
	b.shows(names+", #waiting", wanted.Name, "Show 1 more")
	b.clickAt(x, y)

	t.Log("a button that comes where there was no row waits for the pointer to move")
	b.eval(`location.hash += "&host=nothing"`)
	b.shows("#empty h2", "No calls match")
	b.eval("history.back()")
	b.shows(names, timed.Name, wanted.Name)
	b.await(objection("rows.querySelector('"+allowButton+"')", false), "")
	b.clickAt(x, y)
	b.mentions("#hint", "came under the pointer")
	harness.Lacks(t, p.Must(t, "net", "list"), timed.Name)
	b.click(inRow(1, allowButton))
	b.mentions(toast, "Added an allow rule for "+timed.Name)
}
