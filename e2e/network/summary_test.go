//go:build linux

package network_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestBlockExplainsItself(t *testing.T) {
	p := newProject(t, nil)
	server := mocknet.NewServer(t, "blocked")
	p.Must(t, "net", "mode", "deny")
	script := fmt.Sprintf("curl -s https://%s/; curl -s --noproxy '*' https://%[1]s/", server.Name)

	blocked := p.sh(t, script).Expect(t, curlRefused)
	harness.Equal(t, "stdout", blocked.Stdout, "")
	harness.Equal(t, "stderr", blocked.Stderr, fmt.Sprintf(
		"fend: blocked 2 connections\n  %s:443 from curl: mode deny (2 times)\nhint: if you trust it: fend net allow %[1]s:443\n", server.Name))
	harness.Equal(t, "stderr with -q", p.sh(t, script, "-q").Expect(t, curlRefused).Stderr, "")
	expectUntouched(t, server)

	p.followRemedy(t, blocked)
	harness.Equal(t, "stderr", p.sh(t, script).Expect(t, 0).Stderr, "")
}

func TestLongSummaryIsCut(t *testing.T) {
	p := newProject(t, nil)
	blocked := p.Run(t, "--network", "deny", "curl", "-s", "http://host[1-150].example.test/")
	blocked.Expect(t, curlRefused, "blocked 150 connections", "and 140 more: see `fend log --blocked`")
	harness.Equal(t, "lines", strings.Count(blocked.Stderr, "mode deny"), 10)
	harness.Equal(t, "rows", len(p.log(t, "--blocked")), 150)
}

func TestDecisionsShowLive(t *testing.T) {
	p := newOpenProject(t, nil)
	allowed, blocked := mocknet.NewServer(t, "allowed"), mocknet.NewServer(t, "blocked")
	script := fmt.Sprintf("curl -s %s %s; sleep infinity", allowed.Name, blocked.Name)
	allowedLine := fmt.Sprintf("fend: allowed %s:80 from curl: allow %[1]s\n", allowed.Name)
	blockedLine := fmt.Sprintf("fend: blocked %s:80 from curl: mode deny\n", blocked.Name)
	for flag, want := range map[string]string{"-m": blockedLine, "-d": allowedLine + blockedLine} {
		job := p.Start(t, flag, "--network", "deny", "--allow", allowed.Name, "bash", "-c", script).Await(t, blockedLine)
		harness.Equal(t, "stderr with "+flag, job.Output().Stderr, want)
		job.Signal(t, syscall.SIGTERM)
		job.Wait(t).Expect(t, 143, "blocked 1 connection\n")
	}
}

func TestFailedCommandIsToldWhyAConnectionFailed(t *testing.T) {
	p := newOpenProject(t, nil)
	missing, server := mocknet.NewName("typo"), mocknet.NewServer(t, "api")
	harness.Equal(t, "stderr on success", p.sh(t, "curl -s "+missing+"; true").Stderr, "")
	p.sh(t, "curl -s "+missing+"; true", "-m").Expect(t, 0, "does not exist")
	p.curl(t, missing).Expect(t, curlRefused, "fend: could not connect to "+missing+":80: the name does not exist\n")

	dead := project{p.With("HTTPS_PROXY=http://ada:hunter2@" + server.Name + ":3128")}
	failed := dead.curl(t, "https://"+server.Name).Expect(t, curlRefused, "proxy "+server.Name+":3128", "connection refused", "hint: check HTTPS_PROXY")
	harness.Lacks(t, failed.Stderr, "hunter2")

	proxy := mocknet.NewProxy(t)
	project{p.With("HTTPS_PROXY=" + proxy.Name)}.curl(t, "https://"+server.Name).Expect(t, curlRefused, "502 Bad Gateway", "NO_PROXY")

	// The program itself is told that a port is closed.
	harness.Lacks(t, p.curl(t, server.Name+":81").Expect(t, curlRefused).Stderr, "fend:")
}
