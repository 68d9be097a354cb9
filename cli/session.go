package cli

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/attach"
	"github.com/fend-dev/fend/cli/hostonly"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/localrpc"
	"github.com/fend-dev/fend/internal/wire"
)

// A session is one command, from the request to its exit.
type session struct {
	*attach.Session
	say   *printer
	start *api.Start
	asker asker
	// started is set once the command runs. From then on, signals are passed to it.
	started atomic.Bool
	// terminating is set once a fatal signal other than SIGINT has arrived. fend then asks no more questions.
	terminating atomic.Bool
	blocked     *api.Blocked
	leftovers   *api.Leftovers
	held        []*api.Held
	audited     *api.Audited
	exit        *api.Exit
	// waiting are the notices that a full-screen program holds up.
	waiting  []*api.Notice
	hostOnly hostonly.Scanner
}

func (a *app) run(ctx context.Context, start *api.Start) error {
	go warmMessages()
	s := &session{Session: attach.New(), say: a.say, start: start}
	start.Stdio, start.CanAsk = s.Stdio, s.Terminal != nil
	a.say.to = s.Messages(a.say.to)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go s.handleSignals(cancel) // ends with the process
	err := a.call(ctx, s.runAskingAboutVariables)
	lost := s.Close(s.exit)
	s.endNotices()
	a.say.blockedSummary(s.blocked)
	a.say.audited(s.audited)
	a.askAboutLeftovers(ctx, s)
	a.askAboutHeld(ctx, s)
	switch {
	case s.exit == nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	case lost != nil:
		return hint.Wrap(lost, "check the file or the disk that it was redirected to")
	case s.exit.GetStatus() == api.StatusNotFound && s.exit.GetReason() != "" && hostonly.Advice(string(start.GetArgv()[0])) != "":
		a.say.write(hostonly.Advice(string(start.GetArgv()[0])), "")
	case s.exit.GetReason() != "":
		a.say.write(s.exit.GetReason(), startRemedy(string(start.GetArgv()[0]), s.exit.GetStatus()))
	}
	if s.audited.GetOfferFix() && s.Terminal != nil && s.Terminal.Streams[0] {
		a.offerFix()
	}
	s.Reraise(s.exit)
	return exitStatus(s.exit.GetStatus())
}

// warmMessages has protobuf build its tables for a command's messages, a tenth of
// fend's own work, while fend waits for the helper.
func warmMessages() {
	for _, message := range []proto.Message{&api.RunRequest{}, &api.Start{}, &api.Caller{}, &api.Stdio{}, &api.RunResponse{}, &api.Started{}, &api.Output{}, &api.Exit{}} {
		proto.Size(message)
	}
}

func startRemedy(program string, status int32) string {
	switch status {
	case api.StatusNotFound:
		if program == "uv" || program == "uvx" {
			return "`fend pip install uv` adds it to this project's sandbox"
		}
		return "the sandbox has its own programs and the project's, not the host's; a project's tool runs with `fend npx NAME`, `fend tool add PACKAGE` adds one for every project, and runtime.packages in .fend.toml adds Debian's"
	case api.StatusNotExecutable:
		return "make it executable with `chmod +x`, or name its interpreter first"
	}
	return "`fend stop` restarts the sandbox"
}

func (s *session) handleSignals(abandon context.CancelCauseFunc) {
	for received := range s.Signals {
		sig, _ := received.(syscall.Signal)
		killed := exitStatus(128 + sig)
		switch {
		case s.started.Load():
			if attach.Fatal(sig) {
				if sig != syscall.SIGINT {
					s.terminating.Store(true)
				}
				s.asker.interrupt()
				go func() {
					if s.Stuck() {
						_ = s.Close(nil)
						os.Exit(int(killed))
					}
				}()
			}
			s.Signal(sig)
		case attach.Fatal(sig):
			abandon(killed)
		case sig == syscall.SIGTSTP:
			s.Suspend()
		}
	}
}

func (s *session) runOnce(ctx context.Context, helper *api.Client, caller *api.Caller) error {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := helper.Run(ctx)
	if err != nil {
		return err
	}
	s.start.Caller = caller
	// If this fails, Recv says why.
	_ = stream.Send(&api.RunRequest{Request: &api.RunRequest_Start{Start: s.start}})

	var following sync.Once
	takeQuestions := func(commandID string) {
		if s.start.GetCanAsk() {
			following.Do(func() { asking.Go(func() { s.asker.follow(ctx, helper, commandID, s.Session) }) })
		}
	}
	err = wire.Each(localrpc.RecvInPlace[api.RunResponse](stream), func(response *api.RunResponse) error {
		if progress := response.GetProgress(); progress != nil && (!s.started.Load() || s.say.terminal && !s.fullScreen()) {
			s.say.progress(progress)
		}
		s.notice(response.GetNotice())
		if response.GetNested() && (response.GetBlocked() != nil || response.GetAudited() != nil) {
			// Print these now: the command may be a shell that keeps running long after this install.
			s.say.blockedSummary(response.GetBlocked())
			s.say.audited(response.GetAudited())
			return nil
		}
		switch response := response.GetResponse().(type) {
		case *api.RunResponse_Started:
			s.say.endProgress()
			s.Start(stream)
			s.started.Store(true)
			takeQuestions(response.Started.GetCommandId())
		case *api.RunResponse_Preparing:
			takeQuestions(response.Preparing.GetCommandId())
		case *api.RunResponse_Audited:
			s.audited = response.Audited
		case *api.RunResponse_Decision:
			s.say.decision(response.Decision)
		case *api.RunResponse_Blocked:
			s.blocked = response.Blocked
		case *api.RunResponse_Held:
			s.noteHeld(response.Held)
		case *api.RunResponse_Page:
			s.open(response.Page, &asking)
		case *api.RunResponse_Leftovers:
			s.leftovers = response.Leftovers
		case *api.RunResponse_Output:
			if s.exit = response.Output.GetExit(); s.exit != nil {
				return errEnded
			}
			s.show(response.Output)
		}
		return nil
	})
	switch {
	case errors.Is(err, errEnded):
		return nil
	case err == nil:
		return errors.New("the helper did not say how the command ended")
	}
	return err
}

var errEnded = errors.New("the command has ended")
