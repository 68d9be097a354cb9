package command

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/pages"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/wire"
)

// endingTime is how long the guest gets to end a nested command whose caller is gone, and to report its
// changes.
const endingTime = time.Minute

// callStreams lists, for each boot of a sandbox, the commands whose processes may call the helper. Its
// zero value is ready.
type callStreams struct {
	mu      sync.Mutex
	callers map[context.Context]map[string]*openCalls
}

// openCalls are the unanswered calls of one command.
type openCalls struct {
	cmd    *running
	cfg    *config.Config
	opener *pages.Opener
	// abandon has an entry for each call, and is guarded by callStreams.mu.
	abandon map[uint64]func()
	work    sync.WaitGroup
}

// takeCalls lets the command's processes call the helper. end waits for the calls that are still open.
func (c *running) takeCalls(cfg *config.Config) (end func()) {
	streams, life := &c.runner.running.calls, c.lease.Life
	open := &openCalls{cmd: c, cfg: cfg, opener: c.newOpener(), abandon: map[uint64]func(){}}
	streams.mu.Lock()
	defer streams.mu.Unlock()
	if streams.callers == nil {
		streams.callers = map[context.Context]map[string]*openCalls{}
	}
	if streams.callers[life] == nil {
		streams.callers[life] = map[string]*openCalls{}
		go panics.Guard(life, func() { c.runner.followCalls(c.lease) })() // ends with the sandbox
	}
	streams.callers[life][c.id] = open
	return func() {
		streams.mu.Lock()
		delete(streams.callers[life], c.id)
		for _, abandon := range open.abandon {
			abandon()
		}
		streams.mu.Unlock()
		open.work.Wait()
		open.opener.End(c.outermost().interrupted.Load())
	}
}

// followCalls answers the calls of one sandbox. They come from the guest, and are not to be trusted.
func (r *Runner) followCalls(lease *sandbox.Lease) {
	streams := &r.running.calls
	context.AfterFunc(lease.Life, func() {
		streams.mu.Lock()
		defer streams.mu.Unlock()
		delete(streams.callers, lease.Life)
	})
	stream, err := control.NewNestedClient(lease.Agent.Services).Calls(lease.Life)
	if err != nil {
		return
	}
	var sending sync.Mutex
	for {
		call, err := stream.Recv()
		if err != nil {
			return
		}
		reply := func(answer *control.CallAnswer) {
			sending.Lock()
			defer sending.Unlock()
			answer.Number = call.GetNumber()
			_ = stream.Send(answer) // Recv fails too
		}
		if answer := r.beginCall(lease.Life, call, reply); answer != nil {
			reply(answer)
		}
	}
}

// beginCall starts on a call. It returns the answer, or nil if the call needs none or reply will be
// called with it later.
func (r *Runner) beginCall(life context.Context, call *control.Call, reply func(*control.CallAnswer)) *control.CallAnswer {
	streams, number := &r.running.calls, call.GetNumber()
	streams.mu.Lock()
	defer streams.mu.Unlock()
	open := streams.callers[life][call.GetCommandId()]
	switch {
	case call.GetGone():
		if open != nil && open.abandon[number] != nil {
			open.abandon[number]()
		}
		return nil
	// The limit is twice the guest's, because the guest may have read an answer while that call is still
	// listed here.
	case open == nil || open.abandon[number] != nil || len(open.abandon) >= 2*control.MaxCalls:
		return refusal(errors.New("the command has ended, or has started too many others"))
	case call.GetPage() != nil:
		return requestPage(open.opener, call.GetPage())
	}

	ctx, cancel := context.WithCancel(open.cmd.client.Context())
	client := &nestedClient{Helper_RunServer: open.cmd.client, parent: open.cmd.client, ctx: ctx}
	open.abandon[number] = sync.OnceFunc(func() {
		if client.started.Load() {
			time.AfterFunc(endingTime, cancel)
		} else {
			cancel()
		}
	})
	open.work.Add(1)
	go func() {
		defer panics.Recover(life)
		answer := &control.CallAnswer{Status: api.StatusFailed}
		panics.Guard(ctx, func() { answer = open.cmd.runNested(open.cfg, call, client) })()
		cancel()
		open.work.Done() // before the reply, which a hostile guest need not read
		reply(answer)
		streams.mu.Lock()
		defer streams.mu.Unlock()
		delete(open.abandon, number)
	}()
	return nil
}

func refusal(err error) *control.CallAnswer {
	return &control.CallAnswer{Status: api.StatusFailed, Error: wire.Text(err.Error()), Hint: wire.Text(hint.Of(err))}
}
