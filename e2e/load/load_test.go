//go:build linux

package load_test

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// workerScript takes its number, a host that its policy allows and one that it does not.
const workerScript = `#!/bin/bash
echo ready; read -r
exec 3<>"/dev/tcp/$2/7"
printf "%0$1d\n" 0 >&3; read -r echoed <&3
{ : 4<>"/dev/tcp/$3/7"; } 2>/dev/null && echo "reached $3"
echo "$FEND_PROJECT $MARK ${#echoed}"
echo "stderr of $1." >&2
tee "out-$1"
exit "$1"
`

// A worker is one of many commands, each with a number, a policy and bytes of its own.
type worker struct {
	heldJob
	project      harness.Folder
	number       int
	own, foreign string
}

// runWorkers has a worker running in each of the folders at once, and checks all that each did.
func runWorkers(t *testing.T, projects []harness.Folder) {
	t.Helper()
	server := mocknet.NewServer(t, "echo")
	var hosts []string
	for range projects {
		hosts = append(hosts, mocknet.NewName("worker"))
		mocknet.Resolve(t, hosts[len(hosts)-1], server.IPv4)
	}
	var workers []worker
	for i, project := range projects {
		w := worker{project: project, number: i + 1, own: hosts[i], foreign: hosts[(i+1)%len(hosts)]}
		w.heldJob = hold(t, project, "--network", "deny", "--allow", w.own, "-e", fmt.Sprint("MARK=mark-", w.number),
			"./worker", strconv.Itoa(w.number), w.own, w.foreign)
		workers = append(workers, w)
	}
	for _, w := range workers {
		w.Await(t, "ready\n")
	}
	for _, w := range workers {
		w.release(w.input())
	}
	logs := map[string][]row{}
	for _, w := range workers {
		w.checkOutput(t)
	}
	for _, w := range workers {
		if logs[w.project.Path] == nil {
			logs[w.project.Path] = logOf(t, w.project)
		}
		w.checkRows(t, logs[w.project.Path])
	}
	harness.Equal(t, "rows of a project", len(logs[projects[0].Path]), 2*len(workers)/len(logs))
	harness.Equal(t, "connections to the server", server.Contacts(), len(workers))
}

// input is several messages long, and no line of it is like another.
func (w worker) input() string {
	var lines strings.Builder
	for line := range 20_000 {
		fmt.Fprintf(&lines, "%d line %d\n", w.number, line)
	}
	return lines.String()
}

func (w worker) checkOutput(t *testing.T) {
	t.Helper()
	result := w.Wait(t).Expect(t, w.number)
	harness.Contains(t, result.Stderr, fmt.Sprintf("stderr of %d.\n", w.number), "blocked 1 connection\n", w.foreign+":7")
	harness.Equal(t, "commands on one stderr", strings.Count(result.Stderr, "stderr of"), 1)
	name := strings.TrimPrefix(w.project.Path, w.project.Dir+"/")
	if want := fmt.Sprintf("ready\n%s mark-%d %[2]d\n%s", name, w.number, w.input()); result.Stdout != want {
		t.Fatalf("command %d wrote %d bytes, and not its own %d: %v", w.number, len(result.Stdout), len(want), result)
	}
	harness.Equal(t, "its file is whole", w.project.Read(t, fmt.Sprint("out-", w.number)) == w.input(), true)
}

func (w worker) checkRows(t *testing.T, log []row) {
	t.Helper()
	var got []string
	for _, r := range log {
		if strings.Contains(r.Command, fmt.Sprintf("worker %d ", w.number)) {
			got = append(got, fmt.Sprintln(r.Project, r.Verdict, r.Host, r.BytesSent, r.BytesReceived, r.Count))
		}
	}
	slices.Sort(got)
	harness.Equal(t, "its rows", strings.Join(got, ""),
		fmt.Sprintln(w.project.Path, "allowed", w.own, w.number+1, w.number+1, 1)+fmt.Sprintln(w.project.Path, "blocked", w.foreign, 0, 0, 1))
}

func TestTenProjectsAtOnce(t *testing.T) {
	user := newUser(t)
	var projects []harness.Folder
	for i := range 10 {
		projects = append(projects, user.Project(t, fmt.Sprint("app-", i), harness.Files{"worker": workerScript}))
	}
	helper, _ := warm(t, projects[0])
	projects[0].Must(t, "stop")
	checkLeaks := watchForLeaks(t, helper)

	runWorkers(t, projects)
	for _, project := range projects {
		if sandbox := project.Sandbox(t); sandbox.State != "running" {
			t.Errorf("%s is %s", project.Path, sandbox.State)
		}
	}
	loseSandboxes(t, user)
	checkLeaks()
}

func TestFiftyCommandsAtOnce(t *testing.T) {
	project := newUser(t).Project(t, "app", harness.Files{"worker": workerScript})
	helper, agent := warm(t, project)
	checkLeaks := watchForLeaks(t, helper, agent)
	runWorkers(t, slices.Repeat([]harness.Folder{project}, 50))
	checkLeaks()
}

//go:embed testdata/crowd.js
var crowdScript string

func TestTwoThousandOpenConnections(t *testing.T) {
	harness.Slow(t)
	const count = 2000
	project := newUser(t).Project(t, "app", harness.Files{"crowd.js": crowdScript})
	server := mocknet.NewServer(t, "echo")
	helper, agent := warm(t, project)
	checkLeaks := watchForLeaks(t, helper, agent)

	crowd := hold(t, project, "--network", "deny", "--allow", server.Name, "node", "crowd.js", server.Name, "7", strconv.Itoa(count))
	crowd.Await(t, "open ")
	if held := censusOf(t, helper).descriptors; held < count {
		t.Fatalf("the helper has only %d descriptors: %v", held, crowd.Output())
	}
	crowd.release("")
	crowd.Wait(t).Prints(t, fmt.Sprintf("open %d\nintact %[1]d\n", count))

	// Each connection carried another number of bytes.
	rows := logOf(t, project)
	harness.Equal(t, "rows", len(rows), count)
	slices.SortFunc(rows, func(a, b row) int { return a.BytesSent - b.BytesSent })
	for i, r := range rows {
		harness.Equal(t, "a row", r, row{project.Path, rows[0].Command, server.Name, "allowed", rows[0].Rule, i + 1, i + 1, 1})
	}
	checkLeaks()
}
