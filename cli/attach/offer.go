package attach

import (
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
)

const (
	// recheck is how often fend looks whether another program has taken what it offered.
	recheck = time.Second
	// linger spares a fast stream the word that nothing is pending between its blocks.
	linger = 2 * time.Millisecond
)

// An offer leaves one stream of the user's input where it is until the command
// asks for it. What the command never asks for stays for the next program.
type offer struct {
	stream api.Input_Stream
	wanted chan int
	// rest is closed once the command is to get all input as it comes.
	rest     chan struct{}
	wantRest func()
	// withdrawn says that the command has last been told that nothing is pending.
	withdrawn bool
}

func newOffer(stream api.Input_Stream) *offer {
	o := &offer{stream: stream, wanted: make(chan int, 1), rest: make(chan struct{})}
	o.wantRest = sync.OnceFunc(func() { close(o.rest) })
	return o
}

// want notes the command's request, and never blocks.
func (o *offer) want(wanted *api.Wanted) {
	if wanted.GetRest() {
		o.wantRest()
	}
	select {
	case o.wanted <- int(min(max(wanted.GetSize(), 1), api.ChunkSize)):
	default:
	}
}

func (o *offer) restWanted() bool {
	select {
	case <-o.rest:
		return true
	default:
		return false
	}
}

// await returns how much to send, once there is input and the command wants it.
// ready waits for input without taking any, for at most limit unless that is negative.
func (o *offer) await(ready func(limit time.Duration) bool, send func(*api.Input)) (size int) {
	if o.restWanted() {
		if o.stream == api.Input_STREAM_STDIN && !ready(linger) {
			o.withdraw(send)
		}
		ready(-1)
		o.withdrawn = false // The input itself says so.
		return api.ChunkSize
	}
	for {
		if !ready(0) {
			o.withdraw(send)
			ready(-1)
		}
		if o.withdrawn {
			select {
			case <-o.wanted: // The withdrawal has answered it.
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
		o.withdraw(send)
	}
}

func (o *offer) withdraw(send func(*api.Input)) {
	if !o.withdrawn {
		o.tell(false, send)
	}
}

func (o *offer) tell(pending bool, send func(*api.Input)) {
	o.withdrawn = !pending
	send(&api.Input{Input: &api.Input_Pending{Pending: &api.Pending{Stream: o.stream, Any: pending}}})
}
