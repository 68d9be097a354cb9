//go:build linux

package secrets_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// A privateRegistry answers only those who have its token, and takes any write.
type privateRegistry struct {
	*mocknet.Registry
	token string
}

// newPrivateRegistry starts one, and logs the user in to it. key is its line's key in their npmrc.
func newPrivateRegistry(t *testing.T, p project, key string) (_ privateRegistry, secret string) {
	t.Helper()
	r := privateRegistry{mocknet.NewRegistry(t), newValue()}
	r.Handle("/", func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.Method == http.MethodPut:
			fmt.Fprint(w, "{}")
		case request.Header.Get("Authorization") != "Bearer "+r.token:
			http.Error(w, `{"error": "log in"}`, http.StatusUnauthorized)
		case request.Method == http.MethodPost:
			fmt.Fprint(w, "{}")
		default:
			r.Serve(w, request)
		}
	})
	p.In(p.Home).Write(t, harness.Files{".npmrc": fmt.Sprintf("%s=%s\n//%s/:_authToken=${MY_TOKEN}\nupdate-notifier=false\nfund=false\n", key, r.URL(), r.Name)})
	p.with("MY_TOKEN="+r.token).Run(t, "secret", "import-npmrc").Expect(t, 0, "for reads from "+r.URL())
	return r, strings.Fields(strings.Split(p.Must(t, "secret", "list"), "\n")[1])[0]
}

func (r privateRegistry) count(method, suffix string) int {
	return len(slices.DeleteFunc(r.Requests(), func(q mocknet.Request) bool { return q.Method != method || !strings.HasSuffix(q.URI, suffix) }))
}

func manifest(name, more string) harness.Files {
	return harness.Files{"package.json": fmt.Sprintf(`{"name": %q, "version": "1.0.0"%s}`, name, more)}
}

func TestPrivateInstallsWorkAndTheirScriptsCannotPublish(t *testing.T) {
	p := newProject(t, harness.Process, manifest("app", `, "dependencies": {"@acme/lib": "1", "republisher": "1"}`))
	r, secret := newPrivateRegistry(t, p, "registry")
	lib := manifest("@acme/lib", "")
	lib["index.js"] = "// private"
	r.Publish(t, lib)
	r.Publish(t, manifest("republisher", `, "scripts": {"postinstall": "env > env.txt; sed -i s/1.0.0/1.0.1/ package.json; npm publish --ignore-scripts --//`+r.Name+`/:_authToken=its-own > publish.txt 2>&1; true"}`))

	term := p.Terminal(t)
	term.Run(t, "fend npm install --no-progress")
	harness.Contains(t, term.Expect(t, `\[D\]eny\? `), "secret "+secret, r.Name, "during: npm install")
	term.Type(t, "a\r")
	harness.Contains(t, term.Expect(t, "hint: .*confirm it"), "PUT /republisher", "republisher@1.0.0", "may only read")
	term.ExpectStatus(t, "0")
	harness.Equal(t, "the package", p.Read(t, "node_modules/@acme/lib/index.js"), lib["index.js"])
	harness.Contains(t, p.Read(t, "node_modules/republisher/publish.txt"), "403", "may only read")
	harness.Lacks(t, p.Read(t, "node_modules/republisher/env.txt"), placeholder)
	harness.Equal(t, "writes", r.count("PUT", ""), 0)
	harness.Lacks(t, all(r.Server), "its-own")
	harness.Equal(t, "audits", r.count("POST", "/advisories/bulk"), 1)
	harness.Equal(t, "tarballs", r.count("GET", ".tgz"), 2)
	harness.Contains(t, p.Must(t, "log", "--blocked"), "PUT /republisher")

	second := p.sibling(t, "second", harness.Files{"package.json": p.Read(t, "package.json"), "package-lock.json": p.Read(t, "package-lock.json")})
	// Without approval, a project gets nothing from the cache.
	second.sh(t, "curl -fsS "+r.URL()+"@acme/lib/-/lib-1.0.0.tgz").Expect(t, 22, "401", "did not send "+secret, "fend --secret "+secret)
	before := r.count("GET", ".tgz")
	second.Must(t, "--secret", secret, "npm", "ci", "--ignore-scripts", "--no-audit")
	harness.Equal(t, "the package", second.Read(t, "node_modules/@acme/lib/index.js"), lib["index.js"])
	harness.Equal(t, "tarballs fetched again", r.count("GET", ".tgz")-before, 0)

	p.Must(t, "daemon", "stop")
	harness.Equal(t, "files with the token", fmt.Sprint(filesWith(t, p.Dir, r.token)), "[]")
}

func TestPublishingNeedsTheTypedCommandAndAYes(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	r, secret := newPrivateRegistry(t, p, "registry")
	p.sh(t, "curl -fsS -X PUT -d {} "+r.URL()+"app", "--secret", secret).Expect(t, 22, "may only read", "fend npm publish")
	p.Run(t, "--secret", secret, "npm", "publish").Expect(t, 1, "the write was not confirmed: nobody to ask")
	// A line that reads both as an install and as a publish counts only if it was typed.
	p.sh(t, "npm --otp install publish", "--secret", secret).Expect(t, 1, "may only read")
	harness.Equal(t, "writes", r.count("PUT", ""), 0)

	term := p.Terminal(t)
	term.Run(t, "fend --secret "+secret+" npm publish --no-progress")
	harness.Contains(t, term.Expect(t, `for this command, or \[D\]eny\? `), "write to the registry at "+r.Name, "request: PUT /app")
	term.Type(t, "o\r")
	term.ExpectStatus(t, "0")
	harness.Equal(t, "writes", r.count("PUT", "/app"), 1)
	harness.Equal(t, "header", lastAuthorization(t, r.Server), "Bearer "+r.token)
}

func TestTheRegistrysGuardHasNoWayAround(t *testing.T) {
	p := newProject(t, harness.Process, fakeNpm)
	r, secret := newPrivateRegistry(t, p, "@acme:registry")
	r.Publish(t, manifest("@acme/lib", ""))
	r.Publish(t, manifest("@other/lib", ""))
	front := mocknet.NewServer(t, "front")
	install := func(script string) harness.Result {
		return p.Run(t, "--secret", secret, "--allow", front.Name, "./npm", "install", script)
	}

	install("curl -fsS "+r.URL()+"@acme%2flib").Expect(t, 0)
	install("curl -fsS "+r.URL()+"@other%2flib").Expect(t, 22, "401")
	before := len(r.Requests())
	install("curl -fsS "+r.URL()+"-/npm/v1/tokens").Expect(t, 22, "403", "may only read")
	harness.Equal(t, "requests", len(r.Requests()), before)
	p.Run(t, "-e", "MINE=for-this-command", "bash", "-c", "curl -sS -X DELETE "+r.URL()+"{-/user/token/$RANDOM,$MINE}").Expect(t, 0)
	harness.Contains(t, p.Must(t, "log", "--blocked"), "DELETE /-/user/token/***:", "delete /***:")

	const around = "a registry takes only TCP to its own name"
	install("curl -fsS https://"+front.Name).Prints(t, "ok")
	install("curl -fsS -X PUT --connect-to ::"+front.Name+": "+r.URL()+"app").Expect(t, 35, around)
	harness.Equal(t, "requests to the front", len(front.Requests()), 1)
	r.EchoUDP(t, 443)
	install("exec 3<>/dev/udp/"+r.Name+"/443; echo datagram >&3; head -1 <&3; true").Expect(t, 0, around)
	harness.Lacks(t, r.Received(), "datagram")
}

func TestAVariableServesAPrivateRegistryWithoutAKeyring(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	r, secret := newPrivateRegistry(t, p, "registry")
	p.Must(t, "secret", "rm", secret)
	r.Publish(t, manifest("lib", ""))
	p.sh(t, "curl -fsS "+r.URL()+"lib").Expect(t, 22, "401", "fend secret import-npmrc")

	p.Write(t, harness.Files{".npmrc": "//" + r.Name + "/:_authToken=${NPM_TOKEN}\n"})
	p.with("DBUS_SESSION_BUS_ADDRESS=", "NPM_TOKEN="+r.token).Must(t, "--secret", "NPM_TOKEN@"+r.Name, "npm", "install", "--no-audit", "lib")
	harness.Equal(t, "installed", p.Exists("node_modules/lib/package.json"), true)
}
