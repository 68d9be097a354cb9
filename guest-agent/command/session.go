//go:build linux

package command

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/launch"
	"github.com/fend-dev/fend/guest-agent/network"
	"github.com/fend-dev/fend/guest-agent/readers"
)

// A session relays one command's input, output and signals.
type session struct {
	stream   control.Agent_ExecServer
	launcher *launch.Launcher
	vacate   launch.Vacate
	// stdio is the client's description of its streams.
	stdio    *api.Stdio
	streams  *launch.Streams
	stdin    *stdin
	terminal *terminal
	// ended is closed once none of the command's processes is left.
	ended chan struct{}
	// demands is set once the command's input is open.
	demands atomic.Pointer[[]*demand]

	sending sync.Mutex
	// silent says that only the exit is still to be sent.
	silent bool

	portsMu   sync.Mutex
	hostPorts *network.HostPorts
}

func (s *session) run(spec launch.Spec) (_ *api.Exit, err error) {
	endWatch := s.hostPorts.WatchRefusals(func(port *api.RefusedPort) { s.send(&api.Output{Output: &api.Output_Refused{Refused: port}}) })
	defer endWatch(false) // if it does not start
	if s.streams, err = s.launcher.Launch(spec); err != nil {
		s.launcher.Close()
		return nil, err
	}
	defer s.streams.Close()
	s.ended = make(chan struct{})
	if err := s.openInput(); err != nil {
		s.launcher.Close()
		return nil, err
	}

	var pumps sync.WaitGroup
	if s.streams.Stdin != nil {
		defer s.stdin.unread.Close()
		pumps.Go(func() { s.stdin.feed(s.ended, s.send) })
	}
	if s.streams.Terminal != nil {
		pumps.Go(func() { s.terminal.feed(s.ended, s.send) })
		pumps.Go(func() { pump(s.streams.Terminal, func(packet []byte) { s.terminal.relay(packet, s.send) }) })
	}
	if s.streams.Stdout != nil {
		pumps.Go(func() {
			pump(s.streams.Stdout, func(data []byte) { s.send(&api.Output{Output: &api.Output_Stdout{Stdout: data}}) })
		})
	}
	if s.streams.Stderr != nil {
		pumps.Go(func() {
			pump(s.streams.Stderr, func(data []byte) { s.send(&api.Output{Output: &api.Output_Stderr{Stderr: data}}) })
		})
	}
	go s.launcher.Watch(s.hold, s.vacate) // ends with the launcher
	go s.receive()                        // ends with the call

	event := s.launcher.Next()
	for ; event.Stopped; event = s.launcher.Next() {
		s.send(&api.Output{Output: &api.Output_Stopped{Stopped: true}})
	}
	s.launcher.Close()
	close(s.ended)
	interrupt(s.streams.Stdin, s.streams.Stdout, s.streams.Stderr, s.streams.Terminal)
	pumps.Wait()
	endWatch(event.Status != 0 && event.Signal == 0)
	s.sending.Lock()
	s.silent = true
	s.sending.Unlock()

	exit := &api.Exit{Status: int32(event.Status), Signal: unix.SignalName(event.Signal), Reason: event.Reason}
	if s.stdin != nil {
		exit.StdinRead = s.stdin.taken()
	}
	return exit, nil
}

func (s *session) openInput() (err error) {
	var demands []*demand
	demandFor := func(stream api.Input_Stream, file *os.File) (*demand, error) {
		d, err := newDemand(stream, file, s.launcher.PID(), s.send)
		if err == nil {
			demands = append(demands, d)
			go d.watch(s.ended) // Nothing waits for it, since a command can make a scan take long.
		}
		return d, err
	}
	if s.streams.Stdin != nil {
		if s.stdin, err = newStdin(s.streams.Stdin); err == nil && s.stdio.GetStdinOnDemand() {
			s.stdin.demand, err = demandFor(api.Input_STREAM_STDIN, s.stdin.unread)
		}
	}
	if s.streams.Terminal != nil && err == nil {
		if s.terminal = newTerminal(s.streams); s.stdio.GetKeysOnDemand() {
			s.terminal.demand, err = demandFor(api.Input_STREAM_KEYS, s.streams.TTY)
		}
	}
	s.demands.Store(&demands)
	return err
}

// hold handles a system call that [readers.Filter] has reported, and resumes it now or later.
func (s *session) hold(call readers.Call, resume func()) {
	if !slices.ContainsFunc(*s.demands.Load(), func(d *demand) bool { return d.hold(call, resume) }) {
		resume()
	}
}

func (s *session) send(output *api.Output) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if !s.silent {
		_ = s.stream.Send(output) // a failure cancels the call, which kills the command
	}
}

func (s *session) receive() {
	for {
		request, err := s.stream.Recv()
		if err != nil {
			return
		}
		if ports := request.GetHostPorts(); ports != nil {
			s.setHostPorts(ports)
		}
		switch input := request.GetInput().GetInput().(type) {
		case *api.Input_Stdin:
			if s.stdin != nil && len(input.Stdin) > 0 {
				s.stdin.demand.arrived()
				s.enqueue(s.stdin.queue, input.Stdin)
			}
		case *api.Input_Keys:
			if s.terminal != nil {
				s.terminal.demand.arrived()
				s.enqueue(s.terminal.queue, input.Keys)
			}
		case *api.Input_Pending:
			for _, d := range *s.demands.Load() {
				if d.stream == input.Pending.GetStream() {
					d.setPending(input.Pending.GetAny())
				}
			}
		case *api.Input_Close:
			s.closeStream(input.Close)
		case *api.Input_Signal:
			if sig := unix.SignalNum(input.Signal); sig != 0 {
				s.launcher.Signal(sig)
			}
		case *api.Input_Resize:
			if s.terminal != nil {
				s.terminal.resize(input.Resize)
			}
		}
	}
}

func (s *session) enqueue(queue chan<- []byte, data []byte) {
	select {
	case queue <- data:
	case <-s.ended:
	}
}

func (s *session) closeStream(stream api.Input_Stream) {
	pipes := map[api.Input_Stream]*os.File{api.Input_STREAM_STDOUT: s.streams.Stdout, api.Input_STREAM_STDERR: s.streams.Stderr}
	if pipe := pipes[stream]; pipe != nil {
		pipe.Close()
	}
	if stream == api.Input_STREAM_STDIN && s.stdin != nil {
		s.enqueue(s.stdin.queue, nil)
	}
}

func (s *session) setHostPorts(ports *control.HostPorts) {
	s.portsMu.Lock()
	defer s.portsMu.Unlock()
	if s.hostPorts != nil {
		s.hostPorts.Set(ports.GetPorts())
	}
}

// end stops relaying the host's ports, and makes any late request to relay them do nothing.
func (s *session) end() {
	s.portsMu.Lock()
	defer s.portsMu.Unlock()
	s.hostPorts.Set(nil)
	s.hostPorts = nil
}
