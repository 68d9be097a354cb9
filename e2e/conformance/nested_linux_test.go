package conformance

import (
	"bytes"
	"testing"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/e2e/harness"
)

// testNestedInstall plays the helper. Putting the stand-in in an install's place
// sets the processor's registers, so it is the one part that differs on arm64.
func testNestedInstall(t *testing.T, g *booted) {
	calls, err := control.NewNestedClient(g.agent.Services).Calls(harness.Context(t))
	check(t, err)
	wait := g.begin(t, `ln -s /usr/bin/echo /tmp/npm; /tmp/npm run x; FIRST=1 /tmp/npm install 'a b' || echo "status $?"`)
	call, err := calls.Recv()
	check(t, err)
	argv, env := bytes.Join(call.GetCommand().GetArgv(), []byte("|")), bytes.Join(call.GetCommand().GetEnv(), []byte("|"))
	if string(argv) != "/tmp/npm|install|a b" || !bytes.Contains(env, []byte("FIRST=1")) {
		t.Errorf("the call has the arguments %s and the variables %s", argv, env)
	}
	check(t, calls.Send(&control.CallAnswer{Number: call.GetNumber(), Status: 7}))
	if r, err := wait(); err != nil || r.stdout != "run x\nstatus 7\n" {
		t.Errorf("got %+v, %v", r, err)
	}
}
