//go:build linux

package load_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestAFileAtItsLimitIsReadAndALargerOneIsNot(t *testing.T) {
	harness.Slow(t)
	project := newUser(t).Project(t, "app", nil)
	for name, limit := range map[string]int{
		".fend.toml": 256 << 10, ".npmrc": 256 << 10, ".nvmrc": 64 << 10, "package.json": 4 << 20, "vars": 1 << 20,
	} {
		project.Write(t, harness.Files{"vars": ""})
		content := ""
		if name == "package.json" {
			content = "{}"
		}
		padded := content + strings.Repeat(" ", limit-len(content))
		project.Write(t, harness.Files{name: padded})
		harness.Lacks(t, project.Run(t, "--env-file", "vars", "true").Expect(t, 0).Stderr, "larger")
		project.Write(t, harness.Files{name: padded + " "})
		status := 125
		if name == ".npmrc" || name == "package.json" {
			status = 0 // fend goes on without it
		}
		project.Run(t, "--env-file", "vars", "true").Expect(t, status, name, fmt.Sprintf("larger than %d bytes", limit))
		project.Write(t, harness.Files{name: content})
	}
}

func TestArgumentsAndVariablesPastTheirLimitsAreRefused(t *testing.T) {
	project := newUser(t).Project(t, "app", nil)
	// withVariables runs a command that has so many of this size, each from a file of its own.
	withVariables := func(count, size int) harness.Result {
		var args []string
		for i := range count {
			name := fmt.Sprintf("V%02d", i)
			project.Write(t, harness.Files{name: name + "=" + strings.Repeat("x", size-len("V00="))})
			args = append(args, "--env-file", name)
		}
		return project.Run(t, append(args, "bash", "-c", "echo ${#V00}")...)
	}
	const longest = 128<<10 - 1
	withVariables(15, longest).Prints(t, fmt.Sprintln(longest-len("V00=")))
	withVariables(1, longest+1).Expect(t, 125, "the variable V00 is longer than the 128 KiB", "hint: put the data in a file")
	withVariables(16, longest).Expect(t, 125, "over the 2 MiB", "hint: put the data in a file")
	withVariables(65, longest).Expect(t, 125, "larger than max", "hint: shorten the command line or the environment")
}

// pastLimits opens UDP flows and then listeners, each until there is one too many.
const pastLimits = `
import socket, sys
held = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(1025)]
try:
    for flows, s in enumerate(held):
        s.connect((sys.argv[1], 7)); s.send(b"?"); s.recv(1)
except ConnectionRefusedError:
    print(flows, "flows")
held += [socket.create_server(("", 21000 + i)) for i in range(65)]
input()`

func TestACommandIsToldOfTheLimitThatItMet(t *testing.T) {
	project := newUser(t).Project(t, "app", nil)
	server := mocknet.NewServer(t, "echo")
	// The gateway has no time to ask whose the refused call is, and this command is the older.
	bystander := hold(t, project, "bash", "-c", "echo ready; read")
	bystander.Await(t, "ready")

	job := hold(t, project, "--network", "allow", "python3", "-c", pastLimits, server.IPv4.String())
	job.Await(t, "is not forwarded: a sandbox can have 64 at once")
	harness.Equal(t, "forwarded ports", len(project.Sandbox(t).Ports), 64)
	job.release("")
	job.Wait(t).Expect(t, 0, "a sandbox can have 1024 UDP flows at once", "too many connections").Prints(t, "1024 flows\n")
	if rows := logOf(t, project); !slices.ContainsFunc(rows, func(r row) bool { return r.Rule == "too many connections" && r.Command == "" }) {
		t.Errorf("want a refusal that is put down to no command, got %v", rows)
	}
	bystander.release("")
	bystander.Wait(t).Expect(t, 0)
}
