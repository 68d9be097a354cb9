//go:build linux

package workspace

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fend-dev/fend/api/guest/control"
)

// streamWait is how long a change waits for the host to open its stream, which it does as the first command starts.
const streamWait = time.Minute

// A Reporter is the agent's end of the stream that carries the commands' changes to the host.
type Reporter struct {
	control.UnimplementedFilesServer

	// sending keeps the batches in order.
	sending sync.Mutex

	mu sync.Mutex
	// stream is nil while the host has none open. opened is closed once it has.
	stream   control.Files_ChangesServer
	opened   chan struct{}
	last     uint64
	waiting  map[uint64]chan *control.BatchAnswer
	commands map[string]*Command
}

// NewReporter returns a Reporter to put in [Options].
func NewReporter() *Reporter {
	return &Reporter{opened: make(chan struct{}), waiting: map[uint64]chan *control.BatchAnswer{}, commands: map[string]*Command{}}
}

// Register adds the Files service to server. Pass it to [control.Serve].
func (r *Reporter) Register(server grpc.ServiceRegistrar) { control.RegisterFilesServer(server, r) }

// Changes passes the host's answers to the requests that wait for them.
func (r *Reporter) Changes(stream control.Files_ChangesServer) error {
	r.mu.Lock()
	r.detach()
	r.stream = stream
	close(r.opened)
	r.mu.Unlock()
	for {
		answer, err := stream.Recv()
		r.mu.Lock()
		if err != nil && r.stream == stream {
			r.detach()
		} else if waiter := r.waiting[answer.GetNumber()]; waiter != nil {
			delete(r.waiting, answer.GetNumber())
			waiter <- answer
		}
		r.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

// detach fails all that waits on the current stream. The caller holds r.mu.
func (r *Reporter) detach() {
	if r.stream != nil {
		r.stream, r.opened = nil, make(chan struct{})
	}
	for _, waiter := range r.waiting {
		close(waiter)
	}
	clear(r.waiting)
}

// post sends a batch. The channel gives the host's answer, or nil if the host has gone.
func (r *Reporter) post(batch *control.ChangeBatch) (<-chan *control.BatchAnswer, error) {
	r.sending.Lock()
	defer r.sending.Unlock()
	r.mu.Lock()
	if opened := r.opened; r.stream == nil {
		r.mu.Unlock()
		select {
		case <-opened:
		case <-time.After(streamWait):
		}
		r.mu.Lock()
	}
	stream, answer := r.stream, make(chan *control.BatchAnswer, 1)
	if stream != nil {
		r.last++
		batch.Number, r.waiting[r.last] = r.last, answer
	}
	r.mu.Unlock()
	if stream == nil || stream.Send(batch) != nil {
		return nil, unix.EIO
	}
	return answer, nil
}

// Report sends all that a command has done so far, or waits for its end. The host also
// calls it once it has written to the project, which the command must then see.
func (r *Reporter) Report(ctx context.Context, req *control.ReportRequest) (*emptypb.Empty, error) {
	r.mu.Lock()
	command := r.commands[req.GetCommandId()]
	r.mu.Unlock()
	switch {
	case command == nil:
	case !req.GetAwaitEnd():
		for f := range command.overlays {
			f.dropShareCache()
		}
		return &emptypb.Empty{}, command.flush()
	default:
		select {
		case <-command.ended:
		case <-ctx.Done():
		}
	}
	return &emptypb.Empty{}, ctx.Err()
}

func (r *Reporter) track(id string, command *Command) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if command == nil {
		delete(r.commands, id)
	} else {
		r.commands[id] = command
	}
}
