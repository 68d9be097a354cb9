package cli

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
)

// TestMain lets the test program stand in for fend.
func TestMain(m *testing.M) {
	if os.Getenv("CLI_TEST_IS_FEND") != "" {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// fakeHelper has one command with held changes, and notes the calls that it gets.
type fakeHelper struct {
	api.UnimplementedHelperServer
	api.UnimplementedChangesServer
	home string

	mu    sync.Mutex
	calls []string
}

func newFakeHelper(t *testing.T) *fakeHelper {
	t.Helper()
	home, err := os.MkdirTemp("", "fend-cli")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	h, server := &fakeHelper{home: home}, grpc.NewServer()
	api.RegisterHelperServer(server, h)
	api.RegisterChangesServer(server, h)
	listener, err := net.Listen("unix", api.PathsIn(home, home).Socket)
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return h
}

var heldFile = &api.ChangedFile{Path: []byte("a\x1b\u009b.js"), Change: "modified", State: "held", Reason: "an install wrote it"}

func (h *fakeHelper) note(method string, r *api.ChangesRequest) *api.ChangesResult {
	h.mu.Lock()
	defer h.mu.Unlock()
	words := []string{method, r.GetId(), strings.TrimPrefix(r.GetCaller().GetDir(), h.home)}
	for _, path := range r.GetPaths() {
		words = append(words, string(path))
	}
	for i, set := range []bool{r.GetDryRun(), r.GetForce(), r.GetHeldOnly()} {
		if set {
			words = append(words, []string{"dry", "force", "held"}[i])
		}
	}
	h.calls = append(h.calls, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	result := &api.ChangesResult{Done: &api.ChangeSet{Id: "k3f9", Command: "npm install", Files: []*api.ChangedFile{heldFile}}, DoneCount: 3}
	if r.GetId() == "late" {
		result.Skipped, result.SkippedCount = []*api.ChangedFile{{Path: []byte("mine"), Change: "deleted", Reason: "you changed it"}}, 1
	}
	return result
}

func (h *fakeHelper) Apply(_ context.Context, r *api.ChangesRequest) (*api.ChangesResult, error) {
	return h.note("apply", r), nil
}

func (h *fakeHelper) Discard(_ context.Context, r *api.ChangesRequest) (*api.ChangesResult, error) {
	return h.note("discard", r), nil
}

func (h *fakeHelper) Undo(_ context.Context, r *api.ChangesRequest) (*api.ChangesResult, error) {
	result := h.note("undo", r)
	if r.GetId() == "" {
		result.HeadMoved = "HEAD has moved"
	}
	if !r.GetDryRun() {
		result.UndoId = "u1"
	}
	return result, nil
}

func (h *fakeHelper) Diff(r *api.ChangesRequest, stream api.Changes_DiffServer) error {
	h.note("diff", r)
	_ = stream.Send(&api.DiffText{Text: " same\n+a"})
	return stream.Send(&api.DiffText{Text: "-\x1b[8m\n"})
}

func (h *fakeHelper) List(_ *api.ChangesRequest, stream api.Changes_ListServer) error {
	at := time.Date(2026, 12, 31, 10, 0, 0, 5, time.UTC).UnixNano()
	_ = stream.Send(&api.ChangeSet{Id: "k3f9", Time: at, Command: "npm install", Files: []*api.ChangedFile{heldFile}})
	_ = stream.Send(&api.ChangeSet{Id: "k3f9", Files: []*api.ChangedFile{{Path: []byte("dist"), Change: "added", State: "applied", Folder: true}}})
	for i := range 21 {
		_ = stream.Send(&api.ChangeSet{Id: fmt.Sprint(i), Files: []*api.ChangedFile{heldFile}})
	}
	return nil
}

// Run leaves changes held in the folder that the command names, and ends with status 7.
func (h *fakeHelper) Run(stream api.Helper_RunServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	held := &api.Held{Id: "k3f9", Project: filepath.Join(h.home, string(request.GetStart().GetArgv()[0])), Summary: "1 change is held"}
	_ = stream.Send(&api.RunResponse{Response: &api.RunResponse_Started{Started: &api.Started{}}})
	_ = stream.Send(&api.RunResponse{Response: &api.RunResponse_Held{Held: held}})
	_ = stream.Send(&api.RunResponse{Response: &api.RunResponse_Held{Held: held}})
	return stream.Send(&api.RunResponse{Response: &api.RunResponse_Output{Output: &api.Output{Output: &api.Output_Exit{Exit: &api.Exit{Status: 7}}}}})
}

// fend runs in a terminal if there are answers. A yes is typed ahead, and each answer after its question.
func (h *fakeHelper) fend(t *testing.T, line string, answers []string) (output string, status int) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, strings.Split(line, " ")...)
	cmd.Dir, cmd.Env = h.home, []string{"CLI_TEST_IS_FEND=1", "FEND_HOME=" + h.home, "PWD=" + h.home, "TZ=Asia/Tokyo", "GORACE=atexit_sleep_ms=0"}
	if answers == nil {
		cmd.Stdin = strings.NewReader("y\n")
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	fmt.Fprintln(terminal, "y")
	for screen := bufio.NewReader(terminal); ; {
		c, err := screen.ReadByte()
		if err != nil {
			break
		}
		output += string([]byte{c})
		for _, end := range []string{"[N]o: ", "them held: ", "[y/N] "} {
			if strings.HasSuffix(output, end) && len(answers) > 0 {
				fmt.Fprintln(terminal, answers[0])
				answers = answers[1:]
			}
		}
	}
	if _ = cmd.Wait(); len(answers) > 0 {
		t.Errorf("it did not ask for %q", answers)
	}
	return strings.ReplaceAll(output, "\r", ""), cmd.ProcessState.ExitCode()
}

func TestChangesAndUndo(t *testing.T) {
	const files = "3 changes of `npm install` (k3f9):\n  modified a\\x1b\\u009b.js (an install wrote it)\n  and 2 more\n"
	const howTo = "`fend changes show k3f9` shows them, and `fend changes apply k3f9` lets them land\n"
	for _, c := range []struct {
		line        string
		answers     []string
		status      int
		calls, says string
	}{
		{"changes", nil, 0, "", "k3f9  2026-12-31 19:00:00  npm install  [1 held, 1 applied]\n  held: modified a\\x1b\\u009b.js (an install wrote it)\n0  "},
		{"changes", nil, 0, "", "and 2 older commands, 2 with held changes"},
		{"changes --json", nil, 0, "", `{"id":"k3f9","time":"2026-12-31T10:00:00Z","command":"npm install","files":[` +
			`{"path":"a\u001b\u009b.js","change":"modified","state":"held","reason":"an install wrote it"},` +
			`{"path":"dist","change":"added","state":"applied","folder":true}]}` + "\n{"},
		{"changes show -- a b", nil, 0, "diff a b", " same\n+a-\ufffd[8m\n"},
		{"changes show a.js", nil, 125, "", "put -- before paths"},
		{"changes apply -y --", nil, 125, "", "is empty"},
		{"undo ", nil, 125, "", "is empty"},
		{"undo -- a", nil, 125, "", "usage: fend undo [ID]"},
		{"changes apply", nil, 125, "apply dry", "add -y"},
		{"changes apply -y k3f9 -- a", nil, 0, "apply k3f9 a", "applied " + files},
		{"changes apply -- a", []string{"x", "d", "y"}, 0, "apply a dry, diff k3f9 a held, apply k3f9 a", "would apply " + files},
		{"changes apply", []string{""}, 130, "apply dry", "nothing was applied"},
		{"changes discard late -q", nil, 1, "discard late", "fend: left alone, 1 file:\n  deleted  mine (you changed it)\n"},
		{"undo k3f9", nil, 0, "undo k3f9", "undid " + files + "fend: `fend undo u1` reverses this\n"},
		{"undo late", nil, 1, "undo late", "mine (you changed it)"},
		{"undo", nil, 125, "undo", "HEAD has moved\nhint: add -y"},
		{"undo -y", nil, 0, "undo force", "undid"},
		{"undo --dry-run -q", nil, 0, "undo dry force", "would undo " + files},
		{"undo", []string{"yes"}, 0, "undo, undo k3f9 force", "HEAD has moved"},
		{"undo", []string{""}, 130, "undo", "nothing was undone"},
		{"-q .", nil, 7, "", "fend: 1 change is held\nhint: " + howTo},
		{`a\'b`, nil, 7, "", `/a'\\''\''b'` + "`, " + howTo},
		{"-q .", []string{""}, 7, "", "hint: " + howTo},
		{".", []string{"\x03"}, 7, "", "hint: " + howTo},
		{".", []string{"x"}, 7, "discard k3f9", "fend: 1 change is held\n"},
		{"new", []string{"d", "y"}, 7, "diff k3f9 /new held, apply k3f9 /new", " same\n\x1b[32m+a\x1b[0m\x1b[32m-\ufffd[8m\x1b[0m\n"},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Parallel()
			h := newFakeHelper(t)
			output, status := h.fend(t, c.line, c.answers)
			h.mu.Lock()
			defer h.mu.Unlock()
			if calls := strings.Join(h.calls, ", "); status != c.status || calls != c.calls || strings.Count(output, c.says) != 1 {
				t.Errorf("status %d after the calls %q, and it said %q", status, calls, output)
			}
		})
	}
}
