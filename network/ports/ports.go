// Package ports forwards the ports that sandboxed commands listen on to the host's loopback,
// and to no other interface. The guest only asks for a port number; it cannot take a port
// that is in use on the host. Start at [Forwarder.Join].
package ports

import (
	"context"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
)

const (
	// maxPorts and maxConnections are for each sandbox.
	maxPorts       = 64
	maxConnections = 2048
	// watchDelay postpones watching the guest's ports, so that a very short command never
	// pays for it.
	watchDelay = 30 * time.Millisecond
)

// A Sandbox is one boot of a project's sandbox.
type Sandbox struct {
	Project string
	// Life is done when the sandbox stops. It also serves as the sandbox's identity.
	Life  context.Context
	Agent control.PortsClient
}

// A Forwarder forwards the ports of every sandbox. The zero value is ready to use.
type Forwarder struct {
	// Changed, if set, is called when [Forwarder.Ports] may have changed. It must not block.
	Changed func()

	mu     sync.Mutex
	guests map[context.Context]*guest
}

// A guest is a sandbox that has commands whose ports are forwarded.
type guest struct {
	Sandbox
	// ctx ends when the last of commands leaves.
	ctx      context.Context
	stop     context.CancelFunc
	commands map[string]*command
	// forwards is keyed by the guest's port.
	forwards map[uint16]*forward
	slots    chan struct{}
}

// Join forwards the ports of one command, and announces those that stay.
// When leave returns, they are gone from the host.
func (f *Forwarder) Join(sandbox Sandbox, commandID string, notify func(...facts.Fact)) (leave func()) {
	cmd := newCommand()
	var notifier sync.WaitGroup
	notifier.Go(func() {
		defer panics.Recover(sandbox.Life)
		for notice := range cmd.notices {
			notify(notice)
		}
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	g := f.guests[sandbox.Life]
	if g == nil {
		g = &guest{Sandbox: sandbox, commands: map[string]*command{}, forwards: map[uint16]*forward{}, slots: make(chan struct{}, maxConnections)}
		g.ctx, g.stop = context.WithCancel(sandbox.Life)
		if f.guests == nil {
			f.guests = map[context.Context]*guest{}
		}
		f.guests[sandbox.Life] = g
		go panics.Guard(g.ctx, func() { f.watchListeners(g) })()
	}
	g.commands[commandID] = cmd
	return func() {
		f.leave(g, commandID)
		close(cmd.notices)
		notifier.Wait()
	}
}

func (f *Forwarder) leave(g *guest, commandID string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.notifyChanged()
	delete(g.commands, commandID)
	g.closeWhere(func(_ uint16, fw *forward) bool { return fw.commandID == commandID })
	if len(g.commands) == 0 {
		g.stop()
		delete(f.guests, g.Life)
	}
}

func (f *Forwarder) notifyChanged() {
	if f.Changed != nil {
		f.Changed()
	}
}

// watchListeners keeps the forwards in step with the guest's listening ports, until the last
// command leaves or the sandbox stops.
func (f *Forwarder) watchListeners(g *guest) {
	select {
	case <-g.ctx.Done():
		return
	case <-time.After(watchDelay):
	}
	stream, err := g.Agent.Listeners(g.ctx, &emptypb.Empty{})
	for err == nil {
		var list *control.ListenerList
		if list, err = stream.Recv(); err == nil {
			f.update(g, list.GetListeners())
			// Limit the host CPU that a guest can use by flooding updates.
			time.Sleep(10 * time.Millisecond)
		}
	}
	// A sandbox that has died is reported elsewhere.
	if g.ctx.Err() != nil || status.Code(err) == codes.Unavailable {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, cmd := range g.commands {
		cmd.warn(listLost, facts.PortListLost{Cause: status.Convert(err).Message()})
	}
}

func (f *Forwarder) update(g *guest, listeners []*control.Listener) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.notifyChanged()
	owners := map[uint16]string{}
	for _, l := range listeners {
		if g.commands[l.GetCommandId()] != nil && 0 < l.GetPort() && l.GetPort() <= math.MaxUint16 {
			owners[uint16(l.GetPort())] = l.GetCommandId()
		}
	}
	g.closeWhere(func(port uint16, fw *forward) bool { return owners[port] != fw.commandID })
	var missing []uint16
	for port := range owners {
		if g.forwards[port] == nil {
			missing = append(missing, port)
		}
	}
	slices.Sort(missing)
	for _, port := range missing {
		cmd := g.commands[owners[port]]
		if len(g.forwards) == maxPorts {
			cmd.warn(tooManyPorts, facts.TooManyPorts{Port: port, Max: maxPorts})
			return
		}
		if err := f.open(g, port, owners); err != nil {
			// The host has no port or no descriptor left, so the rest would fail too.
			cmd.warn(cannotListen, facts.PortNotForwarded{Port: port, Err: err})
			return
		}
	}
}

func (f *Forwarder) open(g *guest, port uint16, owners map[uint16]string) error {
	fw, conflict, err := listen(port, func(other uint16) bool { return owners[other] != "" })
	if err != nil {
		return err
	}
	fw.commandID = owners[port]
	fw.announcement = time.AfterFunc(announceDelay(port), func() {
		defer panics.Recover(g.ctx)
		f.mu.Lock()
		defer f.mu.Unlock()
		if g.forwards[port] == fw { // else it has just closed
			g.commands[fw.commandID].announce(facts.PortForwarded{Port: port, HostPort: fw.port, Reserved: conflict == conflictReserved})
		}
	})
	g.forwards[port] = fw
	fw.serve(g.ctx, func(conn *net.TCPConn) {
		if g.connect(conn, port) {
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		g.commands[fw.commandID].warn(tooManyConnections, facts.TooManyPortConnections{Max: maxConnections})
	})
	return nil
}

func (g *guest) closeWhere(ended func(port uint16, fw *forward) bool) {
	for port, fw := range g.forwards {
		if ended(port, fw) {
			fw.close()
			delete(g.forwards, port)
		}
	}
}

// HostPort returns the host's port that leads to a port of that very command, or zero.
func (f *Forwarder) HostPort(life context.Context, commandID string, port uint16) uint16 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if g := f.guests[life]; g != nil && g.forwards[port] != nil && g.forwards[port].commandID == commandID {
		return g.forwards[port].port
	}
	return 0
}

// Ports returns the host's ports that lead to a project's sandbox, in order.
func (f *Forwarder) Ports(project string) (ports []uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.guests {
		for _, fw := range g.forwards {
			if g.Project == project {
				ports = append(ports, uint32(fw.port))
			}
		}
	}
	slices.Sort(ports)
	return ports
}
