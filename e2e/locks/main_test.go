//go:build linux

// Package locks tests locks and appends between the host and a sandbox.
package locks

import (
	_ "embed"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

//go:embed testdata/peer.py
var peerScript string

// A peer is testdata/peer.py, on the host or in the sandbox.
type peer struct {
	*harness.Job
	input    io.WriteCloser
	answered int
}

func startPeer(t *testing.T, cmd *exec.Cmd) *peer {
	t.Helper()
	input, err := cmd.StdinPipe()
	harness.Check(t, err)
	return &peer{Job: harness.Start(t, cmd), input: input}
}

func onHost(t *testing.T, p harness.Folder) *peer {
	return startPeer(t, p.Command("python3", "peer.py"))
}

func inSandbox(t *testing.T, p harness.Folder) *peer {
	return startPeer(t, p.Command("fend", "python3", "peer.py"))
}

// start has the peer evaluate an expression, and does not wait for its value.
func (p *peer) start(t *testing.T, format string, args ...any) {
	t.Helper()
	_, err := fmt.Fprintf(p.input, format+"\n", args...)
	harness.Check(t, err)
}

// ready reports whether [peer.result] would not wait.
func (p *peer) ready() bool { return p.Ended() || strings.Count(p.Output().Stdout, "\n") > p.answered }

func (p *peer) result(t *testing.T) string {
	t.Helper()
	harness.Eventually(t, "the peer answers", p.ready)
	if p.Ended() {
		t.Fatalf("the peer ended: %v", p.Wait(t))
	}
	p.answered++
	return strings.Split(p.Output().Stdout, "\n")[p.answered-1]
}

func (p *peer) eval(t *testing.T, format string, args ...any) string {
	t.Helper()
	p.start(t, format, args...)
	return p.result(t)
}

func (p *peer) gets(t *testing.T, want, format string, args ...any) {
	t.Helper()
	harness.Equal(t, fmt.Sprintf(format, args...), p.eval(t, format, args...), want)
}

func (p *peer) does(t *testing.T, format string, args ...any) {
	t.Helper()
	p.gets(t, "ok", format, args...)
}
