package attach

import (
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
)

const (
	// recheck is how often fend checks whether another program has read the pending input.
	recheck = time.Second
	// linger is how long to wait for more input before reporting that none is pending. It saves a fast
	// stream one message between each two blocks.
	linger = 2 * time.Millisecond
)

// An onDemand leaves one stream of the user's input unread until the command asks for it. What the
// command never asks for stays for the next program.
type onDemand struct {
	stream api.Input_Stream
	wanted chan int
	// rest is closed once the command is to get all input as it comes.
	rest     chan struct{}
	wantRest func()
	// toldEmpty is set if the last thing that the command was told is that no input is pending.
	toldEmpty bool
}

func newOnDemand(stream api.Input_Stream) *onDemand {
	o := &onDemand{stream: stream, wanted: make(chan int, 1), rest: make(chan struct{})}
	o.wantRest = sync.OnceFunc(func() { close(o.rest) })
	return o
}

// want notes the command's request, and never blocks.
func (o *onDemand) want(wanted *api.Wanted) {
	if wanted.GetRest() {
		o.wantRest()
	}
	select {
	case o.wanted <- int(min(max(wanted.GetSize(), 1), api.ChunkSize)):
	default:
	}
}

func (o *onDemand) restWanted() bool {
	select {
	case <-o.rest:
		return true
	default:
		return false
	}
}

// await returns how much to send, once there is input and the command wants it.
// ready waits for input without taking any, for at most limit unless that is negative.
func (o *onDemand) await(ready func(limit time.Duration) bool, send func(*api.Input)) (size int) {
	if o.restWanted() {
		if o.stream == api.Input_STREAM_STDIN && !ready(linger) {
			o.tellEmpty(send)
		}
		ready(-1)
		o.toldEmpty = false // The input that follows tells the command that some is pending.
		return api.ChunkSize
	}
	for {
		if !ready(0) {
			o.tellEmpty(send)
			ready(-1)
		}
		if o.toldEmpty {
			select {
			case <-o.wanted: // The report that nothing is pending has answered this request.
			default:
			}
			o.tell(true, send)
		}
		select {
		case size = <-o.wanted:
		case <-o.rest:
			size = api.ChunkSize
		case <-time.After(recheck):
			continue
		}
		if ready(0) {
			return size
		}
		o.tellEmpty(send)
	}
}

func (o *onDemand) tellEmpty(send func(*api.Input)) {
	if !o.toldEmpty {
		o.tell(false, send)
	}
}

func (o *onDemand) tell(pending bool, send func(*api.Input)) {
	o.toldEmpty = !pending
	send(&api.Input{Input: &api.Input_Pending{Pending: &api.Pending{Stream: o.stream, Any: pending}}})
}
