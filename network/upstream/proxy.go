package upstream

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

const httpPort = 80

// proxySettings is the proxy configuration as it was written.
type proxySettings struct {
	plain, secure setting
	// bypass is in the form of NO_PROXY. bypassSimple adds all names without a dot.
	bypass       string
	bypassSimple bool
	notice       facts.Fact
}

type setting struct{ source, value string }

// proxySettingsOf asks the system only if no variable names a proxy.
func proxySettingsOf(env environ.Env, system func() proxySettings) proxySettings {
	first := func(names ...string) setting {
		for _, name := range names {
			if value := strings.TrimSpace(env[name]); value != "" {
				return setting{name, value}
			}
		}
		return setting{}
	}
	s := proxySettings{
		plain:  first("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
		secure: first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
	}
	if s == (proxySettings{}) {
		s = system()
	}
	s.bypass = strings.Join(strings.Fields(s.bypass+" "+first("no_proxy", "NO_PROXY").value), ",")
	return s
}

// proxies holds URLs with passwords in them: show their Host alone.
type proxies struct {
	plain, secure *url.URL
	bypassSimple  bool
	// unlessBypassed returns nil for a URL that NO_PROXY names, or that is on loopback.
	unlessBypassed func(*url.URL) (*url.URL, error)
}

func (s proxySettings) parse() (p proxies, err error) {
	if p.plain, err = s.plain.parse(); err != nil {
		return p, err
	}
	if p.secure, err = s.secure.parse(); err != nil {
		return p, err
	}
	const anyProxy = "http://proxy.invalid"
	p.bypassSimple = s.bypassSimple
	p.unlessBypassed = (&httpproxy.Config{HTTPProxy: anyProxy, HTTPSProxy: anyProxy, NoProxy: s.bypass}).ProxyFunc()
	return p, nil
}

// parse refuses what it cannot use, since to connect directly would go around
// a proxy that the user relies on.
func (s setting) parse() (*url.URL, error) {
	if s.value == "" {
		return nil, nil
	}
	text := s.value
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	// An "@" after the host means that a part of the password was taken for the host.
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, hint.Wrap(fmt.Errorf("%s is not the URL of a proxy", s.source),
			"write it like http://user:password@proxy.example.com:3128, with any of / ? # %% in the password percent-encoded")
	}
	port, ok := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[u.Scheme]
	if !ok {
		return nil, hint.Wrap(fmt.Errorf("%s names a kind of proxy that fend cannot use", s.source), "use an http://, https:// or socks5:// proxy")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))}, nil
}

// forURL returns nil for a direct connection.
func (p proxies) forURL(target *url.URL) *url.URL {
	proxy := p.secure
	if target.Scheme == "http" {
		proxy = p.plain
	}
	if proxy == nil || (p.bypassSimple && !strings.ContainsAny(target.Hostname(), ".:")) {
		return nil
	}
	if via, err := p.unlessBypassed(target); via == nil && err == nil {
		return nil
	}
	return proxy
}

func (p proxies) forHost(host string, port uint16) *url.URL {
	target := &url.URL{Scheme: "https", Host: hostPort(strings.TrimSuffix(host, "."), port)}
	if port == httpPort {
		target.Scheme = "http"
	}
	return p.forURL(target)
}

func hostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// Proxied reports whether TCP connections to host go through a proxy: HTTP_PROXY
// for port 80, HTTPS_PROXY for any other, unless NO_PROXY names the host.
func (u *Upstream) Proxied(host string, port uint16) bool {
	return u.proxies.forHost(host, port) != nil
}
