package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
)

// A request is one exchange with the helper.
type request func(ctx context.Context, helper *api.Client, caller *api.Caller) error

// attempts allows for an old helper retiring, and for another client then
// starting the old one again.
const attempts = 4

// call makes a request, with a new helper if none runs or the running one retires.
func (a *app) call(ctx context.Context, do request) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	caller, err := a.caller()
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		helper, err := api.Dial(ctx, paths)
		if errors.Is(err, api.ErrNotRunning) {
			if err = startHelper(paths); err == nil {
				helper, err = api.Dial(ctx, paths)
			}
		}
		if errors.Is(err, api.ErrNotRunning) && attempt < attempts {
			continue
		}
		if err != nil {
			return explainAbsence(err, paths)
		}
		err = do(ctx, helper, caller)
		helper.Close()
		leaving := api.FailureOf(err).GetRetiring() || (status.Code(err) == codes.Unavailable && !helper.Answered())
		if !leaving || attempt == attempts {
			return err
		}
		if err := awaitHelperEnd(ctx, paths, helper.PID); err != nil {
			return err
		}
	}
}

func explainAbsence(err error, paths api.Paths) error {
	if !errors.Is(err, api.ErrNotRunning) {
		return err
	}
	return hint.Wrap(errors.New("the helper ends as soon as it starts"), "%s may say why", paths.Diagnostics())
}

func (a *app) caller() (*api.Caller, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("find the current folder: %w", err), "it may have been deleted: cd into one that exists")
	}
	if !utf8.ValidString(dir) {
		return nil, hint.Wrap(fmt.Errorf("the current folder's path %q is not UTF-8", dir), "rename the folder")
	}
	return &api.Caller{Dir: dir, Here: a.here, Environ: toBytes(hostEnviron()), Version: api.Version}, nil
}

func toBytes(list []string) [][]byte {
	out := make([][]byte, len(list))
	for i, item := range list {
		out[i] = []byte(item)
	}
	return out
}

// startHelper returns once a helper listens. The helper outlives this caller and
// serves others, so it gets none of this one's environment, tokens least of all.
func startHelper(paths api.Paths) error {
	own, err := programs.Beside()
	if err != nil {
		return err
	}
	complaints, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	defer complaints.Close()
	keepDescriptorsHere()
	helper := &exec.Cmd{
		Path: own.Helper(), Dir: "/", Stderr: stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		Env: []string{"HOME=" + os.Getenv("HOME"), "FEND_HOME=" + paths.Home, "FEND_CACHE=" + paths.Cache},
	}
	err = helper.Start()
	stderr.Close()
	if err != nil {
		return programs.Reinstall(fmt.Errorf("start the helper: %w", err))
	}
	go helper.Wait() //nolint:errcheck // only reaps it, if it ends before fend does
	text, _ := io.ReadAll(io.LimitReader(complaints, 16<<10))
	if len(text) == 0 {
		return nil
	}
	cause, remedy, _ := strings.Cut(strings.TrimSpace(string(text)), "\nhint:")
	return hint.Wrap(errors.New("the helper did not start: "+cause), "%s", strings.TrimSpace(remedy))
}

// keepDescriptorsHere stops the helper inheriting what fend inherited: it would
// hold a caller's pipe or lock open for days, and could pass it to a sandbox.
func keepDescriptorsHere() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// explainCall turns an error of the API into cause and remedy.
func explainCall(err error) error {
	if failure := api.FailureOf(err); failure != nil {
		return hint.Wrap(errors.New(status.Convert(err).Message()), "%s", failure.GetHint())
	}
	switch status.Code(err) {
	case codes.Unavailable:
		return hint.Wrap(errors.New("the connection to the helper was lost: it crashed or was killed, and its sandboxes ended with it"),
			"run the command again, which starts a new one; helper.log in FEND_HOME may say more")
	case codes.Unimplemented:
		return hint.Wrap(errors.New("the running helper is older than this fend"), "run `fend daemon stop`")
	case codes.ResourceExhausted:
		return hint.Wrap(errors.New(status.Convert(err).Message()), "shorten the command line or the environment")
	default:
		return err
	}
}

// each passes on the messages of a stream, until it ends.
func each[T any](receive func() (T, error), handle func(T) error) error {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			return err
		}
	}
}
