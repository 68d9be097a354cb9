//go:build linux

package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/launch"
)

// Calls passes the calls of running commands to the helper, and its answers back.
type Calls struct {
	control.UnimplementedNestedServer
	queue chan *control.Call

	mu   sync.Mutex
	last uint64
	open map[uint64]*call
}

// A call is one connection of a process to its command's socket.
type call struct {
	from   runningCommand
	conn   *os.File
	answer chan *control.CallAnswer
	// ctx ends with the calling process, or with its command.
	ctx context.Context
}

func newCalls() *Calls { return &Calls{queue: make(chan *control.Call), open: map[uint64]*call{}} }

// Register adds the service to the agent's.
func (c *Calls) Register(server grpc.ServiceRegistrar) { control.RegisterNestedServer(server, c) }

// Calls serves the helper's stream.
func (c *Calls) Calls(stream control.Nested_CallsServer) error {
	go func() { // ends with the stream
		for {
			answer, err := stream.Recv()
			if err != nil {
				return
			}
			c.mu.Lock()
			if open := c.open[answer.GetNumber()]; open != nil {
				delete(c.open, answer.GetNumber())
				open.answer <- answer
			}
			c.mu.Unlock()
		}
	}()
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case next := <-c.queue:
			if err := stream.Send(next); err != nil {
				return err
			}
		}
	}
}

// accept serves a command's calls until ctx ends. Calls beyond [control.MaxCalls] wait for a free slot.
func (c *Calls) accept(ctx context.Context, from runningCommand, launcher *launch.Launcher) {
	slots := make(chan struct{}, control.MaxCalls)
	for {
		conn, err := launcher.Accept()
		if err != nil {
			return
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			defer conn.Close()
			_, _ = protodelim.MarshalTo(conn, c.serve(ctx, from, conn)) // the caller may be gone
		}()
	}
}

func (c *Calls) serve(ctx context.Context, from runningCommand, conn *os.File) *control.CallAnswer {
	ctx, end := context.WithCancel(ctx)
	defer end()
	defer context.AfterFunc(ctx, func() { interrupt(conn) })()
	var message control.Call
	err := protodelim.UnmarshalOptions{MaxSize: control.MaxCallSize}.UnmarshalFrom(bufio.NewReader(conn), &message)
	if _, tooLarge := errors.AsType[*protodelim.SizeTooLargeError](err); tooLarge {
		return &control.CallAnswer{
			Status: api.StatusFailed, Error: fmt.Sprintf("a nested command's arguments and variables can be %d KiB at most", control.MaxCallSize>>10),
			Hint: "unset the large variables for it, with `env -u NAME`",
		}
	}
	if err != nil || message.GetCommand() == nil && message.GetPage() == nil {
		return &control.CallAnswer{Status: api.StatusFailed, Error: "the sandbox's agent did not understand the call"}
	}
	if page := message.GetPage(); page != nil {
		page.SecretFiles = from.files.SecretsRead()
	}
	go func() { // ends with the connection
		awaitHangUp(conn)
		end()
	}()

	open := &call{from: from, conn: conn, answer: make(chan *control.CallAnswer, 1), ctx: ctx}
	c.mu.Lock()
	c.last++
	message.Number, message.CommandId, c.open[c.last] = c.last, from.id, open
	c.mu.Unlock()
	c.queue <- &message
	select {
	case answer := <-open.answer:
		return answer
	case <-ctx.Done():
		c.queue <- &control.Call{Number: message.GetNumber(), CommandId: from.id, Call: &control.Call_Gone{Gone: true}}
		return <-open.answer
	}
}

// awaitHangUp waits until the caller closes conn. It reads nothing, because any further data
// is for the new launcher.
func awaitHangUp(conn *os.File) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			for {
				if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0); !errors.Is(err, unix.EINTR) {
					return ready > 0
				}
			}
		})
	}
}

func (c *Calls) find(number uint64) (*call, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if open := c.open[number]; open != nil && open.ctx.Err() == nil {
		return open, nil
	}
	return nil, errors.New("the command's caller has ended")
}
