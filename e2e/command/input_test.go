//go:build linux

package command_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/e2e/harness"
)

// These start Node so often that they are slow in a VM.
func TestWhoGetsTheInput(t *testing.T) {
	harness.EachDriver(t, runChecks([]check{
		{"a command that does not read takes no input", unreadInputStays, true},
		{"every way of reading gets the input", everyReaderIsServed, true},
	}))
}

var inputChecks = []check{
	{"input that comes late finds its reader", lateInputIsServed, true},
	{"a shell's read takes one line", shellTakesOneLine, false},
	{"an install inside a command reads that one's input", nestedInstallIsServed, false},
	{"keys typed ahead reach the shell", typeAheadStays, true},
	{"a line reaches every reader of the terminal", terminalReadersAreServed, false},
	{"a client may send stdin unasked", clientSendsUnasked, false},
}

func unreadInputStays(t *testing.T, p harness.Folder) {
	const loop = `printf 'a\nb\nc\n' | while read x; do echo $x; fend %s >/dev/null; done`
	for command, want := range map[string]string{
		// Node makes stdin non-blocking for a script that only looks at it.
		`node -e 'process.stdin.isTTY; child_process.execSync("echo x | cat; sleep 0.2")'`: "a\nb\nc\n",
		"cat": "a\n",
	} {
		p.Host(t, strings.Replace(loop, "%s", command, 1)).Prints(t, want)
	}
}

// ways has a function for each way in which a program may wait for a line.
const ways = `import ctypes, fcntl, os, select, sys, termios, threading, time
def retry(attempt):
    while True:
        try:
            if got := attempt(): return got
        except BlockingIOError: pass
        time.sleep(0.01)
def moved(): fd = os.dup(0); os.close(0); return fd
def after(wait, fd): wait(fd); return os.read(fd, 99)
def poll(fd, *limit): p = select.poll(); p.register(fd, select.POLLIN); return p.poll(*limit)
def epoll(fd, *limit): e = select.epoll(); e.register(fd, select.EPOLLIN); return e.poll(*limit)
def nonblocking(fd): os.set_blocking(fd, False); return fd
def bytewise(fd): return retry(lambda: os.read(fd, 1)) + retry(lambda: os.read(fd, 99))
def readv(fd): b = bytearray(99); return b[:os.readv(fd, [b])]
def splice(fd): r, w = os.pipe(); os.splice(fd, w, 99); return os.read(r, 99)
def thread(fd):
    got = []; t = threading.Thread(target=lambda: got.append(os.read(fd, 99))); t.start(); t.join(); return got[0]
def hidden(fd): ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); return os.read(fd, 99) # not dumpable
def now(ready): return os.read(0, 99) if ready else b"nothing"
print("rea" + "dy", file=sys.stderr, flush=True)
sys.stdout.buffer.write(eval(sys.argv[1]).upper())
`

// waitingWays block, or try again. Those on another descriptor than 0 are found in /proc alone.
var waitingWays = []string{
	"thread(moved())", "after(poll, moved())", "after(epoll, moved())", "after(lambda fd: select.select([fd], [], []), moved())",
	"bytewise(nonblocking(0))", "readv(moved())", "hidden(moved())", `os.read(os.open("/dev/stdin", 0), 99)`,
	"after(lambda fd: retry(lambda: poll(fd, 0)), moved())", "after(lambda fd: retry(lambda: select.select([fd], [], [], 0)[0]), 0)",
}

func everyReaderIsServed(t *testing.T, p harness.Folder) {
	p.Write(t, harness.Files{"ways.py": ways})
	// Each of these looks once, and bare finds the input.
	once := []string{
		"os.read(nonblocking(0), 99)", "now(select.select([0], [], [], 0)[0])", "now(poll(0, 0))", "now(epoll(0, 0))",
		`now(any(fcntl.ioctl(0, termios.FIONREAD, bytes(4))))`,
	}
	for _, way := range append(append(once, "splice(moved())"), waitingWays...) {
		reader, writer, err := os.Pipe()
		harness.Check(t, err)
		_, err = writer.WriteString("a\nb\n")
		harness.Check(t, err)
		cmd := p.Command("fend", "python3", "-S", "ways.py", way)
		cmd.Stdin = reader
		if got := harness.Start(t, cmd).Wait(t); got.Stdout != "A\nB\n" {
			t.Errorf("%s: %v", way, got)
		}
		reader.Close()
		writer.Close()
	}
	p.Host(t, `printf abc | fend node -p 'process.stdin.isTTY; fs.readFileSync(0).length'`).Prints(t, "3\n")
}

func lateInputIsServed(t *testing.T, p harness.Folder) {
	reader, writer, err := os.Pipe()
	harness.Check(t, err)
	defer reader.Close()
	defer writer.Close()
	cmd := p.Command("fend", "bash", "-c", `read -t 0 || echo none; read x; echo "got $x"; read -t 900 x; echo "got $x"
		exec node -e 'process.stdin.on("data", d => console.log("node " + d)); setImmediate(console.log, "listening")'`)
	cmd.Stdin = reader
	job := harness.Start(t, cmd)
	for _, step := range [][2]string{{"none", "a\n"}, {"got a", "b\n"}, {"listening", "c"}, {"node c", "d"}} {
		job.Await(t, step[0])
		_, err = writer.WriteString(step[1])
		harness.Check(t, err)
	}
	writer.Close()
	job.Wait(t).Prints(t, "none\ngot a\ngot b\nlistening\nnode c\nnode d\n")
}

func shellTakesOneLine(t *testing.T, p harness.Folder) {
	p.Host(t, `printf 'a\nb\nc\nde' | { fend sh -c 'read x'; fend bash -c 'read -t 900 x'; fend head -c3; echo -; cat; }`).Prints(t, "c\nd-\ne")
	// A long input is sent ahead in the end, and none of it is lost on the way.
	p.Host(t, `seq 2000 | fend sh -c 'while read x; do n=$((n + x)); done; echo $n'`).Prints(t, "2001000\n")
}

func nestedInstallIsServed(t *testing.T, p harness.Folder) {
	other := p.Project(t, "other", harness.Files{"package.json": `{"scripts": {"preinstall": "read x; echo got $x"}}`})
	other.Host(t, `printf 'a\nb\n' | { fend sh -c 'npm install --offline --foreground-scripts' | grep ^got; cat; }`).Prints(t, "got a\nb\n")
}

func typeAheadStays(t *testing.T, p harness.Folder) {
	term := p.Terminal(t)
	term.Run(t, `fend node -e 'process.stdin.isTTY; console.log("rea" + "dy"); setInterval(() => fs.existsSync("ahead") && process.exit(), 50)'`)
	term.Expect(t, "ready")
	term.Type(t, "echo fir''st\recho sec''ond\r")
	term.Expect(t, "sec''ond")
	p.Must(t, "touch", "ahead")
	term.Expect(t, `(?s)first.*second`)
}

func terminalReadersAreServed(t *testing.T, p harness.Folder) {
	p.Write(t, harness.Files{"ways.py": ways})
	term := p.Terminal(t)
	lines := []string{
		`fend node -e 'process.stdin.once("data", d => { console.log(` + "`${d}`" + `.toUpperCase()); process.exit() }); console.log("rea" + "dy")'`,
		`true | fend python3 -S ways.py 'os.read(os.open("/dev/tty", 0), 99)'`,
	}
	for _, way := range waitingWays {
		lines = append(lines, "fend python3 -S ways.py '"+way+"'")
	}
	for _, line := range lines {
		term.Run(t, line)
		term.Expect(t, "ready")
		term.Type(t, "line\r")
		term.Expect(t, "LINE")
		term.ExpectStatus(t, "0")
	}
}

func clientSendsUnasked(t *testing.T, p harness.Folder) {
	helper, caller := p.Client(t)
	stream, err := helper.Run(t.Context())
	harness.Check(t, err)
	harness.Check(t, stream.Send(&api.RunRequest{Request: &api.RunRequest_Start{Start: &api.Start{Caller: caller, Argv: [][]byte{[]byte("cat")}}}}))
	for _, input := range []*api.Input{{Input: &api.Input_Stdin{Stdin: []byte("abc")}}, {Input: &api.Input_Close{Close: api.Input_STREAM_STDIN}}} {
		harness.Check(t, stream.Send(&api.RunRequest{Request: &api.RunRequest_Input{Input: input}}))
	}
	var stdout []byte
	for {
		response, err := stream.Recv()
		harness.Check(t, err)
		if stdout = append(stdout, response.GetOutput().GetStdout()...); response.GetOutput().GetWanted() != nil {
			t.Error("the client was asked for input")
		}
		if response.GetOutput().GetExit() != nil {
			break
		}
	}
	harness.Equal(t, "stdout", string(stdout), "abc")
}
