package upstream

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const scutilOutput = `<dictionary> {
  ExceptionsList : <array> {
    0 : *.local
    1 : 198.18/15
    2 : 203.0.113.*
    3 : intranet.test
  }
  ExcludeSimpleHostnames : 1
  HTTPEnable : 0
  HTTPPort : 1
  HTTPProxy : disabled.test
  HTTPSEnable : 1
  HTTPSPort : 8443
  HTTPSProxy : system.test
  SOCKSEnable : 1
  SOCKSPort : 1081
  SOCKSProxy : socks.test
  __SCOPED__ : <dictionary> {
    en0 : <dictionary> {
      ExceptionsList : <array> {
        0 : a.test
      }
      HTTPSProxy : scoped.test
    }
  }
}
`

func TestWhichProxyIsUsed(t *testing.T) {
	const both = "HTTP_PROXY=plain.test:1 HTTPS_PROXY=https://secure.test"
	for _, c := range []struct {
		env, host string
		port      uint16
		want      string
	}{
		{both, "a.test", 80, "http://plain.test:1"},
		{both, "a.test", 22, "https://secure.test:443"},
		{both, "2001:db8::1", 443, "https://secure.test:443"},
		{both, "localhost", 443, ""},
		{both, "127.0.0.1", 80, ""},
		{both + " https_proxy=lower.test", "a.test", 443, "http://lower.test:80"},
		{both + " NO_PROXY=b.test,a.test", "x.A.test.", 443, ""},
		{both + " NO_PROXY=a.test", "nota.test", 80, "http://plain.test:1"},
		{both + " no_proxy=a.test:443", "a.test", 80, "http://plain.test:1"},
		{both + " no_proxy=192.0.2.0/24", "192.0.2.7", 80, ""},
		{both + " no_proxy=*", "a.test", 80, ""},
		{"HTTPS_PROXY=secure.test", "a.test", 80, ""},
		{"HTTPS_PROXY=secure.test ALL_PROXY=socks5h://all.test", "a.test", 80, "socks5h://all.test:1080"},
		{"", "a.test", 443, "http://system.test:8443"},
		{"", "a.test", 80, "socks5://socks.test:1081"},
		{"NO_PROXY=a.test", "a.test", 443, ""},
		{"", "printer.local", 443, ""},
		{"", "intranet.test", 443, ""},
		{"", "wiki", 443, ""},
		{"", "198.19.0.1", 443, ""},
		{"", "203.0.113.9", 443, ""},
	} {
		p, err := proxySettingsOf(environ.Parse(strings.Fields(c.env)), func() proxySettings { return parseScutil(scutilOutput) }).parse()
		must(t, err)
		got := ""
		if proxy := p.forHost(c.host, c.port); proxy != nil {
			got = proxy.String()
		}
		if got != c.want || (&Upstream{proxies: p}).Proxied(c.host, c.port) != (c.want != "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPACScriptGivesANotice(t *testing.T) {
	if s := parseScutil("<dictionary> {\n}\n"); s != (proxySettings{}) {
		t.Errorf("with no proxy: %+v", s)
	}
	s := parseScutil("<dictionary> {\n  ProxyAutoConfigEnable : 1\n  ProxyAutoConfigURLString : http://a.test/p.pac\n}\n")
	u, err := newUpstream(settings{proxy: s}, storeOf())
	must(t, err)
	if notices := facts.Texts(u.Notices()); len(notices) != 1 || !strings.Contains(notices[0], "PAC") || u.Proxied("a.test", 443) {
		t.Errorf("notices: %q", notices)
	}
}

func TestUnusableProxyIsAnErrorWithoutItsPassword(t *testing.T) {
	for _, value := range []string{"http://ada:hunter%zz@p.test", "http://hunter:12/3@p.test", "socks4://ada:hunter@p.test", "http://ada:hunter@", "ada:hunter#@p.test"} {
		_, err := For(environ.Env{"HTTPS_PROXY": value}, "")
		if hint.Of(err) == "" || !strings.Contains(err.Error(), "HTTPS_PROXY") || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", value, err)
		}
	}
}
