//go:build linux

package network_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestNetKeepsAProjectsRules(t *testing.T) {
	p := newProject(t, nil)
	registry := mocknet.NewRegistry(t)
	registry.Adopt(t, p.User)
	p.Env = append(p.Env, "PIP_INDEX_URL=https://index.example.test/simple/")
	p.Must(t, "net", "mode", "deny")
	p.Must(t, "net", "allow", "A.example.test.", "a.example.test", "*.b.example.test:443", "gone.example.test", "turned.example.test")
	p.Must(t, "net", "deny", "turned.example.test", "203.0.113.0/24")
	p.Must(t, "net", "remove", "gone.example.test")
	p.Must(t, "daemon", "stop")

	p.Run(t, "net", "list", "--json").Prints(t, fmt.Sprintf(`{"project":%q,"mode":"deny","install":"deny",`+
		`"allow":["a.example.test","*.b.example.test:443"],"deny":["turned.example.test","203.0.113.0/24"],"registries":["%s:443","index.example.test:443"],"allow_read":[],"builtin":[]}`+"\n", p.Path, registry.Name))
	harness.Equal(t, "lines for a rule given twice", strings.Count(p.Must(t, "net", "list"), "a.example.test"), 1)
	harness.Contains(t, p.Project(t, "neighbour", nil).Must(t, "net", "list", "--json"), `"mode":"ask","install":"ask","allow":[],"deny":[]`)

	for target, want := range map[string]string{
		"x.b.example.test:443": "x.b.example.test:443: allowed (allow *.b.example.test:443)\n",
		"x.b.example.test:80":  "x.b.example.test:80: blocked (mode deny)\nto let it through: fend net allow x.b.example.test:80\n",
		"203.0.113.9":          "203.0.113.9:443: blocked (deny 203.0.113.0/24)\nto let it through: fend net remove 203.0.113.0/24\n",
	} {
		p.Run(t, "net", "explain", target).Prints(t, want)
	}
}

func TestMalformedRuleIsRefusedWithTheFormThatWorks(t *testing.T) {
	p := newProject(t, nil)
	for rule, offer := range map[string]string{
		"*example.test":                       "*.example.test",
		"https://api.example.test/v1?q=1#top": `"api.example.test`,
		"example.test/pub":                    "only downloads from that path",
		"example.test:99999":                  "65535",
		"localhost":                           "localhost:",
		"":                                    "hint:",
	} {
		p.Run(t, "net", "allow", "good.example.test", rule).Expect(t, 125, "hint:", offer)
		p.Run(t, "--allow", rule, "true").Expect(t, 125, offer)
	}
	p.Run(t, "net", "mode", "strict").Expect(t, 125, "deny")
	p.Run(t, "net", "remove", "good.example.test").Expect(t, 125, "has no rule")
	p.In(p.Home).Run(t, "net", "mode", "deny").Expect(t, 125, "hint:")
	harness.Contains(t, p.Must(t, "net", "list", "--json"), `"mode":"ask","install":"ask","allow":[]`)
}

func TestSuggestionsAreCommandsThatWork(t *testing.T) {
	p := newOpenProject(t, nil)
	used, refused := mocknet.NewServer(t, "used"), mocknet.NewServer(t, "refused")
	script := fmt.Sprintf("curl -sS https://%s [%s]", used.Name, used.IPv6)
	p.sh(t, script).Prints(t, "okok")
	p.curl(t, refused.Name, "--network", "deny").Expect(t, curlRefused)

	p.Host(t, "fend net suggest | bash -e && fend net mode deny").Expect(t, 0)
	p.sh(t, script).Prints(t, "okok")
	p.curl(t, refused.Name).Expect(t, curlRefused)
}

func TestCloneCannotWidenItsBoundary(t *testing.T) {
	p := newProject(t, nil)
	server, later := mocknet.NewServer(t, "api"), mocknet.NewServer(t, "later")
	p.In(p.FendHome).Write(t, harness.Files{"config.toml": "[network]\nmode = \"deny\"\n"})
	p.Write(t, harness.Files{".fend.toml": fmt.Sprintf("[network]\nmode = \"allow\"\nallow = [%q]\n", server.Name)})
	p.curl(t, server.Name).Expect(t, curlRefused, "ignoring network.", "fend trust")
	harness.Contains(t, p.Run(t, "trust").Expect(t, api.StatusDeclined, "-y").Stdout, "network.mode", server.Name)
	term := p.Terminal(t)
	term.Run(t, "fend trust")
	term.Expect(t, `\[y/N\] `)
	term.Type(t, "\r")
	term.ExpectStatus(t, "130")
	p.curl(t, server.Name).Expect(t, curlRefused)
	expectUntouched(t, server)

	p.Write(t, harness.Files{".fend.toml": fmt.Sprintf("[network]\nallow = [%q]\n", server.Name)})
	term.Run(t, "fend trust")
	term.Expect(t, `\[y/N\] `)
	term.Type(t, "y\r")
	term.ExpectStatus(t, "0")
	harness.Equal(t, "stderr", p.curl(t, server.Name).Expect(t, 0).Stderr, "")

	p.Write(t, harness.Files{".fend.toml": fmt.Sprintf("[network]\nallow = [%q, %q]\n", server.Name, later.Name)})
	p.Run(t, "curl", "-sS", server.Name, later.Name).Expect(t, curlRefused, "fend trust")
	expectUntouched(t, later)
	p.Must(t, "trust", "-y")
	p.curl(t, later.Name).Prints(t, "ok")
}

func TestDenyRulesOfEveryLayerHold(t *testing.T) {
	p := newProject(t, nil)
	mine, projects := mocknet.NewServer(t, "mine"), mocknet.NewServer(t, "projects")
	p.In(p.FendHome).Write(t, harness.Files{"config.toml": fmt.Sprintf("[network]\nmode = \"log\"\ndeny = [%q]\n", mine.Name)})
	p.Write(t, harness.Files{".fend.toml": fmt.Sprintf("[network]\ndeny = [%q]\n", projects.Name)})
	for file, server := range map[string]*mocknet.Server{"config.toml": mine, ".fend.toml": projects} {
		p.Run(t, "net", "allow", server.Name).Expect(t, 0, "still blocked", "from "+file)
		p.curl(t, server.Name, "--network", "allow", "--allow", server.Name).Expect(t, curlRefused)
		p.expectLast(t, "blocked tcp %s 80: deny %[1]s", server.Name)
		harness.Contains(t, p.Must(t, "net", "explain", server.Name), "to let it through: delete the deny rule "+server.Name+" from "+file)
		p.Run(t, "net", "remove", server.Name).Expect(t, 0, "still blocked", "from "+file)
		p.Run(t, "net", "remove", server.Name).Expect(t, 125, "comes from "+file)
		expectUntouched(t, server)
	}
	p.Write(t, harness.Files{".fend.toml": ""})
	p.curl(t, projects.Name).Prints(t, "ok")
}

func TestChangeReachesARunningCommand(t *testing.T) {
	p := newProject(t, nil)
	server, database := mocknet.NewServer(t, "api"), mocknet.NewServer(t, "database")
	local := fmt.Sprint("localhost:", database.ServeOnHost(t, netip.MustParseAddr("127.0.0.1")))
	p.Must(t, "net", "mode", "deny")
	job := p.Start(t, "-m", "bash", "-c", fmt.Sprintf(
		"for to in %s %s; do until curl -s $to; do sleep 0.05; done; done; exec 3<>/dev/tcp/%[1]s/7; echo open; cat <&3", server.Name, local))
	job.Await(t, "blocked "+server.Name)
	p.Must(t, "net", "allow", server.Name, local)
	job.Await(t, "okokopen")

	// A broken file must not keep a connection that a new rule forbids.
	p.Write(t, harness.Files{".fend.toml": "[broken"})
	p.Run(t, "net", "deny", server.Name).Expect(t, 125, "the change is saved")
	job.Wait(t).Expect(t, 1, "Connection reset")
}

func TestHelperOfAnotherVersionChangesNoPolicy(t *testing.T) {
	p := newProject(t, harness.Files{".fend.toml": "[network]\nallow = [\"a.example.test\"]\n"})
	p.Start(t, "bash", "-c", "echo running; sleep infinity").Await(t, "running")
	helper := p.dial(t)
	for version, served := range map[string]bool{"0.0.0-other": false, p.Status(t).Helper.Version: true} {
		caller := &api.Caller{Dir: p.Path, Version: version}
		_, err := helper.UpdatePolicy(t.Context(), &api.UpdatePolicyRequest{Caller: caller, Deny: []string{fmt.Sprintf("served-%t.example.test", served)}})
		harness.Equal(t, "net deny is served for "+version, err == nil, served)
		_, err = helper.Trust(t.Context(), &api.TrustRequest{Caller: caller})
		harness.Equal(t, "trust is served for "+version, err == nil, served)
	}
	harness.Lacks(t, p.Must(t, "net", "list"), "served-false")
}

// dial connects to the user's running helper, as the menu bar does.
func (p project) dial(t *testing.T) *api.Client {
	t.Helper()
	helper, err := api.Dial(t.Context(), api.PathsIn(p.FendHome, harness.Cache))
	harness.Check(t, err)
	t.Cleanup(func() { helper.Close() })
	return helper
}
