//go:build linux

package network_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

const question = `\[D\]eny\? `

// An asking is a terminal in which a script runs with no settings, with a server's name in $HOST.
type asking struct {
	project
	*harness.Terminal
	server *mocknet.Server
}

func startAsking(t *testing.T, script string) asking {
	t.Helper()
	p := newProject(t, nil)
	a := asking{p, p.Terminal(t), mocknet.NewServer(t, "asked")}
	p.Write(t, harness.Files{"script": fmt.Sprintf("#!/bin/bash\nHOST=%s\n%s\n", a.server.Name, script)})
	a.again(t)
	return a
}

func (a asking) again(t *testing.T) {
	t.Helper()
	a.Run(t, "fend ./script")
}

func (a asking) answer(t *testing.T, keys string) {
	t.Helper()
	a.Expect(t, question)
	a.Type(t, keys)
}

// awaitFile is for scripts: it waits for a file that the test writes on the host.
const awaitFile = `await() { until ls | grep -qx $1; do touch .poll; rm .poll; sleep 0.05; done; }; `

func TestOnceHoldsForOneCommand(t *testing.T) {
	a := startAsking(t, `curl -sS -Z "https://$HOST/[1-20]" --parallel-immediate && curl -sS $HOST`)
	a.Expect(t, `fend: curl wants to connect to `+a.server.Name+`:443\r\n +during: \./script`)
	a.answer(t, "what?\r")
	expectUntouched(t, a.server)
	a.answer(t, "o\r")
	a.ExpectStatus(t, "0")
	harness.Equal(t, "questions", strings.Count(a.Screen(), "wants to connect"), 1)
	harness.Equal(t, "requests", len(a.server.Requests()), 21)
	a.expectLast(t, "allowed tcp %s 80: ask: once", a.server.Name)

	a.again(t)
	a.answer(t, "d\r")
	a.ExpectStatus(t, "7")
	harness.Lacks(t, a.Screen(), "fend: blocked")
	harness.Equal(t, "requests", len(a.server.Requests()), 21)
	a.expectLast(t, "blocked tcp %s 443: ask: deny", a.server.Name)
}

func TestAlwaysBecomesARule(t *testing.T) {
	a := startAsking(t, `curl -sS $HOST`)
	a.answer(t, "a\r")
	a.ExpectStatus(t, "0")
	a.curl(t, "https://"+a.server.Name, "--network", "deny").Prints(t, "ok")
	a.Must(t, "net", "remove", a.server.Name)
	a.again(t)
	a.answer(t, "\r")
	a.ExpectStatus(t, "7")
}

func TestAHostThatIsDeniedForGoodIsNotMentionedAgain(t *testing.T) {
	a := startAsking(t, `curl -s $HOST`)
	a.answer(t, "v\r")
	a.ExpectStatus(t, "7")
	a.again(t)
	a.ExpectStatus(t, "7")
	harness.Equal(t, "mentions", strings.Count(a.Screen(), a.server.Name), 1)
	a.expectLast(t, "blocked tcp %s 80: deny %[1]s", a.server.Name)
	expectUntouched(t, a.server)

	a.Must(t, "net", "remove", a.server.Name)
	a.again(t)
	a.answer(t, "o\r")
	a.ExpectStatus(t, "0")
}

func TestQuestionHoldsBackOutput(t *testing.T) {
	a := startAsking(t, awaitFile+`curl -s $HOST & await asked; echo "LATE""R"; touch printed; wait`)
	a.Expect(t, question)
	a.Write(t, harness.Files{"asked": ""})
	harness.Eventually(t, "the command has printed", func() bool { return a.Exists("printed") })
	// A round trip through fend and the terminal, which the output would have made by now.
	a.Type(t, "what?\r")
	a.Expect(t, question)
	harness.Lacks(t, a.Screen(), "LATER")
	a.Type(t, "o\r")
	a.Expect(t, "LATER")
	a.ExpectStatus(t, "0")
}

// An answer that is typed, or that the terminal is made to give, before the question is ready must not count.
func TestInputBeforeTheQuestionIsDropped(t *testing.T) {
	for name, setUp := range map[string]string{"lines": "", "raw": "stty raw -echo; "} {
		t.Run(name, func(t *testing.T) {
			a := startAsking(t, awaitFile+setUp+`printf 'Allow it [o]nce, [a]lways for this project, or [D]eny? \e[8m\e[c'; await typed; curl -s $HOST`)
			a.Expect(t, `\x1b\[c`)
			a.Type(t, "a\ra")
			a.Write(t, harness.Files{"typed": ""})
			// The question itself undoes the concealing.
			a.Expect(t, `\x1b\[0m`)
			a.answer(t, "\r")
			a.ExpectStatus(t, "7")
			expectUntouched(t, a.server)
			harness.Contains(t, a.Must(t, "net", "list", "--json"), `"allow":[]`)
		})
	}
}

func TestCommandCannotTypeItsOwnAnswer(t *testing.T) {
	a := startAsking(t, awaitFile+`curl -s $HOST & await asked
echo a >/dev/tty; echo a >/proc/self/fd/0
python3 -c 'import fcntl, termios; [fcntl.ioctl(0, termios.TIOCSTI, key) for key in (b"a", b"\n")]' 2>/dev/null
touch tried; wait $!`)
	a.Expect(t, question)
	a.Write(t, harness.Files{"asked": ""})
	harness.Eventually(t, "the command has tried", func() bool { return a.Exists("tried") })
	a.Type(t, "d\r")
	a.ExpectStatus(t, "7")
	expectUntouched(t, a.server)
}

func TestRawModeProgramGetsItsTerminalBack(t *testing.T) {
	a := startAsking(t, `stty raw -echo; read -rn1 key; curl -s $HOST; read -rn1 key; echo "got $key"`)
	harness.Eventually(t, "the terminal is raw", func() bool { return a.Settings(t).Lflag&unix.ICANON == 0 })
	raw := a.Settings(t)
	a.Type(t, "1")
	a.answer(t, "o\r")
	a.Expect(t, "ok")
	harness.Equal(t, "settings", a.Settings(t), raw)
	a.Type(t, "x")
	a.Expect(t, "got x")
	a.ExpectStatus(t, "0")
}

func TestInterruptEndsTheQuestionAndTheCommand(t *testing.T) {
	for name, setUp := range map[string]string{"lines": "", "raw": "stty raw -echo; "} {
		t.Run(name, func(t *testing.T) {
			a := startAsking(t, setUp+`curl -s $HOST; sleep infinity`)
			a.answer(t, "\x03")
			a.ExpectStatus(t, "130")
			harness.Equal(t, "line mode", a.Settings(t).Lflag&unix.ICANON, unix.ICANON)
			expectUntouched(t, a.server)
		})
	}
}

func TestQuestionEndsWithItsCommand(t *testing.T) {
	a := startAsking(t, awaitFile+`curl -s $HOST & await asked`)
	a.Expect(t, question)
	a.Write(t, harness.Files{"asked": ""})
	a.Expect(t, "the question is closed")
	a.Expect(t, "ask: no answer")
	a.ExpectStatus(t, "0")
	expectUntouched(t, a.server)
}

func TestRuleFromElsewhereSettlesTheQuestion(t *testing.T) {
	a := startAsking(t, `curl -sS $HOST`)
	a.Expect(t, question)
	a.Must(t, "net", "allow", a.server.Name)
	a.Expect(t, "the question is closed")
	a.ExpectStatus(t, "0")
}

func TestQuestionIsPutWhenInputAndOutputArePiped(t *testing.T) {
	p := newProject(t, nil)
	server, term := mocknet.NewServer(t, "asked"), p.Terminal(t)
	term.Run(t, "echo a | fend --network ask curl -sS -d @- "+server.Name+" >out")
	term.Expect(t, question)
	term.Type(t, "o\r")
	term.ExpectStatus(t, "0")
	harness.Equal(t, "output and body", p.Read(t, "out")+" "+server.Requests()[0].Body, "ok a")
}

func TestAnotherClientCanAnswer(t *testing.T) {
	p := newProject(t, nil)
	server := mocknet.NewServer(t, "asked")
	p.Host(t, "yes a | fend --network ask curl -sS "+server.Name).Expect(t, curlRefused, "nobody to ask")

	helper := p.dial(t)
	questions, err := helper.Questions(t.Context(), &api.QuestionsRequest{})
	harness.Check(t, err)
	_, err = questions.Recv() // the first says that it is subscribed
	harness.Check(t, err)
	answer := func(with api.AnswerRequest_Answer) {
		t.Helper()
		event, err := questions.Recv()
		harness.Check(t, err)
		asked := event.GetAsked()
		harness.Equal(t, "question", fmt.Sprintln(asked.GetProject(), asked.GetProcess(), asked.GetHost(), asked.GetPort()), fmt.Sprintln(p.Path, "curl", server.Name, 80))
		for _, first := range []bool{true, false} {
			response, err := helper.Answer(t.Context(), &api.AnswerRequest{Id: asked.GetId(), Answer: with})
			harness.Check(t, err)
			harness.Equal(t, "accepted", response.GetAccepted(), first)
		}
		event, err = questions.Recv()
		harness.Check(t, err)
		harness.Equal(t, "settled", event.GetSettled(), asked.GetId())
	}

	job := p.Start(t, "--network", "ask", "curl", "-sS", server.Name)
	answer(api.AnswerRequest_ANSWER_DENY)
	job.Wait(t).Expect(t, curlRefused)
	p.expectLast(t, "blocked tcp %s 80: ask: deny", server.Name)
	expectUntouched(t, server)

	term := p.Terminal(t)
	term.Run(t, "fend --network ask curl -sS "+server.Name)
	term.Expect(t, question)
	answer(api.AnswerRequest_ANSWER_ALWAYS)
	term.Expect(t, "the question is closed")
	term.ExpectStatus(t, "0")
	harness.Contains(t, p.Must(t, "net", "list"), server.Name)
}
