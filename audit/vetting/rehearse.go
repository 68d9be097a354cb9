package vetting

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/safetext"
)

//go:embed rehearse.sh
var script string

// copyDir is in the install's own /tmp, which goes with it.
const copyDir = "/tmp/rehearsal"

// Rehearse returns the packages that the install which start describes would
// bring in. The rehearsal has the install's network and environment, and can
// change nothing in the project.
func Rehearse(agent control.Agent_ExecClient, start *control.ExecStart, r install.Rehearsal) ([]lockfile.Package, error) {
	scope := "project"
	if r.Global {
		scope = "global"
	}
	argv := [][]byte{}
	for _, word := range append([]string{"/bin/bash", "-c", script, "rehearse", copyDir, scope, inCopy(r.Dir), strings.Join(r.Lockfiles, " ")}, inCopyEach(r.Argv)...) {
		argv = append(argv, []byte(word))
	}
	guard := &control.Guard{Install: true, DenyWrite: []string{"**"}, DenyRead: start.GetGuard().GetDenyRead(), Protected: start.GetGuard().GetProtected()}
	// If this fails, Recv says why.
	_ = agent.Send(&control.ExecRequest{Request: &control.ExecRequest_Start{Start: &control.ExecStart{
		Id: start.GetId(), Argv: argv, Env: start.GetEnv(), Dir: start.GetDir(), Umask: 0o022, Guard: guard,
		Stdio: &api.Stdio{Stdin: api.Stdio_KIND_NULL}, Link: start.GetLink(), HostPorts: start.GetHostPorts(),
	}}})
	printed, err := collect(agent)
	if err != nil {
		return nil, err
	}
	return parse(printed)
}

// inCopy redirects an absolute path in the project, alone or as a flag's value.
func inCopy(word string) string {
	before, after, found := strings.Cut(word, guest.Workspace)
	if found && (before == "" || strings.HasSuffix(before, "=")) && (after == "" || after[0] == '/') {
		return before + copyDir + after
	}
	return word
}

func inCopyEach(argv []string) []string {
	out := make([]string, len(argv))
	for i, word := range argv {
		out[i] = inCopy(word)
	}
	return out
}

// maxComplaint is how much is kept of what a failing package manager says.
const maxComplaint = 4 << 10

func collect(agent control.Agent_ExecClient) ([]byte, error) {
	var printed, complaint []byte
	for {
		output, err := agent.Recv()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, errors.New(safetext.Line(status.Convert(err).Message(), 200))
		}
		if len(complaint) < maxComplaint {
			complaint = append(complaint, output.GetStderr()...)
		}
		if printed = append(printed, output.GetStdout()...); len(printed) > lockfile.MaxSize {
			return nil, errors.New("its lockfile would be too large to read")
		}
		switch exit := output.GetExit(); {
		case exit == nil:
		case exit.GetStatus() != 0:
			return nil, fmt.Errorf("resolving it failed: %s", firstError(string(complaint)))
		default:
			return printed, nil
		}
	}
}

func firstError(output string) string {
	if at := strings.Index(strings.ToLower(output), "err"); at >= 0 && at < len(output) {
		output = output[strings.LastIndexByte(output[:at], '\n')+1:]
	}
	return safetext.Line(strings.Join(strings.Fields(output), " "), 200)
}

// parse takes no lockfile at all for no packages: bun leaves none where there are none.
func parse(printed []byte) (packages []lockfile.Package, err error) {
	for len(printed) > 0 {
		var name, content []byte
		name, printed, _ = bytes.Cut(printed, []byte{0})
		content, printed, _ = bytes.Cut(printed, []byte{0})
		file, err := lockfile.ParseFresh(path.Base(safetext.Line(string(name), 40)), content)
		if err != nil {
			return nil, err
		}
		packages = append(packages, file.Packages...)
	}
	return packages, nil
}
