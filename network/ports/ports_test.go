package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/facts"
)

// lyingAgent lists the same listeners over and over.
type lyingAgent struct {
	control.PortsClient
	grpc.ClientStream
	ctx  context.Context
	list *control.ListenerList
}

func (a *lyingAgent) Listeners(ctx context.Context, _ *emptypb.Empty, _ ...grpc.CallOption) (control.Ports_ListenersClient, error) {
	a.ctx = ctx
	return a, nil
}

func (a *lyingAgent) Recv() (*control.ListenerList, error) { return a.list, a.ctx.Err() }

func TestAGuestGetsOnlySoManyPortsAndNotices(t *testing.T) {
	agent := &lyingAgent{list: &control.ListenerList{Listeners: []*control.Listener{
		{Port: 0, CommandId: "mine"}, {Port: 1<<16 + 22, CommandId: "mine"}, {Port: 20999, CommandId: "another"},
	}}}
	for port := range uint32(500) {
		agent.list.Listeners = append(agent.list.Listeners, &control.Listener{Port: 21000 + port, CommandId: "mine"})
	}
	var f Forwarder
	notices := make(chan string, 1000)
	leave := f.Join(Sandbox{Project: "p", Life: t.Context(), Agent: agent}, "mine", func(n ...facts.Fact) { notices <- n[0].Message().Text })
	if first := <-notices; !strings.Contains(first, "is not forwarded: a sandbox can have 64 at once") {
		t.Errorf("the first notice is %q", first)
	}
	for range maxNotices {
		if next := <-notices; !strings.HasPrefix(next, "port 210") {
			t.Errorf("a later notice is %q", next)
		}
	}
	if last := <-notices; !strings.HasPrefix(last, "further ports") {
		t.Errorf("the last notice is %q", last)
	}
	if got := len(f.Ports("p")); got != maxPorts {
		t.Errorf("%d ports are forwarded, want %d", got, maxPorts)
	}
	leave()
	if len(notices) != 0 || len(f.Ports("p")) != 0 {
		t.Errorf("%d more notices, and %v still forwarded", len(notices), f.Ports("p"))
	}
}

// Connect holds each connection open, and never answers.
func (a *lyingAgent) Connect(ctx context.Context, _ ...grpc.CallOption) (control.Ports_ConnectClient, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAConnectionPastTheLimitIsResetAndTheCommandIsTold(t *testing.T) {
	agent := &lyingAgent{list: &control.ListenerList{Listeners: []*control.Listener{{Port: 21000, CommandId: "mine"}}}}
	var f Forwarder
	notices := make(chan string, 10)
	defer f.Join(Sandbox{Project: "p", Life: t.Context(), Agent: agent}, "mine", func(n ...facts.Fact) { notices <- n[0].Message().Text })()
	<-notices
	slots := f.guests[t.Context()].slots
	for range maxConnections - 1 {
		slots <- struct{}{}
	}
	address := fmt.Sprint("127.0.0.1:", f.Ports("p")[0])
	last, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer last.Close()
	for len(slots) < maxConnections {
		time.Sleep(time.Millisecond)
	}

	extra, err := net.Dial("tcp", address)
	if err == nil {
		defer extra.Close()
		_, err = extra.Read(make([]byte, 1))
	}
	if notice := <-notices; !errors.Is(err, syscall.ECONNRESET) || !strings.Contains(notice, "2048 connections") {
		t.Errorf("it got %v, and the command was told %q", err, notice)
	}
}

func TestAReservedPortIsNeverTaken(t *testing.T) {
	fw, why, err := listen(80, func(port uint16) bool { return port == 8080 })
	if err != nil {
		t.Fatal(err)
	}
	defer fw.close()
	if why != conflictReserved || fw.port < firstUnreserved || fw.port == 8080 {
		t.Errorf("got port %d, because %v", fw.port, why)
	}
}

func TestTheProbeSeesAListenerOnAllAddresses(t *testing.T) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{})
	if err != nil {
		t.Fatal(err)
	}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	if !heldOnAllAddresses(port) {
		t.Error("the listener went unseen")
	}
	if listener.Close(); heldOnAllAddresses(port) {
		t.Error("a free port counts as held")
	}
}

func TestNoSandboxGetsAPortThatTheViewerMayUseLater(t *testing.T) {
	viewer, err := ListenForViewer()
	if err != nil {
		t.Fatal(err)
	}
	viewer.Close()
	port := viewer.Addr().(*net.TCPAddr).AddrPort().Port()
	hostPort := func(want uint16) uint16 {
		fw, _, err := listen(want, func(uint16) bool { return false })
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fw.close)
		return fw.port
	}
	if got := hostPort(port); !isViewerPort(port) || isViewerPort(got) {
		t.Errorf("the viewer had port %d, and a sandbox that asks for it gets %d", port, got)
	}
	// The port below is given as asked. Once it is taken, its neighbours would be next.
	if first, second := hostPort(firstViewerPort-1), hostPort(firstViewerPort-1); first != firstViewerPort-1 || isViewerPort(second) {
		t.Errorf("got ports %d and %d", first, second)
	}
}
