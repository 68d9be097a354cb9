package conformance

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/network/upstream"
	"github.com/fend-dev/fend/vmm"
)

// The steps share one machine, since a boot may take long.
func TestMachine(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver vmm.Driver, spec vmm.Spec) {
		g := boot(t, driver, spec, true)
		t.Run("runs a command", func(t *testing.T) {
			if got, want := g.run(t, "id -u; echo note >&2; exit 7"), (result{"1000\n", "note\n", 7}); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
		t.Run("shares the project both ways", func(t *testing.T) { testShare(t, g, spec) })
		t.Run("keeps the root read-only", func(t *testing.T) {
			g.prints(t, "touch ~/new /tmp/new", "")
			g.fails(t, "touch /usr/new", "Read-only file system")
		})
		t.Run("gives each command its own layers", func(t *testing.T) { testLayers(t, g) })
		t.Run("keeps a named home apart", func(t *testing.T) { testNamedHome(t, g) })
		t.Run("carries frames at the MTU both ways", func(t *testing.T) { testFrames(t, g, cmp.Or(driver.Info().MTU, guest.MTU)) })
		t.Run("reaches a server through the gateway", func(t *testing.T) { testGateway(t, g) })
		t.Run("pauses and resumes", func(t *testing.T) { testPause(t, g, spec) })
		t.Run("sets only a clock of its own", func(t *testing.T) { testClock(t, g, driver.Info().VM) })

		g.prints(t, "echo kept > ~/note; echo dropped > /tmp/note", "")
		_, err := g.agent.Flush(harness.Context(t), &control.FlushRequest{Stopping: true})
		check(t, err)
		t.Run("stops while paused", func(t *testing.T) {
			left := watchLeftovers(t, spec)
			check(t, g.Pause(harness.Context(t)))
			g.Stop()
			expectEnded(t, g)
			left.expectNone(t)
		})
		t.Run("keeps its disk over a restart, and stops with a command running", func(t *testing.T) {
			before := openFiles(t)
			g := boot(t, driver, spec, false)
			g.prints(t, "cat ~/note; ls /tmp", "kept\n")
			g.inHome("tool").prints(t, "cat ~/login; ls /tmp", "made-up\n")
			wait := g.begin(t, "sleep 1000 & touch sleeping; wait")
			harness.Eventually(t, "the command runs", func() bool { return exists(spec.Workspace, "sleeping") })
			left := watchLeftovers(t, spec)
			g.Stop()
			if r, err := wait(); err == nil {
				t.Errorf("the command ended by itself: %+v", r)
			}
			expectEnded(t, g)
			left.expectNone(t)
			harness.Eventually(t, "its descriptors are closed", func() bool { return openFiles(t) <= before })
		})
	})
}

func testShare(t *testing.T, g *booted, spec vmm.Spec) {
	write(t, spec.Workspace, "in", "from the host\n")
	g.prints(t, "cat in; echo from the guest > out", "from the host\n")
	if got := read(t, spec.Workspace, "out"); got != "from the guest\n" {
		t.Errorf("the host reads %q", got)
	}
}

// testFrames plays the gateway for one datagram, and sends it back.
func testFrames(t *testing.T, g *booted, mtu int) {
	const ethernet, ip, udp = 14, 20, 8
	wait := g.begin(t, fmt.Sprintf(`python3 -IS -c '
import os, _socket as socket
s = socket.socket(type=socket.SOCK_DGRAM)
sent = os.urandom(%d)
s.sendto(sent, ("%s", 7))
print(s.recv(1 << 17) == sent)'`, mtu-ip-udp, guest.GatewayLink.IPv4()))
	defer context.AfterFunc(harness.Context(t), g.Stop)()
	frame := make([]byte, 1<<17)
	var n int
	// The kernel also sends small frames of its own.
	for n < 1500 {
		var err error
		n, err = g.Frames().Read(frame)
		check(t, err)
	}
	if frame = frame[:n]; n != ethernet+mtu || !bytes.HasPrefix(frame, slices.Concat(guest.GatewayLink.MAC(), guest.SharedLink.MAC())) {
		t.Fatalf("got a frame of %d bytes that starts with %x", n, frame[:ethernet])
	}
	// Swapping source and destination leaves the checksums right.
	for offset, size := range map[int]int{0: 6, ethernet + 12: 4, ethernet + ip: 2} {
		copy(frame[offset:], slices.Concat(frame[offset+size:offset+2*size], frame[offset:offset+size]))
	}
	_, err := g.Frames().Write(frame)
	check(t, err)
	if r, err := wait(); err != nil || r.stdout != "True\n" {
		t.Errorf("the guest's end: %+v, %v", r, err)
	}
}

// testGateway uses the machine's frames up.
func testGateway(t *testing.T, g *booted) {
	const size = 1 << 20
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("x", size))
	}))
	defer server.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	link, err := session.New(session.Config{
		Frames: g.Frames(), Questions: &questions.Broker{}, Logger: slog.New(slog.DiscardHandler), Record: func(calllog.Call) {},
		Owner: func(context.Context, session.Socket) (session.Owner, error) { return session.Owner{}, nil },
	})
	check(t, err)
	defer link.Close()
	rule, err := netpolicy.ParseRule(fmt.Sprint("localhost:", port))
	check(t, err)
	host, err := upstream.For(nil, "")
	check(t, err)
	session, err := link.Begin(session.Command{Policy: netpolicy.Policy{Mode: netpolicy.ModeDeny, Allow: []netpolicy.Rule{rule}}, Upstream: host})
	check(t, err)
	defer session.End()
	g.hostPorts = []uint32{uint32(port)}
	defer func() { g.hostPorts = nil }()
	g.prints(t, fmt.Sprintf("curl -fsS http://localhost:%d/ | wc -c", port), fmt.Sprintln(size))
}

func testPause(t *testing.T, g *booted, spec vmm.Spec) {
	// The listing is never cached, as the absence of one name may be.
	wait := g.begin(t, "touch waiting; until ls | grep -qx go; do sleep 0.02; done; touch went")
	harness.Eventually(t, "the command runs", func() bool { return exists(spec.Workspace, "waiting") })
	silent := func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := g.agent.SocketOwner(ctx, &control.Socket{Protocol: "tcp", Local: "127.0.0.1:1", Remote: "127.0.0.1:2"})
		return err != nil
	}
	check(t, g.Pause(harness.Context(t)))
	harness.Eventually(t, "the agent is silent", silent)
	write(t, spec.Workspace, "go", "")
	if !silent() || exists(spec.Workspace, "went") {
		t.Error("the guest runs while it is paused")
	}
	check(t, g.Resume(harness.Context(t)))
	if r, err := wait(); err != nil || r.status != 0 || !exists(spec.Workspace, "went") {
		t.Errorf("after the resume: %+v, %v", r, err)
	}
	harness.Eventually(t, "the agent answers", func() bool { return !silent() })
	check(t, g.Resume(harness.Context(t)))
}

// testClock plays a host that has slept for a day, and then one whose clock is set back.
func testClock(t *testing.T, g *booted, own bool) {
	for _, shift := range []time.Duration{24 * time.Hour, 0} {
		before := time.Now()
		_, err := g.agent.Sync(harness.Context(t), &control.SyncRequest{Time: before.Add(shift).UnixNano()})
		check(t, err)
		seconds, err := strconv.ParseInt(strings.TrimSpace(g.run(t, "date +%s").stdout), 10, 64)
		check(t, err)
		if !own {
			shift = 0
		}
		if got := time.Unix(seconds, 0).Add(-shift); got.Before(before.Add(-2*time.Second)) || got.After(time.Now().Add(2*time.Second)) {
			t.Errorf("shifted by %v, the guest's clock shows %v at %v", shift, time.Unix(seconds, 0), time.Now())
		}
	}
}
