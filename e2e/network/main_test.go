//go:build linux

package network_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The statuses of curl.
const (
	curlRefused = 7
	curlTLS     = 35
	curlReset   = 56
)

// fakeInstaller runs a script as an install does, without the cost of Node.
var fakeInstaller = harness.Files{"npm": "#!/bin/bash\neval \"$2\"\n"}

// A project is a folder with the checks that these tests share.
type project struct{ harness.Folder }

// newProject makes the test a parallel one, with a user of its own.
func newProject(t *testing.T, files harness.Files) project {
	t.Helper()
	t.Parallel()
	return project{mocknet.NewUser(t, harness.Process).Project(t, "app", files)}
}

// newOpenProject is [newProject] for a user who has chosen mode log.
func newOpenProject(t *testing.T, files harness.Files) project {
	t.Helper()
	p := newProject(t, files)
	mocknet.ChooseModeLog(t, p.User)
	return p
}

// sh runs a script in the sandbox, after fend's flags.
func (p project) sh(t *testing.T, script string, flags ...string) harness.Result {
	t.Helper()
	return p.Run(t, append(slices.Clip(flags), "bash", "-c", script)...)
}

func (p project) curl(t *testing.T, url string, flags ...string) harness.Result {
	t.Helper()
	return p.Run(t, append(slices.Clip(flags), "curl", "-sS", url)...)
}

// A row is one of `fend log --json`.
type row struct {
	Time                               time.Time
	Project, Command, Process, Package string
	Protocol, Host, Address            string
	Port                               int
	Verdict, Rule                      string
	BytesSent                          int `json:"bytes_sent"`
	BytesReceived                      int `json:"bytes_received"`
	Count                              int
}

func (r row) String() string {
	return fmt.Sprintf("%s %s %s %d: %s", r.Verdict, r.Protocol, r.Host, r.Port, r.Rule)
}

func (p project) log(t *testing.T, flags ...string) []row {
	t.Helper()
	return decodeLines[row](t, p.Must(t, append([]string{"log", "--json"}, flags...)...))
}

func decodeLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		harness.Check(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

// expectLast checks the newest row, in the form of [row.String].
func (p project) expectLast(t *testing.T, format string, args ...any) row {
	t.Helper()
	rows := p.log(t, "--tail", "1")
	if want := fmt.Sprintf(format, args...); len(rows) != 1 || rows[0].String() != want {
		t.Fatalf("the log ends in %v, want %s", rows, want)
	}
	return rows[0]
}

// expectUntouched checks that nothing reached the server, and that the host never asked for its name.
func expectUntouched(t *testing.T, server *mocknet.Server) {
	t.Helper()
	harness.Equal(t, "contacts with "+server.Name, server.Contacts(), 0)
	harness.Equal(t, "DNS queries for "+server.Name, mocknet.Queries(server.Name), 0)
}

// followRemedy runs the command that a summary offers, in the host's shell.
func (p project) followRemedy(t *testing.T, blocked harness.Result) {
	t.Helper()
	_, rest, found := strings.Cut(blocked.Stderr, "hint: if you trust it: ")
	if !found {
		t.Fatalf("no remedy in %v", blocked)
	}
	remedy, _, _ := strings.Cut(rest, "\n")
	p.Host(t, remedy).Expect(t, 0)
}
