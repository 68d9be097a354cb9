//go:build linux

package viewer_test

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/fend-dev/fend/e2e/harness"
)

// firefox is driven over WebDriver BiDi. What it would fetch for itself finds no
// route out of the tests' network namespace.
type firefox struct {
	remote
	tab string
}

var bidiAddress = regexp.MustCompile(`BiDi listening on (ws://\S+)\n`)

// bidiKeys has WebDriver's characters for the keys that type none.
var bidiKeys = map[string]string{"Tab": "\ue004", "Enter": "\ue006", "Control": "\ue009", "Escape": "\ue00c", "ArrowUp": "\ue013", "ArrowDown": "\ue015"}

func startFirefox(t *testing.T, user harness.Folder, downloads string) *firefox {
	t.Helper()
	program, err := exec.LookPath("firefox-esr")
	if err != nil {
		program = "firefox"
	}
	profile := user.In(user.Home + "/firefox")
	profile.Write(t, harness.Files{"user.js": fmt.Sprintf(`user_pref("browser.download.folderList", 2);
user_pref("browser.download.dir", %q);
user_pref("browser.download.alwaysOpenPanel", false);
`, downloads)})
	job := harness.Start(t, user.Command(program, "--headless", "--no-remote", "--profile", profile.Path, "--remote-debugging-port=0"))
	var found []string
	harness.Eventually(t, "Firefox listens", func() bool {
		found = bidiAddress.FindStringSubmatch(job.Output().Stderr)
		return found != nil
	})
	conn, _, err := websocket.Dial(t.Context(), found[1]+"/session", nil) //nolint:bodyclose // the connection owns it
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() }) // Firefox is ended next
	conn.SetReadLimit(-1)

	f := &firefox{remote: remote{t: t}}
	f.send = func(message []byte) error { return conn.Write(t.Context(), websocket.MessageText, message) }
	f.receive = func() ([]byte, error) {
		ctx, cancel := context.WithCancel(harness.Context(t))
		defer cancel()
		_, message, err := conn.Read(ctx)
		return message, err
	}
	var created struct{ Context string }
	f.call("session.new", object{"capabilities": object{}}, nil)
	f.call("browsingContext.create", object{"type": "tab"}, &created)
	f.tab = created.Context
	f.call("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.tab}}, nil)
	return f
}

func (f *firefox) turnToNewTab() bool {
	var all struct {
		Contexts []struct{ Context, URL string }
	}
	f.call("browsingContext.getTree", object{}, &all)
	for _, tab := range all.Contexts {
		if tab.Context != f.tab && strings.HasPrefix(tab.URL, "http:") {
			f.tab = tab.Context
			f.call("browsingContext.activate", object{"context": f.tab}, nil)
			return true
		}
	}
	return false
}

func (f *firefox) visit(address string) {
	f.call("browsingContext.navigate", object{"context": f.tab, "url": address}, nil)
}

func (f *firefox) evaluate(expression string) (string, error) {
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails struct{ Text string }
	}
	err := f.try("script.evaluate", object{"expression": expression, "target": object{"context": f.tab}, "awaitPromise": true}, &answer)
	return answer.Result.Value + answer.ExceptionDetails.Text, err
}

func (f *firefox) resize(width, height int) {
	f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": height}}, nil)
}

func (f *firefox) keyboard(actions ...object) {
	f.call("input.performActions", object{"context": f.tab, "actions": []object{{"type": "key", "id": "keys", "actions": actions}}}, nil)
}

func (f *firefox) pointer(kind string, x, y float64, presses int) {
	actions := []object{{"type": "pointerMove", "x": x, "y": y}}
	for range presses {
		actions = append(actions, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
	}
	source := object{"type": "pointer", "id": kind, "parameters": object{"pointerType": kind}, "actions": actions}
	f.call("input.performActions", object{"context": f.tab, "actions": []object{source}}, nil)
}

func (f *firefox) move(x, y float64) { f.pointer("mouse", x, y, 0) }

func (f *firefox) tap(x, y float64) { f.pointer("touch", x, y, 1) }

func (f *firefox) clicks(x, y float64, times int, ctrl bool) {
	if ctrl {
		f.keyboard(object{"type": "keyDown", "value": bidiKeys["Control"]})
	}
	f.pointer("mouse", x, y, times)
	// This also keeps the next click from counting as a double one.
	f.call("input.releaseActions", object{"context": f.tab}, nil)
}

func (f *firefox) key(name string) {
	value := cmp.Or(bidiKeys[name], name)
	f.keyboard(object{"type": "keyDown", "value": value}, object{"type": "keyUp", "value": value})
}

func (f *firefox) enter(text string) {
	for _, character := range text {
		f.key(string(character))
	}
}
