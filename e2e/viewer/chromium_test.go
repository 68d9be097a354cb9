//go:build linux

package viewer_test

import (
	"bufio"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// chromium is driven over the DevTools protocol, on a pair of pipes.
type chromium struct {
	remote
	target string
}

func startChromium(t *testing.T, user harness.Folder, downloads string) *chromium {
	t.Helper()
	mocknet.Settle(t)
	flags := strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe`)
	flags = append(flags, "--allow-pre-commit-input") // or a click before the first paint is dropped
	flags = append(flags, "--user-data-dir="+user.Home+"/chromium", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Getuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	input, commands, err := os.Pipe()
	harness.Check(t, err)
	answers, output, err := os.Pipe()
	harness.Check(t, err)
	cmd := user.Command("chromium", flags...)
	cmd.ExtraFiles = []*os.File{input, output}
	harness.Start(t, cmd)
	input.Close()
	output.Close()
	t.Cleanup(func() { commands.Close(); answers.Close() })

	c, messages := &chromium{remote: remote{t: t}}, bufio.NewReader(answers)
	c.send = func(message []byte) error {
		_, err := commands.Write(append(message, 0))
		return err
	}
	c.receive = func() ([]byte, error) {
		message, err := messages.ReadBytes(0)
		return bytes.TrimSuffix(message, []byte{0}), err
	}
	var created struct{ TargetID string }
	c.call("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": downloads}, nil)
	c.call("Target.createTarget", object{"url": "about:blank"}, &created)
	c.attach(created.TargetID)
	return c
}

func (c *chromium) attach(target string) {
	var attached struct{ SessionID string }
	c.call("Target.attachToTarget", object{"targetId": target, "flatten": true}, &attached)
	c.target, c.session = target, attached.SessionID
	c.call("Page.bringToFront", nil, nil)
	c.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	c.call("Runtime.enable", nil, nil)
}

func (c *chromium) turnToNewTab() bool {
	var all struct {
		TargetInfos []struct{ TargetID, URL string }
	}
	c.call("Target.getTargets", nil, &all)
	for _, tab := range all.TargetInfos {
		if tab.TargetID != c.target && strings.HasPrefix(tab.URL, "http:") {
			c.attach(tab.TargetID)
			return true
		}
	}
	return false
}

func (c *chromium) visit(address string) { c.call("Page.navigate", object{"url": address}, nil) }

func (c *chromium) evaluate(expression string) (string, error) {
	var answer struct {
		Result struct{ Value, Description string }
	}
	err := c.try("Runtime.evaluate", object{"expression": expression, "awaitPromise": true}, &answer)
	return answer.Result.Value + answer.Result.Description, err
}

func (c *chromium) resize(width, height int) {
	c.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (c *chromium) move(x, y float64) {
	c.call("Input.dispatchMouseEvent", object{"type": "mouseMoved", "x": x, "y": y}, nil)
}

func (c *chromium) clicks(x, y float64, times int, ctrl bool) {
	modifiers := map[bool]int{true: 2}[ctrl]
	for n := range times {
		for _, kind := range []string{"mousePressed", "mouseReleased"} {
			c.call("Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": n + 1, "modifiers": modifiers}, nil)
		}
	}
}

func (c *chromium) tap(x, y float64) {
	c.call("Input.dispatchTouchEvent", object{"type": "touchStart", "touchPoints": []object{{"x": x, "y": y}}}, nil)
	c.call("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}}, nil)
}

func (c *chromium) key(name string) {
	code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowUp": 38, "ArrowDown": 40, "/": 191}[name]
	text := map[string]string{"Enter": "\r", "/": "/"}[name]
	c.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": name, "windowsVirtualKeyCode": code, "text": text}, nil)
	c.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": name, "windowsVirtualKeyCode": code}, nil)
}

func (c *chromium) enter(text string) { c.call("Input.insertText", object{"text": text}, nil) }
