//go:build linux

package viewer_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// A browser is a headless one, and acts on one of its tabs as a user would.
type browser interface {
	visit(address string)
	// evaluate awaits an expression whose value is a string.
	evaluate(expression string) (string, error)
	resize(width, height int)
	move(x, y float64)
	// clicks clicks so many times in quick succession, with Ctrl held or not.
	clicks(x, y float64, times int, ctrl bool)
	tap(x, y float64)
	key(name string)
	// enter types text into what has the focus.
	enter(text string)
	// turnToNewTab reports whether the page has opened a tab, and goes on in that one.
	turnToNewTab() bool
}

// A tab is a page of Chromium, or with FEND_TEST_BROWSER=firefox, of Firefox.
type tab struct {
	browser
	t         *testing.T
	downloads harness.Folder
}

func openTab(t *testing.T, user harness.Folder, address string) *tab {
	t.Helper()
	b := &tab{t: t, downloads: user.In(user.Home + "/downloads")}
	user = user.With("TMPDIR=" + user.Dir)
	switch name := os.Getenv("FEND_TEST_BROWSER"); name {
	case "", "chromium":
		b.browser = startChromium(t, user, b.downloads.Path)
	case "firefox":
		b.browser = startFirefox(t, user, b.downloads.Path)
	default:
		t.Fatalf("FEND_TEST_BROWSER is %q; use chromium or firefox", name)
	}
	b.resize(1400, 800)
	b.visit(address)
	return b
}

// eval returns the value of an expression as text, or else what went wrong, as while a page loads.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	value, err := b.evaluate(fmt.Sprintf("(async () => String(await (%s)))()", expression))
	if err != nil {
		return err.Error()
	}
	return value
}

// reload returns once the old page has gone.
func (b *tab) reload() {
	b.t.Helper()
	b.eval("(window.old = true, location.reload())")
	b.await("window.old", "undefined")
}

func (b *tab) await(expression, want string) {
	b.t.Helper()
	if !harness.Await(func() bool { return b.eval(expression) == want }) {
		b.t.Fatalf("%s is %q, want %q. The page shows:\n%.3000s", expression, b.eval(expression), want, b.eval("document.body.innerText"))
	}
}

// texts is an expression for what the visible elements of a selector say, with | between them.
func texts(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector)
}

func (b *tab) shows(selector string, want ...string) {
	b.t.Helper()
	b.await(texts(selector), strings.Join(want, "|"))
}

func (b *tab) mentions(selector, part string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s.includes(%q)", texts(selector), part), "true")
}

// objection is an expression for why the page would drop a press on an element.
func objection(element string, byPointer bool) string {
	return fmt.Sprintf(`import("/steady.js").then(steady => steady.objection(%s, %t))`, element, byPointer)
}

// point moves the mouse to the middle of an element, waits until that would take a
// click, and returns where it is.
func (b *tab) point(selector string) (x, y float64) {
	b.t.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	b.await(element+"?.checkVisibility()", "true")
	middle := "(e => (e.scrollIntoView({block: 'nearest'}), r = e.getBoundingClientRect(), `${r.x + r.width / 2} ${r.y + r.height / 2}`))(" + element + ")"
	harness.Eventually(b.t, selector+" holds still", func() bool {
		place := b.eval(middle)
		if _, err := fmt.Sscan(place, &x, &y); err != nil {
			return false
		}
		b.move(max(x-10, 0), y)
		b.move(x, y)
		return b.eval(objection(element, true)) == "" && b.eval(middle) == place
	})
	return x, y
}

func (b *tab) clickAt(x, y float64) {
	b.t.Helper()
	b.clicks(x, y, 1, false)
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.clickAt(b.point(selector))
}

// press waits before Enter until the button would take it.
func (b *tab) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		if key == "Enter" {
			b.await(objection("document.activeElement.form?.querySelector('button') ?? document.activeElement", false), "")
		}
		b.key(key)
	}
}

// download clicks, and returns the file that is then saved.
func (b *tab) download(selector, name string) string {
	b.t.Helper()
	b.click(selector)
	harness.Eventually(b.t, name+" is saved", func() bool {
		info, err := os.Stat(b.downloads.Join(name))
		return err == nil && info.Size() > 0
	})
	return b.downloads.Read(b.t, name)
}
