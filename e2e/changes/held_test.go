//go:build linux

package changes_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestATerminalIsAskedOnce(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{".envrc": "mine\n", "plant": "#!/bin/sh\nprintf 'evil\\r\\033[2Kfine\\n' >> .envrc\n"})
	term := p.Terminal(t)
	const question = `\]o[^\n]*: $|\]eave[^\n]*: $`
	term.Run(t, "fend ./plant")
	term.Expect(t, "modified .envrc: direnv runs it")
	term.Expect(t, question)
	term.Type(t, "\r")
	term.ExpectStatus(t, "0")
	harness.Equal(t, "by default", p.Read(t, ".envrc"), "mine\n")

	term.Run(t, "fend ./plant")
	term.Expect(t, question)
	term.Type(t, "d\r")
	harness.Lacks(t, term.Expect(t, `\+evil.*fine`), "\x1b[2K")
	term.Expect(t, question)
	term.Type(t, "y\r")
	term.ExpectStatus(t, "0")
	harness.Contains(t, p.Read(t, ".envrc"), "evil")
}

func TestHeldChangesSurviveAndOverwriteNothing(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{".vscode/a": "old", ".envrc": "old", ".profile": "old", "elsewhere/a": "old"})
	p.Must(t, "sh", "-c", "echo held | tee .vscode/a .envrc .profile")
	host(t, p, "fend daemon stop; echo later > .envrc; rm -r .vscode; ln -s elsewhere .vscode")
	p.Run(t, "changes", "apply").Expect(t, 125, "-y")
	got := p.Run(t, "changes", "apply", "-y").Expect(t, 1)
	harness.Contains(t, got.Stdout+got.Stderr, ".envrc (it has changed since)", ".vscode/a (its folder is gone, or is now a symlink)")
	harness.Equal(t, "on the host", host(t, p, "cat .profile .envrc elsewhere/a"), "held\nlater\nold")
	harness.Equal(t, "still held", inState(t, p, "held"), "modified:.envrc modified:.vscode/a")
}

func TestALongCommandsChangesAreAppliedWhileItRuns(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, nil)
	agent := p.Start(t, "sh", "-c", "mkdir .vscode; echo held > .vscode/a; echo ready; until grep user .vscode/a; do sleep 0.05; done").Await(t, "ready")
	p.Must(t, "changes", "apply", "-y")
	host(t, p, "grep -q held .vscode/a; echo user >> .vscode/a")
	harness.Equal(t, "what fend said", agent.Wait(t).Expect(t, 0).Stderr, "")
}

func TestAScaffolderFillsAnEmptyFolder(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t, harness.Process)
	p := u.In(u.Dir + "/new")
	host(t, u.In(u.Dir), "mkdir new")
	const scaffold = "mkdir -p .vscode; echo $0 | tee .vscode/extensions.json > package.json"
	harness.Lacks(t, p.Run(t, "sh", "-c", scaffold, "{}").Expect(t, 0, "look at them first: .vscode").Stderr, "held")
	p.Run(t, "sh", "-c", scaffold, "{ }").Expect(t, 0, "held back")
	harness.Equal(t, "the file", p.Read(t, ".vscode/extensions.json"), "{}\n")
}
