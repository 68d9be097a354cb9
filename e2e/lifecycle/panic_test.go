//go:build linux

package lifecycle

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// The tests' helper is built to panic where a name says so: see panics.Simulate.
func TestAPanicEndsOneCallOrOneSandbox(t *testing.T) {
	p := newProject(t)
	neighbour := p.Project(t, "neighbour", nil)
	bystander, server := startServer(t, neighbour), startServer(t, p)
	helper := p.Status(t).Helper.PID
	const bug, remedy = "fend met a bug of its own", "hint: other projects are not affected"

	p.Project(t, "panic-in-call", nil).Run(t, "init").Expect(t, 125, bug, remedy)
	p.Run(t, "sh", "-c", "echo; sleep 1000", "panic-in-relay").Expect(t, 125, bug, "in the relay", remedy)
	harness.Eventually(t, "only the server is left", func() bool { return strings.Count(p.Must(t, "status"), " 1\n") == 2 })
	endServer(t, p, server)

	p.Write(t, harness.Files{"panic-in-history": "mine"})
	for place, script := range map[string]string{
		"history": "echo theirs > panic-in-history; sleep 1000",
		"gateway": "curl -s http://panic-in-gateway.example.test; sleep 1000",
	} {
		server := startServer(t, p)
		p.Run(t, "sh", "-c", script).Expect(t, 125, "the sandbox was ended", bug, "in the "+place, remedy)
		server.Wait(t).Expect(t, 125, "the sandbox was ended", bug)
		expectRecovery(t, p, nil)
	}
	harness.Equal(t, "the file that could not be saved", p.Read(t, "panic-in-history"), "mine")

	endServer(t, neighbour, bystander)
	harness.Equal(t, "the helper", p.Status(t).Helper.PID, helper)
	harness.Contains(t, p.In(p.Home).Read(t, ".fend/helper.log"), "simulated bug in the gateway", "serveTCP")
}
