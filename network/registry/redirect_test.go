package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/network/inject"
)

// otherHosts stands for all but the registry's.
type otherHosts struct {
	received list[*http.Request]
	handler  http.HandlerFunc
}

func (o *otherHosts) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == "private.example.test" {
		return nil, &RefusedError{errors.New("private address")}
	}
	o.received.add(r)
	w := httptest.NewRecorder()
	o.handler(w, r)
	return w.Result(), nil
}

func TestTheHostFollowsATarballsRedirects(t *testing.T) {
	content := tarballWith(`{"name": "inside", "version": "2.0.0"}`)
	targets := map[string]string{
		"cdn": "https://ada:pw@cdn.example.test/1?Signature=s", "signed": "/store/1?token=s", "back": "https://cdn.example.test/back",
		"private": "https://private.example.test/1", "plain": "http://cdn.example.test/1", "loop": "/npm/a/-/loop.tgz", "account": "/-/npm/v1/tokens",
	}
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		if to := targets[strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/npm/a/-/"), ".tgz")]; to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, content)
	})
	others := &otherHosts{handler: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/back" {
			http.Redirect(w, r, site+"/admin/backup.tgz", http.StatusFound)
			return
		}
		w.Header().Set("Set-Cookie", "a=b")
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		fmt.Fprint(w, content)
	}}
	var vetted list[archive.Release]
	guard := Guard{
		Registries: []Registry{at("/npm")}, Token: giving("Bearer " + token), RedirectTransport: others, Cache: newCache(t.TempDir(), 8<<20),
		Vet: func(_ context.Context, release archive.Release, _ string) error { vetted.add(release); return nil },
	}
	p := newProject(t, m, &guard)
	for _, name := range []string{"cdn", "cdn", "back", "signed"} {
		res := p.do("GET /npm/a/-/" + name + ".tgz")
		equal(t, name, res.text, content)
		equal(t, name+": cookie", res.Header.Get("Set-Cookie"), "")
	}
	equal(t, "vetted", fmt.Sprint(vetted.all()), "["+strings.Repeat(" {inside 2.0.0 false}", 4)[1:]+"]")
	equal(t, "on the registry's own host", m.last().RequestURI+" "+m.last().Header.Get("Authorization"), "/store/1?token=s Bearer "+token)
	var asked []string
	for _, r := range others.received.all() {
		asked = append(asked, r.URL.String()+r.Header.Get("Authorization"))
	}
	equal(t, "without a token", strings.Join(asked, " "), "https://cdn.example.test/1?Signature=s https://cdn.example.test/back "+site+"/admin/backup.tgz")

	p.do("GET /npm/a/-/private.tgz").expectRefusal(t, "private address")
	p.do("GET /npm/a/-/loop.tgz").expectRefusal(t, "too often")
	p.do("GET /npm/a/-/account.tgz").expectRefusal(t, "only read")
	equal(t, "without TLS", p.do("GET /npm/a/-/plain.tgz").StatusCode, http.StatusFound)
	equal(t, "with a query", p.do("GET /npm/a/-/cdn.tgz?to=mine").StatusCode, http.StatusFound)
	unapproved := guard
	unapproved.Registries = []Registry{at("/npm")}
	unapproved.Registries[0].Unapproved = true
	equal(t, "from an unapproved registry", newProject(t, m, &unapproved).do("GET /npm/a/-/cdn.tgz").StatusCode, http.StatusFound)
	equal(t, "requests to other hosts", len(others.received.all()), len(asked))
}

func TestATarballBesideItsRegistryGetsItsToken(t *testing.T) {
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/v4/user/") {
			fmt.Fprint(w, `{"email": "ada@example.test"}`)
			return
		}
		serveArchive(w, r)
	})
	unrelated := at("/other")
	unrelated.TokenOnly = true
	for _, hostAllowed := range []bool{false, true} {
		var vetted list[archive.Release]
		p := newProject(t, m, &Guard{
			Registries: []Registry{unrelated, at("/api/v4/packages/npm", "@acme")}, Cache: newCache(t.TempDir(), 1<<20),
			HostAllowed: func(*http.Request) bool { return hostAllowed },
			Token: func(_ context.Context, of Registry, _ Request) (inject.Value, error) {
				return inject.NewValue("Bearer " + strings.TrimPrefix(of.URL(), site))
			},
			Vet: func(_ context.Context, release archive.Release, _ string) error { vetted.add(release); return nil },
		})
		const project = "GET /api/v4/projects/7/"
		for line, want := range map[string]string{
			project + "packages/npm/@acme/ui/-/@acme/ui-1.0.0.tgz": "Bearer /api/v4/packages/npm/",

			project + "packages/npm/@acme/ui/-/@acme/ui-1.0.0.tgz?x=1": "", project + "packages/npm/@other/ui/-/ui-1.0.0.tgz": "",
			project + "packages/npm/a/-/a-1.0.0.tgz": "", project + "repository/archive.tgz": "", project + "variables": "",
		} {
			equal(t, line+": status", p.do(line).StatusCode, http.StatusOK)
			equal(t, line, m.last().Header.Get("Authorization"), want)
		}
		equal(t, "vetted", strings.Count(fmt.Sprint(vetted.all()), "{@acme/ui 1.0.0 false}"), 2)
		p.do("GET /api/v4/user/@acme/ui/-/ui-1.0.0.tgz").expectRefusal(t, "no tarball")
	}
}

func TestTheDummyTokenIsNeverSent(t *testing.T) {
	m, unapproved := newMock(t, answerOK), at("/")
	unapproved.Unapproved = true
	p := newProject(t, m, &Guard{Registries: []Registry{unapproved}})
	for header, want := range map[string]string{"Bearer " + DummyToken: "", "Bearer mine": "Bearer mine"} {
		p.do("GET /a", "Authorization", header)
		equal(t, header, m.last().Header.Get("Authorization"), want)
	}
}
