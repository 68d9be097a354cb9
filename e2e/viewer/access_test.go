//go:build linux

package viewer_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/network/calllog"
)

const loggedHost = "logged.example.test"

// parts returns the HOST:PORT of a link, and its token.
func parts(t *testing.T, link string) (address, token string) {
	t.Helper()
	u, err := url.Parse(link)
	harness.Check(t, err)
	fragment, err := url.ParseQuery(u.Fragment)
	harness.Check(t, err)
	return u.Host, fragment.Get("token")
}

func TestOnlyTheTokenOpensThePageAndAnOldTabTellsNothing(t *testing.T) {
	p := newProject(t)
	prefill(t, p, []calllog.Call{{Project: p.Path, Host: loggedHost}})
	p.Write(t, harness.Files{"bin/xdg-open": "#!/bin/sh\necho \"$1\" >$HOME/opening && mv $HOME/opening $HOME/opened\n"})
	printed := p.With("PATH="+p.Join("bin")+":/usr/bin:/bin").Must(t, "ui")
	address, token := parts(t, strings.TrimSpace(printed))
	home := p.In(p.Home)
	harness.Eventually(t, "the browser is opened", func() bool { return home.Exists("opened") })
	opened := strings.TrimSpace(home.Read(t, "opened"))
	harness.Lacks(t, opened, token)

	b := openTab(t, p, "http://"+address+"/")
	b.shows("#gate h2", "This link no longer works")
	ask := func(token string) string {
		return b.eval(fmt.Sprintf(`fetch("/api/calls", {method: "POST", body: "{}", headers: %s}).then(async r => r.status + await r.text())`, token))
	}
	refused := ask("{}")
	harness.Contains(t, refused, "401")
	harness.Lacks(t, refused+b.eval("document.documentElement.textContent"), loggedHost, p.Path)
	harness.Contains(t, ask(`{Authorization: "Bearer `+token+`"}`), "200", loggedHost)

	t.Log("the link that the browser was given works once, and the tab can be reloaded")
	b.visit(opened)
	b.shows(names, loggedHost)
	b.await("location.hash + document.cookie", "")
	b.reload()
	b.shows(names, loggedHost)
	b.eval(fmt.Sprintf("(sessionStorage.clear(), history.replaceState(null, '', %q))", opened))
	b.reload()
	b.shows("#gate h2", "This link no longer works")
	b.visit(strings.TrimSpace(printed))
	b.shows(names, loggedHost)

	t.Log("another server takes the port")
	p.Must(t, "daemon", "stop")
	b.shows("#gate :is(h2, button)", "Disconnected", "Try again")
	var mu sync.Mutex
	var heard []string
	listener, err := net.Listen("tcp", address)
	harness.Check(t, err)
	successor := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path != "/icon.svg" {
			heard = append(heard, r.URL.Path+" "+string(body))
		}
		w.Header().Set("Fend-Proof", "guessed")
		fmt.Fprintln(w, `{"calls": {}}`)
	})}
	go successor.Serve(listener) //nolint:errcheck // it ends with the test
	defer successor.Close()
	b.click("#gate button")
	b.shows("#gate :is(h2, button)", "Disconnected")
	b.await("sessionStorage.token", "")
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(heard, []string{"/api/events {}"}) {
		t.Errorf("the other server heard %q", heard)
	}
	_, next := parts(t, link(t, p))
	harness.Lacks(t, next, token)
}

func TestASandboxNeitherReachesNorTakesThePort(t *testing.T) {
	p := newProject(t)
	address, token := parts(t, link(t, p))
	_, port, _ := strings.Cut(address, ":")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	neighbour := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })}
	go neighbour.Serve(listener) //nolint:errcheck // it ends with the test
	defer neighbour.Close()

	curl := []string{"curl", "-sS", "-d", "{}", "-H", "Authorization: Bearer " + token}
	harness.Contains(t, harness.Start(t, p.Command(curl[0], append(curl[1:], address+"/api/calls")...)).Wait(t).Stdout, `"calls"`)
	p.Run(t, slices.Concat([]string{"--allow", listener.Addr().String()}, curl, []string{listener.Addr().String()})...).Prints(t, "ok")
	if got := p.Run(t, slices.Concat([]string{"--allow", address}, curl, []string{address + "/api/calls"})...); got.Status == 0 || got.Stdout != "" {
		t.Errorf("with a rule and the token, a sandbox got %v", got)
	}

	p.Start(t, "node", "-e", "require('net').createServer().listen("+port+")").Await(t, "port "+port+" is reserved for the host")
}
