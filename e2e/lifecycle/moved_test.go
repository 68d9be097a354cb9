//go:build linux

package lifecycle

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestARenamedProjectKeepsItsState(t *testing.T) {
	p := newProject(t)
	p.Must(t, "net", "mode", "deny")
	p.Must(t, "net", "allow", "api.example.test")
	p.Must(t, "net", "deny", "ads.example.test")
	server := p.Start(t, "sh", "-c", "echo kept >~/note; echo up; sleep 600").Await(t, "up")

	moved := p.In(p.Path + "-renamed")
	harness.Check(t, os.Rename(p.Path, moved.Path))
	moved.Run(t, "true").Expect(t, 125, "was moved", "`fend stop`")
	moved.Must(t, "stop")
	server.Wait(t)
	moved.Run(t, "cat", "/home/fend/note").Prints(t, "kept\n")

	clone := p.Project(t, "app", harness.Files{"package.json": "{}"})
	for folder, approved := range map[*harness.Folder]bool{&moved: true, &clone: false} {
		rules := folder.Must(t, "net", "list")
		if !regexp.MustCompile(`mode\W+deny`).MatchString(rules) ||
			!strings.Contains(rules, "ads.example.test") || strings.Contains(rules, "api.example.test") != approved {
			t.Errorf("%s has:\n%s", folder.Path, rules)
		}
	}
}

func TestTheRetentionVariableShortensOnlyTheLogOfItsOwnCommand(t *testing.T) {
	p := newProject(t)
	other := p.Project(t, "other", nil)
	p.Must(t, "echo", "mine")
	other.Must(t, "echo", "theirs")
	time.Sleep(time.Second) // The rows must be older than the shortest retention.

	short := p.With("FEND_LOG_RETENTION=1s")
	logged := func() string {
		p.Must(t, "daemon", "stop") // This writes, and so trims, the log.
		return p.Must(t, "log", "--all", "--commands")
	}
	short.Must(t, "log")
	short.Run(t, "doctor")
	short.Run(t, "net", "explain", "api.example.test")
	if log := logged(); !strings.Contains(log, "mine") || !strings.Contains(log, "theirs") {
		t.Errorf("after reads:\n%s", log)
	}
	short.Must(t, "true")
	if log := logged(); strings.Contains(log, "mine") || !strings.Contains(log, "theirs") {
		t.Errorf("after a command:\n%s", log)
	}
}
