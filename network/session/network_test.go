package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/gateway/gatewaytest"
)

const (
	api          = "api.example.test:443"
	other        = "other.example.test:443"
	registryHost = "registry.example.test:443"
)

// A rig is a network between a fake guest and a fake world of echo servers.
type rig struct {
	*testing.T
	network *Network
	guest   *gatewaytest.Guest
	world   *gatewaytest.Upstream
	broker  questions.Broker

	mu       sync.Mutex
	rows     []calllog.Call
	owner    func(context.Context, Socket) (Owner, error)
	remember func(rule netpolicy.Rule, allow bool) error
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, guest: gatewaytest.NewGuest(t), world: gatewaytest.NewUpstream(t)}
	r.ownedBy(Owner{Process: "node", Package: "left-pad@1.3.0"})
	r.world.Name("api.example.test", "198.51.100.7")
	r.world.Name("other.example.test", "198.51.100.7")
	r.world.Name("registry.example.test", "10.0.0.5")
	for _, address := range []string{"198.51.100.7:443", "198.51.100.7:80", "10.0.0.5:443", "10.0.0.5:22", "127.0.0.1:5432", "127.0.0.1:22"} {
		r.world.Echo(address)
	}
	var err error
	r.network, err = New(Config{
		Project: "/shop", Frames: r.guest.Frames, Record: r.record, Questions: &r.broker, Logger: slog.New(slog.DiscardHandler),
		Owner: func(ctx context.Context, s Socket) (Owner, error) {
			r.mu.Lock()
			owner := r.owner
			r.mu.Unlock()
			return owner(ctx, s)
		},
		Remember: func(rule netpolicy.Rule, allow bool) error { return r.remember(rule, allow) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.network.Close() })
	return r
}

func (r *rig) ownedBy(o Owner) {
	r.setOwner(func(context.Context, Socket) (Owner, error) { return o, nil })
}

func (r *rig) setOwner(f func(context.Context, Socket) (Owner, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owner = f
}

func (r *rig) record(c calllog.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.rows, func(old calllog.Call) bool { return old.ID == c.ID }); i >= 0 {
		r.rows[i] = c
	} else {
		r.rows = append(r.rows, c)
	}
}

func (r *rig) log() []calllog.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.rows)
}

// wantLog compares rows written as "host:port +rule" if allowed, and "host:port -rule" if blocked.
func (r *rig) wantLog(want ...string) {
	r.Helper()
	var got []string
	for _, c := range r.log() {
		got = append(got, fmt.Sprintf("%s:%d %s%s", c.Host, c.Port, map[bool]string{false: "+", true: "-"}[c.Blocked], c.Rule))
	}
	if !slices.Equal(got, want) {
		r.Errorf("log %q, want %q", got, want)
	}
}

// policy reads a mode and rules, of which those after a minus deny.
func (r *rig) policy(text string) netpolicy.Policy {
	words := strings.Fields(text)
	mode, err := netpolicy.ParseMode(words[0])
	if err != nil {
		r.Fatal(err)
	}
	p := netpolicy.Policy{Mode: mode, Registries: []netpolicy.Rule{r.rule(registryHost)}}
	for _, word := range words[1:] {
		if denied, ok := strings.CutPrefix(word, "-"); ok {
			p.Deny = append(p.Deny, r.rule(denied))
		} else {
			p.Allow = append(p.Allow, r.rule(word))
		}
	}
	return p
}

func (r *rig) rule(text string) netpolicy.Rule {
	rule, err := netpolicy.ParseRule(text)
	if err != nil {
		r.Fatal(err)
	}
	return rule
}

func (r *rig) begin(c Command, policy string) *Session {
	c.Line, c.Policy, c.Upstream = "run "+c.ID, r.policy(policy), r.world
	s, err := r.network.Begin(c)
	if err != nil {
		r.Fatal(err)
	}
	return s
}

// call returns a connection that has carried one echo.
func (r *rig) call(link guest.Link, network, address string) (net.Conn, error) {
	conn, err := r.guest.Dial(r.Context(), link, network, address)
	if err != nil {
		return nil, err
	}
	return conn, echo(conn, "ping")
}

func (r *rig) open(link guest.Link, network, address string) net.Conn {
	r.Helper()
	conn, err := r.call(link, network, address)
	if err != nil {
		r.Fatalf("%s %s: %v", network, address, err)
	}
	return conn
}

func (r *rig) want(connects bool, link guest.Link, network, address string) {
	r.Helper()
	conn, err := r.call(link, network, address)
	if conn != nil {
		conn.Close()
	}
	if (err == nil) != connects {
		r.Errorf("%s %s: error %v, want a connection: %v", network, address, err, connects)
	}
}

func echo(conn net.Conn, text string) error {
	if _, err := io.WriteString(conn, text); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, len(text)))
	return err
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never true: %s", what)
		}
	}
}

func TestEachPolicyAsTheGuestTheHostAndTheLogSeeIt(t *testing.T) {
	localhost := func(port uint16) string { return netip.AddrPortFrom(guest.HostLoopback, port).String() }
	const quiet = "no line in the summary"
	for _, tt := range []struct {
		policy, address string
		connects        bool
		asked           int // 1 for a lookup, and 1 for a dial
		row, fix        string
	}{
		{"allow", api, true, 2, "", ""},
		{"allow -api.example.test", api, false, 0, api + " -deny api.example.test", quiet},
		{"log", api, true, 2, api + " +mode log", ""},
		{"ask", api, false, 0, api + " -ask: nobody to ask", api},
		{"deny", api, false, 0, api + " -mode deny", api},
		{"deny *.example.test", api, true, 2, api + " +allow *.example.test", ""},
		{"deny api.example.test", "198.51.100.7:443", false, 0, "198.51.100.7:443 -mode deny", "198.51.100.7:443"},
		{"deny", registryHost, true, 2, registryHost + " +registry", ""},
		{"off *.example.test", registryHost, false, 0, registryHost + " -mode off", ""},
		{"log -198.51.100.0/24", api, false, 1, api + " -deny 198.51.100.0/24", "198.51.100.0/24"},
		{"log", "registry.example.test:22", false, 1, "registry.example.test:22 -private address", "10.0.0.5:22"},
		{"log 10.0.0.5", "registry.example.test:22", true, 2, "registry.example.test:22 +allow 10.0.0.5", ""},
		{"log", "[64:ff9b::10.0.0.5]:443", false, 0, "64:ff9b::a00:5:443 -private address", "10.0.0.5:443"},
		{"deny localhost:5432", localhost(5432), true, 1, "localhost:5432 +allow localhost:5432", ""},
		{"log localhost:5432 127.0.0.0/8", localhost(22), false, 0, "localhost:22 -private address", "localhost:22"},
		{"log 240.0.0.0/4", "240.0.0.3:9229", false, 0, "240.0.0.3:9229 -address inside the sandbox", ""},
	} {
		for _, network := range []string{"tcp", "udp"} {
			t.Run(tt.policy+" "+network+" "+tt.address, func(t *testing.T) {
				r := newRig(t)
				s := r.begin(Command{ID: "a"}, tt.policy)
				r.want(tt.connects, s.Link(), network, tt.address)
				blocked := s.End().Blocked
				r.wantLog(slices.DeleteFunc([]string{tt.row}, func(row string) bool { return row == "" })...)
				if asked := r.world.Asked(); len(asked) != tt.asked {
					t.Errorf("the host was asked %q, want %d things", asked, tt.asked)
				}
				if silent := tt.connects || tt.fix == quiet; silent != (len(blocked) == 0) || (!silent && blocked[0].Allow+blocked[0].Remove != tt.fix) {
					t.Errorf("summary %+v, want the fix %q", blocked, tt.fix)
				}
			})
		}
	}
}

func TestNameThatTurnsPrivateIsBlockedFromThenOn(t *testing.T) {
	r := newRig(t)
	r.world.Local = []netip.Addr{netip.MustParseAddr("203.0.113.9")}
	r.world.Echo("203.0.113.9:443")
	s := r.begin(Command{ID: "a"}, "deny api.example.test")
	r.want(true, s.Link(), "tcp", api)
	for _, addr := range []string{"10.0.0.5", "::ffff:10.0.0.5", "203.0.113.9"} {
		r.world.Name("api.example.test", addr)
		r.want(false, s.Link(), "tcp", api)
	}
	r.world.Name("api.example.test", "10.0.0.5", "198.51.100.7")
	r.want(true, s.Link(), "tcp", api)
	if asked := r.world.Asked(); slices.Contains(asked, "tcp 10.0.0.5:443") {
		t.Errorf("the host was asked %q", asked)
	}
}

func TestProxyIsNotGivenANameWithAnyPrivateAddress(t *testing.T) {
	r := newRig(t)
	r.world.Proxy = true
	r.world.Echo(api)
	s := r.begin(Command{ID: "a"}, "log")
	r.want(true, s.Link(), "tcp", api)
	r.world.Name("api.example.test", "198.51.100.7", "10.0.0.5")
	r.want(false, s.Link(), "tcp", api)
	r.wantLog(api+" +mode log", api+" -private address")
}

func TestHostHeaderMustPassToo(t *testing.T) {
	r := newRig(t)
	s := r.begin(Command{ID: "a"}, "deny api.example.test other.example.test")
	for _, host := range []string{"api", "other", "unlisted"} {
		conn, err := r.guest.Dial(t.Context(), s.Link(), "tcp", api)
		if err != nil {
			t.Fatal(err)
		}
		if err := echo(conn, "GET /?token=1 HTTP/1.1\r\nHost: "+host+".example.test\r\n\r\n"); (err != nil) != (host == "unlisted") {
			t.Errorf("%s: %v", host, err)
		}
		conn.Close()
	}
	s.End()
	const outer = api + " +allow api.example.test"
	r.wantLog(outer, outer, other+" +allow other.example.test", outer, "unlisted.example.test:443 -mode deny")
}

func TestDNSQuestionsFollowThePolicy(t *testing.T) {
	r := newRig(t)
	s := r.begin(Command{ID: "a"}, "deny "+api)
	for _, name := range []string{"api.example.test", "secret.example.test"} {
		const typeTXT = 16
		if _, err := r.guest.Query(t.Context(), s.Link(), "udp", netip.MustParseAddr("192.0.2.53"), name, typeTXT); err != nil {
			t.Fatal(err)
		}
	}
	blocked := s.End().Blocked
	r.wantLog("api.example.test:0 +allow "+api, "secret.example.test:0 -mode deny")
	if asked := r.world.Asked(); !slices.Equal(asked, []string{"TXT api.example.test"}) || blocked[0].Protocol != "dns" {
		t.Errorf("the host was asked %q; blocked %+v", asked, blocked)
	}
}

func TestOpenConnectionIsLoggedAndCompletedByEnd(t *testing.T) {
	r := newRig(t)
	var decisions []Decision
	s := r.begin(Command{ID: "a", OnDecision: func(d Decision) { decisions = append(decisions, d) }}, "log")
	conn := r.open(s.Link(), "tcp", api)
	r.wantLog(api + " +mode log")
	r.want(false, s.Link(), "tcp", "missing.example.test:443")

	s.End()
	if err := echo(conn, "late"); err == nil {
		t.Error("a connection outlived its command")
	}
	got := r.log()[0]
	want := calllog.Call{
		ID: got.ID, Time: got.Time, Duration: got.Duration, Project: "/shop", Command: "run a", Process: "node", Package: "left-pad@1.3.0",
		Protocol: "tcp", Host: "api.example.test", Address: "198.51.100.7", Port: 443, Rule: "mode log", BytesSent: 4, BytesReceived: 4, Count: 1,
	}
	if got != want || got.Duration == 0 {
		t.Errorf("row %+v, want %+v", got, want)
	}
	if len(decisions) != 2 || decisions[0].Blocked || !strings.Contains(decisions[1].Failure, "does not exist") {
		t.Errorf("decisions %+v", decisions)
	}
}

func TestNewPolicyClosesOnlyWhatItForbids(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		for _, policy := range []string{"deny", "ask", "log -api.example.test", "log -198.51.100.7"} {
			r := newRig(t)
			s := r.begin(Command{ID: "a"}, "log")
			forbidden, kept := r.open(s.Link(), network, api), r.open(s.Link(), network, registryHost)
			s.SetPolicy(r.policy(policy))
			if _, err := forbidden.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
				t.Errorf("%s, %s: read gave %v, want an error", network, policy, err)
			}
			if err := echo(kept, "still"); err != nil {
				t.Errorf("%s, %s: %v", network, policy, err)
			}
			kept.Close()
			s.End()
			if blocked := slices.DeleteFunc(r.log(), func(c calllog.Call) bool { return !c.Blocked }); len(blocked) != 1 || blocked[0].Host != "api.example.test" {
				t.Errorf("%s, %s: blocked rows %+v", network, policy, blocked)
			}
		}
	}
}

func TestSummaryIsGroupedAndBounded(t *testing.T) {
	r := newRig(t)
	r.ownedBy(Owner{Process: "node\x1b[2J", Package: strings.Repeat("p", 1<<20)})
	s := r.begin(Command{ID: "a"}, "deny")
	for i := range maxSummaryLines + 5 {
		r.want(false, s.Link(), "tcp", api)
		r.want(false, s.Link(), "tcp", fmt.Sprintf("h%d.example.test:443", i))
	}
	got := s.End()
	if first := got.Blocked[0]; len(got.Blocked) != maxSummaryLines || got.Omitted != 6 || first.Count != maxSummaryLines+5 ||
		first.Process != `node\x1b[2J` || len(first.Package) > 2*maxLabel {
		t.Errorf("%d lines, %d omitted, the first %.300v", len(got.Blocked), got.Omitted, first)
	}
}

func TestCloseRecordsAndRefusesNewCommands(t *testing.T) {
	r := newRig(t)
	s := r.begin(Command{ID: "a"}, "log")
	r.open(s.Link(), "tcp", api)
	r.network.Close()
	if row := r.log()[0]; row.BytesReceived != 4 {
		t.Errorf("row %+v", row)
	}
	s.End()
	if _, err := r.network.Begin(Command{}); !errors.Is(err, ErrClosed) {
		t.Errorf("Begin: %v", err)
	}
}
