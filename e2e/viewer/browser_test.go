//go:build linux

package viewer_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
)

// patience bounds a wait for the page. It is for catching a hang, never for timing.
const patience = 2 * time.Minute

// A tab is a page of headless Chromium, driven over the DevTools protocol.
type tab struct {
	t         *testing.T
	commands  *os.File
	answers   *bufio.Reader
	session   string
	sent      int
	downloads harness.Folder
}

type object = map[string]any

func openTab(t *testing.T, user harness.Folder, address string) *tab {
	t.Helper()
	flags := strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe --window-size=1400,900`)
	flags = append(flags, "--user-data-dir="+user.Home+"/chromium", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Getuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	input, commands, err := os.Pipe()
	harness.Check(t, err)
	answers, output, err := os.Pipe()
	harness.Check(t, err)
	cmd := user.With("TMPDIR="+user.Dir).Command("chromium", flags...)
	cmd.ExtraFiles = []*os.File{input, output}
	harness.Start(t, cmd)
	input.Close()
	output.Close()
	t.Cleanup(func() { commands.Close(); answers.Close() })

	b := &tab{t: t, commands: commands, answers: bufio.NewReader(answers), downloads: user.In(user.Home + "/downloads")}
	var ids struct{ TargetID, SessionID string }
	b.call("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": b.downloads.Path}, nil)
	b.call("Target.createTarget", object{"url": "about:blank"}, &ids)
	b.call("Target.attachToTarget", object{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	b.call("Runtime.enable", nil, nil)
	b.visit(address)
	return b
}

// try makes one call. An exception in the page fails the test.
func (b *tab) try(method string, params object, result any) error {
	b.t.Helper()
	b.sent++
	command := object{"id": b.sent, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	line, err := json.Marshal(command)
	harness.Check(b.t, err)
	_, err = b.commands.Write(append(line, 0))
	harness.Check(b.t, err)
	for {
		line, err := b.answers.ReadBytes(0)
		harness.Check(b.t, err)
		var answer struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		harness.Check(b.t, json.Unmarshal(line[:len(line)-1], &answer))
		switch {
		case answer.Method == "Runtime.exceptionThrown":
			b.t.Errorf("the page threw %s", answer.Params)
		case answer.ID != b.sent:
		case answer.Error != nil:
			return fmt.Errorf("%s: %s", method, answer.Error)
		case result != nil:
			return json.Unmarshal(answer.Result, result)
		default:
			return nil
		}
	}
}

func (b *tab) call(method string, params object, result any) {
	b.t.Helper()
	harness.Check(b.t, b.try(method, params, result))
}

func (b *tab) visit(address string) {
	b.t.Helper()
	b.call("Page.navigate", object{"url": address}, nil)
}

// eval returns the value of an expression as text, or else what went wrong, as while a page loads.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result struct{ Value, Description string }
	}
	expression = fmt.Sprintf("(async () => String(await (%s)))()", expression)
	if err := b.try("Runtime.evaluate", object{"expression": expression, "awaitPromise": true}, &answer); err != nil {
		return err.Error()
	}
	return answer.Result.Value + answer.Result.Description
}

func (b *tab) await(expression, want string) {
	b.t.Helper()
	for start := time.Now(); b.eval(expression) != want; time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			b.t.Fatalf("%s is %q, want %q. The page shows:\n%.3000s", expression, b.eval(expression), want, b.eval("document.body.innerText"))
		}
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
		for _, x := range []float64{x - 10, x} {
			b.call("Input.dispatchMouseEvent", object{"type": "mouseMoved", "x": x, "y": y}, nil)
		}
		return b.eval(objection(element, true)) == "" && b.eval(middle) == place
	})
	return x, y
}

func (b *tab) clickAt(x, y float64) {
	b.t.Helper()
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
	}
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.clickAt(b.point(selector))
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		if key == "Enter" {
			b.await(objection("document.activeElement.form?.querySelector('button') ?? document.activeElement", false), "")
		}
		code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowUp": 38, "ArrowDown": 40, "/": 191}[key]
		text := map[string]string{"Enter": "\r", "/": "/"}[key]
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text}, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}, nil)
	}
}

// enter types text into what has the focus.
func (b *tab) enter(text string) {
	b.t.Helper()
	b.call("Input.insertText", object{"text": text}, nil)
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
