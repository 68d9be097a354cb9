//go:build linux

package network_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestWildcardCoversSubdomainsAlone(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "zone")
	for _, name := range []string{"a." + server.Name, "a.b." + server.Name, "bad" + server.Name} {
		mocknet.Resolve(t, name, server.IPv4)
	}
	for prefix, status := range map[string]int{"a.": 0, "a.b.": 0, "": curlRefused, "bad": curlRefused} {
		p.curl(t, prefix+server.Name, "--network", "deny", "--allow", "*."+server.Name).Expect(t, status)
	}
	harness.Equal(t, "contacts", server.Contacts(), 2)
}

func TestSpellingNeverChangesAVerdict(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "api")
	mocknet.Resolve(t, "xn--bcher-kva."+server.Name, server.IPv4)
	four := server.IPv4.As4()
	for _, spellings := range [][2]string{
		{server.Name, strings.ToUpper(server.Name) + "."},
		{"xn--bcher-kva." + server.Name, "Bücher." + server.Name},
		{server.IPv4.String(), fmt.Sprintf("[::ffff:%02x%02x:%02x%02x]", four[0], four[1], four[2], four[3])},
	} {
		for i, rule := range spellings {
			url := "http://" + spellings[1-i] + "/"
			before := server.Contacts()
			p.Must(t, "net", "deny", rule)
			p.curl(t, url, "-m").Expect(t, curlRefused, "deny "+spellings[0])
			harness.Equal(t, "contacts", server.Contacts(), before)
			p.Must(t, "net", "remove", spellings[1-i])
			p.curl(t, url, "--network", "deny", "--allow", rule).Prints(t, "ok")
		}
	}
}

func TestDeniedAddressBlocksTheNamesThatLeadToIt(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "api")
	p.Must(t, "net", "deny", server.IPv4.String())
	blocked := p.curl(t, server.Name, "--allow", server.Name).Expect(t, curlRefused, "deny "+server.IPv4.String())
	harness.Equal(t, "contacts", server.Contacts(), 0)
	p.followRemedy(t, blocked)
	p.curl(t, server.Name).Prints(t, "ok")
}

func TestNameThatTheHostLearnsLaterResolves(t *testing.T) {
	p := newOpenProject(t, nil)
	server, name := mocknet.NewServer(t, "api"), mocknet.NewName("git.corp")
	p.curl(t, name).Expect(t, curlRefused)
	mocknet.Resolve(t, name, server.IPv4)
	p.Run(t, "curl", "-sS", name, server.Name).Prints(t, "okok")
}

func TestHostWithoutIPv6RouteUsesIPv4(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "dual")
	mocknet.Resolve(t, server.Name, mocknet.UnroutedIPv6, server.IPv4)
	p.curl(t, server.Name).Prints(t, "ok")
	harness.Equal(t, "address", p.log(t)[0].Address, server.IPv4.String())
	p.Run(t, "curl", "-6", server.Name).Expect(t, 6)
	p.curl(t, fmt.Sprintf("[%s]", mocknet.UnroutedIPv6)).Expect(t, curlRefused)

	mocknet.Resolve(t, server.Name, server.IPv6)
	p.curl(t, server.Name).Prints(t, "ok")
}

func TestServerMaySpeakFirst(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "mail")
	server.ServeTCP(t, 25, func(conn net.Conn) {
		fmt.Fprintln(conn, "220 ready")
		_, _ = io.Copy(conn, conn)
	})
	// What it sends could be the start of an HTTP request, and is not held for more.
	p.sh(t, "exec 3<>/dev/tcp/"+server.Name+"/25; head -c 10 <&3; printf GE >&3; head -c 2 <&3").Prints(t, "220 ready\nGE")
}

func TestEventsArriveAsTheyAreSent(t *testing.T) {
	p := newOpenProject(t, nil)
	server, seen := mocknet.NewServer(t, "sse"), make(chan struct{})
	server.Handle("/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-seen:
			fmt.Fprint(w, "data: last\n\n")
		case <-r.Context().Done():
		}
	})
	job := p.Start(t, "curl", "-sSN", "https://"+server.Name).Await(t, "first")
	close(seen)
	job.Wait(t).Prints(t, "data: first\n\ndata: last\n\n")
}

func TestStalledConnectionsHoldUpNoOthers(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "api")
	server.Stall(t, 81)
	stalled := p.Start(t, "python3", "-c", `
import socket, sys, time
held = [socket.socket() for _ in range(50)]
for s in held: s.setblocking(False); s.connect_ex((sys.argv[1], 81))
print("waiting", flush=True); time.sleep(600)`, server.IPv4.String()).Await(t, "waiting")
	p.Run(t, "curl", "-sS", "-Z", "--parallel-max", "200", "http://"+server.Name+"/[1-2000]").Prints(t, strings.Repeat("ok", 2000))
	harness.Equal(t, "requests", len(server.Requests()), 2000)
	harness.Equal(t, "the stalled command has ended", stalled.Ended(), false)
}

// flood opens 10,000 connections at once, and keeps those that it gets.
const flood = `
import resource, select, socket, sys, time
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
address, held, decided = socket.gethostbyname(sys.argv[1]), [], select.epoll()
for _ in range(10000):
    s = socket.socket(); s.setblocking(False); s.connect_ex((address, 7)); held.append(s)
    decided.register(s, select.EPOLLOUT | select.EPOLLONESHOT)
print("flooding", flush=True)
events = []
while len(events) < len(held): events += decided.poll()
print(sum(event == select.EPOLLOUT for _, event in events), "open", flush=True); time.sleep(600)`

func TestFloodStarvesNoOtherProject(t *testing.T) {
	p := newOpenProject(t, nil)
	neighbour := project{p.Project(t, "neighbour", nil)}
	victim, server := mocknet.NewServer(t, "victim"), mocknet.NewServer(t, "api")
	neighbour.curl(t, server.Name).Prints(t, "ok")
	helper := p.Status(t).Helper.PID

	job := p.Start(t, "python3", "-c", flood, victim.Name).Await(t, "flooding")
	neighbour.curl(t, server.Name).Prints(t, "ok")
	var open int
	_, err := fmt.Sscanf(job.Await(t, " open\n").Output().Stdout, "flooding\n%d", &open)
	if err != nil || open == 0 || open > 4096 {
		t.Errorf("it holds %d connections: %v", open, err)
	}
	neighbour.curl(t, server.Name).Prints(t, "ok")
	job.Signal(t, syscall.SIGTERM)
	job.Wait(t).Expect(t, 143, "too many connections")

	p.curl(t, server.Name).Prints(t, "ok")
	harness.Equal(t, "the neighbour's rows", len(neighbour.log(t)), 3)
	harness.Equal(t, "helper", p.Status(t).Helper.PID, helper)
}
