//go:build linux

package viewer_test

import (
	"os"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/network/calllog"
)

func TestARowSaysWhatHoldsOnEveryPort(t *testing.T) {
	p := newProject(t)
	const host = "api.example.test"
	call := func(age time.Duration, host string, port uint16) calllog.Call {
		return calllog.Call{Time: time.Now().Add(-age), Project: p.Path, Host: host, Port: port, Protocol: "tcp", Blocked: true}
	}
	prefill(t, p, []calllog.Call{call(4*time.Minute, host, 8443), call(3*time.Minute, host, 443), call(2*time.Minute, "localhost", 5432), call(time.Minute, "localhost", 6379)})
	p.Must(t, "net", "deny", host+":8443")
	b := openTab(t, p, link(t, p)+"&view=hosts")
	state := func(row int) string { return inRow(row, ":is(.plain, [aria-disabled])") }
	explain := func(target string) string { return p.Run(t, "net", "explain", target).Stdout }

	t.Log("Deny covers both ports, and Allow opens one")
	b.click(inRow(1, denyButton))
	b.shows(state(1), "Denied")
	for _, target := range []string{"localhost:5432", "localhost:6379"} {
		harness.Contains(t, explain(target), "deny "+target)
	}
	b.click(inRow(1, allowButton))
	b.shows("#details code", "localhost:5432", "localhost:6379")
	b.click("#details li button")
	b.shows(state(1), "Partly denied")
	harness.Contains(t, explain("localhost:5432"), "allow localhost:5432")
	harness.Contains(t, explain("localhost:6379"), "deny localhost:6379")

	t.Log("Allow tells of a deny rule on another port")
	b.click(inRow(2, allowButton))
	b.mentions(toast, host+" is still blocked in part: deny "+host+":8443")
	b.shows(state(2), "Partly denied")
	p.Must(t, "net", "remove", host+":8443")
	b.shows(state(2), "✓ Allowed")

	t.Log("mode off overrules that, and its Undo leaves the project to follow config.toml")
	b.click("#modes [value=off]")
	b.shows(state(2), "Mode off")
	b.click(toast + " button")
	b.shows(state(2), "✓ Allowed")
	p.In(p.FendHome).Write(t, harness.Files{"config.toml": `network.mode = "deny"`})
	harness.Contains(t, explain("other.example.test"), "mode deny")

	t.Log("a folder that goes while it is shown, and one that has gone before")
	harness.Check(t, os.RemoveAll(p.Path))
	b.eval(`import("/policy.js").then(policy => policy.change(new URLSearchParams(location.hash.slice(1)).get("project"), {mode: "log"}, ""))`)
	b.mentions(toast, "folder is gone")
	for range 2 {
		b.shows("#projects .muted, #subtitle b, #modes button, #rows button, "+names, "Gone", "This folder is gone: ", "localhost", host)
		b.reload()
	}
}
