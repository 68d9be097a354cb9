//go:build linux

package viewer_test

import (
	"fmt"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

const (
	allowButton = "[data-action=allow]"
	denyButton  = "[data-action=deny]"
)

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

func TestAButtonThatHasJustChangedTakesNoPress(t *testing.T) {
	harness.Slow(t)
	p := newLoggedProject(t, 40)
	b := openTab(t, p, link(t, p))
	selector := inRow(5, allowButton)
	button := fmt.Sprintf("document.querySelector(%q)", selector)
	// The page's clock is put ahead while it sees a change, so that no press can come late.
	change := func(script string) {
		b.eval(`(async () => {
			const [button, now] = [` + button + `, performance.now];
			performance.now = () => 1e12;
			` + script + `;
			await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
			performance.now = now;
		})()`)
	}
	const cover = `const cover = document.createElement("dialog"); document.body.append(cover); cover.showModal(); await 0; cover.remove()`
	for name, script := range map[string]string{
		"a scroll":             "scroller.scrollTop = 3",
		"a shift":              "chart.style.marginTop = '3px'",
		"a dialog that closes": cover,
		"another meaning":      "button.dataset.effect = 'other'",
		"a return to the tab":  "dispatchEvent(new Event('focus'))",
	} {
		t.Log(name)
		b.reload()
		x, y := b.point(selector)
		change(script)
		b.move(x-10, y)
		b.move(x, y)
		for _, press := range []func(x, y float64){b.clickAt, b.tap} {
			b.eval("window.hint?.remove()")
			press(x, y)
			b.mentions("#hint", "only just come")
		}
	}

	t.Log("the keyboard")
	b.reload()
	b.point(selector)
	b.eval(button + ".focus()")
	change("button.dataset.effect = 'other'")
	b.await("document.activeElement == "+button, "false")
	b.eval(button + ".focus()")
	b.key("Enter")
	b.mentions("#hint", "only just come")
	harness.Lacks(t, p.Must(t, "net", "list"), "h4.example.test")

	t.Log("with no change, a tap counts")
	b.reload()
	b.tap(b.point(selector))
	b.mentions(toast, "Added an allow rule for h4.example.test")
}

func TestUndoIsThereAndNear(t *testing.T) {
	p := newLoggedProject(t, 2)
	b := openTab(t, p, link(t, p))
	x, y := b.point(inRow(1, allowButton))
	b.clicks(x, y, 2, false)
	b.mentions(toast, "Undo")
	b.mentions("#rows .actions", "✓ Allowed")
	b.press("Tab", "Enter")
	b.mentions(toast, "Undone")
	harness.Lacks(t, p.Must(t, "net", "list"), "h0.example.test")
	b.await("document.activeElement.ariaLabel", "Allow h0.example.test")
}
