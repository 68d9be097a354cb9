package gateway

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/gateway/gatewaytest"
)

// A rig is a gateway between a fake guest and a fake world. It permits every
// host whose name does not start with "blocked".
type rig struct {
	t          testing.TB
	gateway    *Gateway
	guest      *gatewaytest.Guest
	world      *gatewaytest.Upstream
	intercepts atomic.Bool

	mu       sync.Mutex
	flows    []*Flow
	open     int
	refusals []string
}

func newRig(t testing.TB, adjust ...func(*limits)) *rig {
	r := &rig{t: t, guest: gatewaytest.NewGuest(t), world: gatewaytest.NewUpstream(t)}
	l := defaultLimits
	for _, f := range adjust {
		f(&l)
	}
	var err error
	r.gateway, err = start(Config{Frames: r.guest.Frames, Supervise: r.supervise, Logger: slog.New(slog.DiscardHandler)}, l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.gateway.Close()
		if n := r.openFlows(); n != 0 {
			t.Errorf("%d flows outlived the gateway", n)
		}
	})
	return r
}

func (r *rig) supervise(f *Flow) Supervisor {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flows, r.open = append(r.flows, f), r.open+1
	if r.intercepts.Load() {
		return serving{r}
	}
	return r
}

func (r *rig) Permit(ctx context.Context, call netpolicy.Call) bool {
	if strings.HasPrefix(call.Host, "blocked") {
		r.Refused(ctx, call, Refusal{Reason: "policy"})
		return false
	}
	return true
}

func (r *rig) Screen(_ context.Context, addrs []netip.Addr, _ bool) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), netip.Addr.IsPrivate)
}

func (r *rig) Refused(_ context.Context, call netpolicy.Call, why Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusals = append(r.refusals, call.String()+" "+why.Reason)
}

func (r *rig) Upstream() Upstream                 { return r.world }
func (r *rig) Opened(context.Context, netip.Addr) {}

func (r *rig) Closed(error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open--
}

func (r *rig) openFlows() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open
}

func (r *rig) seen() ([]*Flow, []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.flows), slices.Clone(r.refusals)
}

func (r *rig) try(network, address string) (gatewaytest.Conn, error) {
	return r.guest.Dial(r.t.Context(), guest.SharedLink, network, address)
}

func (r *rig) dial(network, address string) gatewaytest.Conn {
	r.t.Helper()
	conn, err := r.try(network, address)
	if err != nil {
		r.t.Fatalf("dial %s %s: %v", network, address, err)
	}
	return conn
}

func (r *rig) wantRefused(network, address string) {
	r.t.Helper()
	conn, err := r.try(network, address)
	if network == "udp" && err == nil {
		err = echo(conn, "ping")
	}
	if err == nil || !strings.Contains(err.Error(), "refused") {
		r.t.Errorf("%s %s: %v, want a refusal", network, address, err)
	}
}

func (r *rig) wantAsked(want ...string) {
	r.t.Helper()
	if got := r.world.Asked(); !slices.Equal(got, want) {
		r.t.Errorf("the host was asked %q, want %q", got, want)
	}
}

func (r *rig) wantRefusals(want ...string) {
	r.t.Helper()
	if _, got := r.seen(); !slices.Equal(got, want) {
		r.t.Errorf("refusals %q, want %q", got, want)
	}
}

func (r *rig) wantEcho(conn net.Conn, text string) {
	r.t.Helper()
	if err := echo(conn, text); err != nil {
		r.t.Fatalf("echo of %.20q: %v", text, err)
	}
}

func echo(conn net.Conn, text string) error {
	if _, err := io.WriteString(conn, text); err != nil {
		return err
	}
	got := make([]byte, len(text))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if string(got) != text {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}

func TestCallsGoOutByNameAndByAddress(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		r := newRig(t)
		r.world.Name("api.example.test", "198.51.100.7")
		r.world.Echo("198.51.100.7:7")
		r.world.Echo("[2001:db8::7]:7")
		for _, address := range []string{"API.Example.test.:7", "198.51.100.7:7", "[2001:db8::7]:7"} {
			conn := r.dial(network, address)
			r.wantEcho(conn, "one")
			r.wantEcho(conn, strings.Repeat("two", 3000))
		}
		r.wantAsked("lookup api.example.test", network+" 198.51.100.7:7", network+" 198.51.100.7:7", network+" [2001:db8::7]:7")

		r.gateway.Close()
		flows, _ := r.seen()
		for _, f := range flows {
			if sent, received := f.Bytes(); sent != 9003 || received != 9003 || f.Link != guest.SharedLink || f.Protocol != network {
				t.Errorf("flow %+v sent %d and received %d bytes, want 9003", f.Socket, sent, received)
			}
		}
	}
}

func TestBlockedNameIsRefusedAndNeverLeaves(t *testing.T) {
	r := newRig(t)
	r.world.Name("blocked.example.test", "198.51.100.7")
	r.world.Echo("198.51.100.7:7")
	r.wantRefused("tcp", "blocked.example.test:7")
	r.wantRefused("udp", "blocked.example.test:7")
	r.wantAsked()
}

func TestOnlyScreenedAddressesAreDialled(t *testing.T) {
	r := newRig(t)
	r.world.Name("mixed.example.test", "10.0.0.1", "198.51.100.7")
	r.world.Echo("198.51.100.7:7")
	r.wantEcho(r.dial("tcp", "mixed.example.test:7"), "hello")
	r.wantRefused("udp", "[fd00::1]:7")
	r.wantAsked("lookup mixed.example.test", "tcp 198.51.100.7:7")
}

func TestAddressesInsideTheSandboxLeadNowhere(t *testing.T) {
	r := newRig(t)
	for _, addr := range []netip.Addr{guest.GatewayLink.IPv4(), guest.Link(3).IPv4(), guest.Link(3).IPv6(), syntheticRange.Addr().Next()} {
		r.wantRefused("tcp", netip.AddrPortFrom(addr, 9229).String())
		r.wantRefused("udp", netip.AddrPortFrom(addr, 9229).String())
	}
	r.wantAsked()
}

func TestHostLoopbackTriesBothFamiliesAndNoProxy(t *testing.T) {
	r := newRig(t)
	r.world.Proxy = true
	r.world.Echo("[::1]:5432")
	r.wantEcho(r.dial("tcp", netip.AddrPortFrom(guest.HostLoopback, 5432).String()), "GET / HTTP/1.1\r\nHost: 127.0.0.1:5432\r\n\r\n")
	r.wantAsked("tcp 127.0.0.1:5432", "tcp [::1]:5432")
}

func TestSilentAddressYieldsToTheOtherFamily(t *testing.T) {
	r := newRig(t)
	r.world.Name("dual.example.test", "2001:db8::1", "2001:db8::2", "198.51.100.7")
	r.world.Stall("[2001:db8::1]:7")
	r.world.Echo("198.51.100.7:7")
	r.wantEcho(r.dial("tcp", "dual.example.test:7"), "hello")
	got := alternateFamilies([]netip.Addr{loopbacks[1], loopbacks[1].Next(), loopbacks[0]})
	if !got[1].Is4() {
		t.Errorf("order %v, want IPv4 second", got)
	}
}

func TestProxyGetsTheNameUnlessItResolvesToAPrivateAddress(t *testing.T) {
	r := newRig(t)
	r.world.Proxy = true
	r.world.Name("inner.example.test", "10.0.0.1")
	r.world.Name("silent.example.test")
	for _, host := range []string{"inner", "unknown", "silent"} {
		r.world.Echo(host + ".example.test:7")
	}
	r.wantRefused("tcp", "inner.example.test:7")
	r.wantEcho(r.dial("tcp", "unknown.example.test:7"), "hello")
	r.wantEcho(r.dial("tcp", "silent.example.test:7"), "hello")
	r.wantEcho(r.dial("tcp", "silent.example.test:7"), "again")
	r.wantAsked("lookup inner.example.test", "lookup unknown.example.test", "proxy unknown.example.test:7",
		"lookup silent.example.test", "proxy silent.example.test:7", "proxy silent.example.test:7")
}

func TestFailureOutsideIsARefusalInside(t *testing.T) {
	r := newRig(t)
	r.wantRefused("tcp", "missing.example.test:80")
	r.wantRefused("tcp", "198.51.100.7:80")
}

func TestIdleUDPFlowExpiresAndStartsAgain(t *testing.T) {
	r := newRig(t, func(l *limits) { l.udpIdle = time.Millisecond })
	arrived := make(chan struct{}, 2)
	r.world.ServeUDP("198.51.100.7:7", func([]byte) []byte { arrived <- struct{}{}; return nil })
	conn := r.dial("udp", "198.51.100.7:7")
	for range 2 {
		if _, err := conn.Write([]byte("ping")); err != nil {
			t.Fatal(err)
		}
		<-arrived
		eventually(t, "the flow expires", func() bool { return r.openFlows() == 0 })
	}
}
