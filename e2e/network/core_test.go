//go:build linux

package network_test

import (
	"fmt"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// dnsClient sends one question to a server, and prints the reply's code and its last bytes.
const dnsClient = `#!/usr/bin/python3 -S
import _socket as socket, sys
server, name, kind = sys.argv[1:]
labels = b"".join(bytes([len(l)]) + l.encode() for l in name.split("."))
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.sendto(b"id\1\0\0\1\0\0\0\0\0\0" + labels + bytes([0, 0, int(kind), 0, 1]), (server, 53))
reply = s.recv(512)
print(reply[3] & 15, ".".join(map(str, reply[-4:])) if kind == "1" else reply[-4:])
`

// TestBoundary holds what must be so on every driver. Its parts share one sandbox.
func TestBoundary(t *testing.T) {
	t.Parallel()
	harness.EachDriverAlways(t, func(t *testing.T, driver harness.Driver) {
		t.Parallel()
		p := project{mocknet.NewUser(t, driver).Project(t, "app", fakeInstaller)}
		p.Write(t, harness.Files{"dns": dnsClient})
		mocknet.ChooseModeLog(t, p.User)
		t.Run("modes", p.testModes)
		t.Run("a blocked host is out of reach by any protocol", p.testProtocols)
		t.Run("a blocked name cannot ride to an allowed address", p.testInnerNames)
		t.Run("DNS carries nothing out", p.testDNS)
		t.Run("private addresses need a rule that names them", p.testPrivate)
		t.Run("a localhost rule opens one port of the host", p.testLocalhost)
		t.Run("a change closes an open connection", p.testChange)
		t.Run("commands side by side keep their own policies", p.testSideBySide)
		t.Run("packets cannot be forged", func(t *testing.T) {
			p.Run(t, "python3", "-S", "-c", `
import _socket as s
s.socket(s.AF_INET, s.SOCK_STREAM)
for kind in (s.AF_INET, s.SOCK_RAW, 6), (s.AF_INET6, s.SOCK_RAW, 6), (s.AF_PACKET, s.SOCK_RAW, 0):
    try: s.socket(*kind)
    except OSError: print("refused")`).Prints(t, strings.Repeat("refused\n", 3))
		})
	})
}

func (p project) testModes(t *testing.T) {
	server := mocknet.NewServer(t, "api")
	url := "https://" + server.Name + "/"
	for mode, rule := range map[string]string{"deny": "mode deny", "ask": "ask: nobody to ask", "off": "mode off"} {
		p.curl(t, url, "--network", mode).Expect(t, curlRefused, server.Name+":443 from curl: "+rule)
		p.expectLast(t, "blocked tcp %s 443: %s", server.Name, rule)
	}
	p.curl(t, url, "--network", "off", "--allow", server.Name).Expect(t, curlRefused, "leave out --network off")
	expectUntouched(t, server)

	p.curl(t, url, "--network", "allow").Prints(t, "ok")
	p.expectLast(t, "blocked tcp %s 443: mode off", server.Name)
	p.curl(t, url).Prints(t, "ok")
	p.expectLast(t, "allowed tcp %s 443: mode log", server.Name)
	for _, mode := range []string{"ask", "deny"} {
		p.curl(t, url, "--network", mode, "--allow", server.Name).Prints(t, "ok")
		p.expectLast(t, "allowed tcp %s 443: allow %[1]s", server.Name)
	}
	harness.Equal(t, "requests", len(server.Requests()), 4)
}

func (p project) testProtocols(t *testing.T) {
	for _, protocol := range []string{"tcp", "udp"} {
		for _, by := range []string{"name", "IPv4", "IPv6"} {
			t.Run(protocol+" by "+by, func(t *testing.T) {
				server := mocknet.NewServer(t, "echo")
				host := map[string]string{"name": server.Name, "IPv4": server.IPv4.String(), "IPv6": server.IPv6.String()}[by]
				script := fmt.Sprintf("exec 3<>/dev/%s/%s/%d && echo canary >&3 && head -c 7 <&3", protocol, host, mocknet.EchoPort)

				p.sh(t, script, "--network", "deny").Expect(t, 1, "Connection refused", "fend net allow")
				p.expectLast(t, "blocked %s %s 7: mode deny", protocol, host)
				expectUntouched(t, server)

				p.sh(t, script, "--network", "deny", "--allow", host).Prints(t, "canary\n")
				logged := p.expectLast(t, "allowed %s %s 7: allow %[2]s", protocol, host)
				harness.Equal(t, "bytes", [2]int{logged.BytesSent, logged.BytesReceived}, [2]int{7, 7})
				harness.Equal(t, "received", server.Received(), "canary\n")
			})
		}
	}
	t.Run("the address of an allowed name", func(t *testing.T) {
		server := mocknet.NewServer(t, "api")
		p.curl(t, "http://"+server.IPv4.String(), "--network", "deny", "--allow", server.Name).Expect(t, curlRefused)
		expectUntouched(t, server)
	})
}

func (p project) testInnerNames(t *testing.T) {
	for _, way := range []struct {
		script       string
		port, status int
	}{
		{"curl -sS --connect-to ::%s: https://%s/", 443, curlTLS},
		{"curl -sS http://%s/ -H 'Host: %s'", 80, curlReset},
	} {
		server, hidden := mocknet.NewServer(t, "front"), mocknet.NewName("hidden")
		script := fmt.Sprintf(way.script, server.Name, hidden)
		p.sh(t, script, "--network", "deny", "--allow", server.Name).Expect(t, way.status, hidden)
		p.expectLast(t, "blocked tcp %s %d: mode deny", hidden, way.port)
		harness.Equal(t, "received", server.Received(), "")

		p.sh(t, script, "--network", "deny", "--allow", server.Name, "--allow", hidden).Prints(t, "ok")
		harness.Equal(t, "host", server.Requests()[0].Host, hidden)
		p.expectLast(t, "allowed tcp %s %d: allow %[1]s", hidden, way.port)
	}
}

func (p project) testDNS(t *testing.T) {
	other, named := mocknet.NewServer(t, "resolver"), mocknet.NewServer(t, "named")
	other.EchoUDP(t, 53)
	script := fmt.Sprintf("./dns %[1]s %[2]s 1; ./dns %[1]s %[2]s 16", other.IPv4, named.Name)

	// The address stands for the name, and the TXT question is refused.
	blocked := p.sh(t, script, "--network", "deny", "--allow", other.IPv4.String())
	harness.Contains(t, blocked.Stdout, "0 244.", "\n5 ")
	p.expectLast(t, "blocked dns %s 0: mode deny", named.Name)
	expectUntouched(t, named)

	harness.Contains(t, p.sh(t, script, "--network", "deny", "--allow", named.Name).Stdout, "\n0 b'mock'")
	p.expectLast(t, "allowed dns %s 0: allow %[1]s", named.Name)
	harness.Equal(t, "queries at the host's resolver", mocknet.Queries(named.Name), 1)
	expectUntouched(t, other)
}

func (p project) testPrivate(t *testing.T) {
	private, public := mocknet.NewPrivateServer(t, "intranet"), mocknet.NewServer(t, "public")
	name := mocknet.NewName("shifty")
	mocknet.Resolve(t, name, public.IPv4)
	p.curl(t, name, "--allow", name).Prints(t, "ok")

	loopback := netip.MustParseAddr("127.0.0.1")
	for _, target := range []netip.AddrPort{
		netip.AddrPortFrom(private.IPv4, 80),
		netip.AddrPortFrom(private.IPv6, 80),
		netip.AddrPortFrom(mocknet.HostIPv4, private.ServeOnHost(t, mocknet.HostIPv4)),
		netip.AddrPortFrom(loopback, private.ServeOnHost(t, loopback)),
	} {
		mocknet.Resolve(t, name, target.Addr())
		script, want := fmt.Sprintf("curl -sS %s:%d", name, target.Port()), "ok"
		if !target.Addr().IsLoopback() {
			script, want = script+" "+target.String(), "okok"
		}
		before := private.Contacts()
		blocked := p.sh(t, script, "--network", "allow", "--allow", name).Expect(t, curlRefused, "private address")
		harness.Equal(t, "output", blocked.Stdout, "")
		harness.Equal(t, "contacts", private.Contacts(), before)
		logged := p.log(t, "--host", name, "--tail", "1")[0]
		harness.Equal(t, "row", logged.Verdict+" "+logged.Address+" "+logged.Rule, "blocked "+target.Addr().String()+" private address")

		p.followRemedy(t, blocked)
		p.sh(t, script).Prints(t, want)
	}
}

func (p project) testLocalhost(t *testing.T) {
	opened, closed := mocknet.NewServer(t, "database"), mocknet.NewServer(t, "other")
	loopback := netip.MustParseAddr("127.0.0.1")
	port, otherPort := opened.ServeOnHost(t, loopback), closed.ServeOnHost(t, loopback)
	target := fmt.Sprint("localhost:", port)
	p.curl(t, target).Expect(t, curlRefused)
	neighbour := p.Start(t, "--allow", target, "bash", "-c", "echo running; sleep infinity").Await(t, "running")
	if shut := p.curl(t, target); shut.Status == 0 || !strings.Contains(shut.Stderr, target+" from curl: private address") {
		t.Fatalf("a command used its neighbour's rule: %v", shut)
	}
	neighbour.Signal(t, syscall.SIGTERM)
	neighbour.Wait(t)
	expectUntouched(t, opened)

	p.Must(t, "net", "allow", target)
	p.curl(t, target).Prints(t, "ok")
	p.expectLast(t, "allowed tcp localhost %d: allow %s", port, target)
	// The second address is the one to which the guest relays an opened port.
	p.sh(t, fmt.Sprintf("curl -sS localhost:%d || curl -sS 240.1.0.1:%[1]d", otherPort)).Expect(t, curlRefused)
	p.expectLast(t, "blocked tcp localhost %d: private address", otherPort)
	expectUntouched(t, closed)
}

func (p project) testChange(t *testing.T) {
	cut, kept := mocknet.NewServer(t, "cut"), mocknet.NewServer(t, "kept")
	job := p.Start(t, "bash", "-c", fmt.Sprintf(
		"exec 3<>/dev/tcp/%s/7 4<>/dev/tcp/%s/7; echo open; cat <&3; echo alive >&4; head -c 6 <&4", cut.Name, kept.Name)).Await(t, "open")
	p.Must(t, "net", "deny", cut.Name)
	job.Wait(t).Expect(t, 0, "Connection reset").Prints(t, "open\nalive\n")
	p.expectLast(t, "blocked tcp %s 7: deny %[1]s", cut.Name)
}

// devServer answers each connection with what it can fetch from the host in its argument.
const devServer = `
import _socket as s, os, sys
server = s.socket(); server.bind(("0.0.0.0", 3000)); server.listen(); print("listening", flush=True)
while True:
    fd = server._accept()[0]; os.read(fd, 4096)
    out = s.socket(); out.connect((sys.argv[1], 7)); out.send(b"fetched")
    os.write(fd, b"HTTP/1.0 200 OK\r\n\r\n" + out.recv(7)); os.close(fd); out.close()
`

func (p project) testSideBySide(t *testing.T) {
	api, other := mocknet.NewServer(t, "api"), mocknet.NewServer(t, "other")
	p.Start(t, "--network", "deny", "--allow", api.Name, "python3", "-S", "-c", devServer, api.Name).Await(t, "listening")

	p.curl(t, api.Name, "--network", "deny").Expect(t, curlRefused, "mode deny")
	p.curl(t, other.Name).Prints(t, "ok")
	expectUntouched(t, api)

	// The last two addresses are those of the commands' shared link.
	install := p.Start(t, "./npm", "install", fmt.Sprintf(
		`for to in %s localhost:3000 240.0.0.2:3000 '[fdfe:4d00:fe4d::2]:3000'; do curl -s -m 60 $to; echo -n "$? "; done; echo tried; sleep infinity`, api.Name))
	harness.Equal(t, "what the install got", install.Await(t, "tried\n").Output().Stdout, "7 7 7 7 tried\n")
	p.expectLast(t, "blocked tcp fdfe:4d00:fe4d::2 3000: address inside the sandbox")
	expectUntouched(t, api)

	p.sh(t, "curl -sS localhost:3000 240.0.0.2:3000").Prints(t, "fetchedfetched")
}
