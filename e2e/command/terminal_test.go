//go:build linux

package command_test

import (
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/e2e/harness"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	ctrlZ = "\x1a"
)

var terminalChecks = []check{
	{"each stream is a terminal if it is one outside", terminalOnlyWhereThereIsOne, true},
	{"Ctrl-C", interrupt, true},
	{"Ctrl-C ends a loop around fend", interruptEndsLoop, false},
	{"Ctrl-Z and fg", suspendAndResume, true},
	{"Ctrl-Z in a raw program", suspendRawProgram, false},
	{"Ctrl-Z inside bash stops the inner job", suspendInnerJob, true},
	{"settings come back after SIGTERM", settingsComeBack, true},
	{"window size", windowSize, true},
	{"redirected output is exact", redirectedOutputIsExact, true},
	{"closing the terminal ends the tree", closingEndsTree, true},
	{"lines are echoed once and read one by one", linesAndEndOfFile, true},
	{"a password is not echoed", passwordIsNotEchoed, false},
	{"a background job leaves the terminal alone", backgroundJob, false},
	{"a pager down the pipe gets the keys", pagerGetsKeys, false},
	{"a pager in the sandbox gets the keys", innerPagerGetsKeys, false},
}

func terminalOnlyWhereThereIsOne(t *testing.T, p harness.Folder) {
	p.Write(t, harness.Files{"ttys": "#!/bin/sh\nfor fd in 0 1 2; do [ -t $fd ] && r=${r}T || r=${r}-; done; echo \"is $r\"\n"})
	term := p.Terminal(t)
	for line, want := range map[string]string{
		"fend ./ttys": "TTT", "fend ./ttys | cat": "T-T", "echo | fend ./ttys": "-TT", "fend ./ttys 2>/dev/null": "TT-",
	} {
		term.Run(t, line)
		if got := term.Expect(t, harness.Prompt); got != "is "+want+"\r\nhost$ " {
			t.Errorf("%s shows %q, want %s", line, got, want)
		}
	}
	p.Run(t, "./ttys").Prints(t, "is ---\n")
}

func interrupt(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	for _, variant := range []struct{ before, redirect string }{{"", ""}, {"", " </dev/null"}, {"stty -echo; ", ""}} {
		script, lock := ticker("exec sleep 900")
		term.Run(t, `fend sh -c "`+variant.before+script+`"`+variant.redirect)
		term.Expect(t, "started")
		term.Type(t, ctrlC)
		term.ExpectStatus(t, "130")
		if locked(t, p, lock) {
			t.Errorf("sleep is left, with %+v", variant)
		}
	}
}

func interruptEndsLoop(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `bash -c 'for i in 1 2; do fend sh -c "echo round$i; exec sleep 900"; done'`)
	term.Expect(t, "round1")
	term.Type(t, ctrlC)
	if shown := term.Expect(t, harness.Prompt+"|round2"); strings.Contains(shown, "round2") {
		t.Error("the loop went on")
	}
}

func suspendAndResume(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `fend sh -c 'trap "echo contin""ued" CONT; echo rea""dy; until read x; do :; done; echo "got $x"'`)
	term.Expect(t, "ready")
	term.Type(t, ctrlZ)
	term.Expect(t, `Stopped[^$]*`)
	term.Expect(t, `\$ $`)
	term.Run(t, "fg")
	term.Expect(t, "continued")
	term.Type(t, "line\r")
	term.Expect(t, "got line")
	term.ExpectStatus(t, "0")
}

func suspendRawProgram(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	before := term.Settings(t)
	// The script around fend must stop too, or the shell would go on waiting.
	term.Run(t, `bash -c "fend sh -c 'stty -icanon -echo; echo ready; head -c1 | tr k K'; true"`)
	term.Expect(t, "ready")
	term.Type(t, ctrlZ)
	term.Expect(t, `(?s)Stopped.*`+harness.Prompt)
	if term.Settings(t) != before {
		t.Error("the terminal is still raw")
	}
	term.Run(t, "fg")
	harness.Eventually(t, "the terminal is raw again", func() bool { return term.Settings(t).Lflag&unix.ICANON == 0 })
	term.Type(t, "k")
	term.Expect(t, "K")
	term.ExpectStatus(t, "0")
}

func suspendInnerJob(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `fend -e 'PS1=guest> ' bash --norc`)
	term.Expect(t, "guest> ")
	term.Type(t, `sh -c 'echo rea""dy; exec sleep 900'`+"\r")
	term.Expect(t, "ready")
	term.Type(t, ctrlZ)
	term.Expect(t, `(?s)Stopped.*guest> `)
	term.Type(t, "kill -9 %1; echo in $FEND_PROJECT; wait\r")
	term.Expect(t, `(?s)in shop.*guest> `)
	term.Type(t, "exit 3 || exit 3\r")
	term.ExpectStatus(t, "3")
}

func settingsComeBack(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	before := term.Settings(t)
	term.Run(t, `fend sh -c 'stty raw -echo; echo rea""dy; sleep 900'`)
	term.Expect(t, "ready")
	if term.Settings(t) == before {
		t.Fatal("the terminal did not become raw")
	}
	harness.Check(t, syscall.Kill(term.Foreground(t), syscall.SIGTERM))
	term.ExpectStatus(t, "143")
	if term.Settings(t) != before {
		t.Error("the settings have changed")
	}
}

func windowSize(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `fend sh -c 'trap "stty size; exit" WINCH; stty size; sleep 900 & wait'`)
	term.Expect(t, "^24 80\r\n")
	term.Resize(t, 40, 120)
	term.Expect(t, "^40 120\r\n")
}

func redirectedOutputIsExact(t *testing.T, p harness.Folder) {
	logo := "\x89PNG\r\n\x1a\n" + randomBytes(200_000)
	p.Write(t, harness.Files{"logo.png": logo})
	term := p.Terminal(t)
	term.Run(t, `fend sh -c 'cat logo.png; echo note >&2' > copy.png`)
	if got := term.Expect(t, harness.Prompt); got != "note\r\nhost$ " {
		t.Errorf("the terminal shows %q", got)
	}
	if p.Read(t, "copy.png") != logo {
		t.Error("the copy differs")
	}
}

func closingEndsTree(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	script, lock := ticker("sleep 900 & sleep 901")
	term.Run(t, `fend sh -c "`+script+`"`)
	term.Expect(t, "started")
	term.Close()
	awaitGone(t, p, lock)
}

func linesAndEndOfFile(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `fend sh -c 'echo rea""dy; until [ -e go ]; do sleep 0.1; done; head -1 | tr a-z A-Z; wc -c'`)
	term.Expect(t, "ready\r\n")
	// All of it is typed before the command reads any.
	term.Type(t, "onx\x7fe\rtwo\r"+ctrlD)
	term.Expect(t, "two\r\n")
	p.Write(t, harness.Files{"go": ""})
	if got := term.Expect(t, harness.Prompt); got != "ONE\r\n4\r\nhost$ " {
		t.Errorf("the terminal shows %q", got)
	}
}

func passwordIsNotEchoed(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `fend bash -c 'read -sp "Pass""word: " x; read y; echo "${#x} $y"'`)
	term.Expect(t, "Password: ")
	term.Type(t, "hunter2\r")
	term.Type(t, "visible\r")
	term.Expect(t, "7 visible")
	if strings.Contains(term.Screen(), "hunter2") {
		t.Error("the password was shown")
	}
}

func backgroundJob(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `fend sh -c 'echo rea""dy; read x; echo "got $x"' &`)
	term.Expect(t, "ready")
	term.Run(t, "jobs")
	term.Expect(t, `(?s)Running.*`+harness.Prompt)
	term.Run(t, "fg")
	term.Expect(t, `fend sh.*\n`)
	term.Type(t, "line\r")
	term.Expect(t, "got line")
}

func pagerGetsKeys(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	before := term.Settings(t)
	p.Write(t, harness.Files{"pager": `#!/bin/sh
read first
stty -icanon </dev/tty; echo paging
until [ -e typed ]; do sleep 0.1; done
head -c3 </dev/tty | tr a-z A-Z; stty icanon </dev/tty
`})
	term.Run(t, `fend yes | ./pager`)
	term.Expect(t, "paging")
	term.Type(t, "key")
	term.Expect(t, "key")
	p.Write(t, harness.Files{"typed": ""})
	term.Expect(t, "KEY")
	term.Expect(t, harness.Prompt)
	if term.Settings(t) != before {
		t.Error("the settings have changed")
	}
}

func innerPagerGetsKeys(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `seq 500 | fend less`)
	term.Expect(t, `23\r\n`)
	term.Type(t, "G")
	term.Expect(t, `500\r\n`)
	term.Type(t, "q")
	term.ExpectStatus(t, "0")
}
