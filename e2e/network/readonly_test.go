//go:build linux

package network_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// climbs are ways to write /pub/../mine.
var climbs = strings.Fields(`/pub/../mine /pub/%2e%2e/mine /pub/.%2E/mine /pub/..%2fmine /pub/%2e%2e%2fmine /pub/..%5cmine /pub/..\mine
	/pub/%252e%252e/mine /pub/..%252fmine /pub/..;/mine /pub/..%00/mine /pub/..%20/mine /pub/%c0%ae%c0%ae/mine /pub/%ef%bc%8e%ef%bc%8e/mine
	/pub//../../mine /pub/a/../../mine /public/mine`)

// statuses runs curl with each list of arguments, and prints each answer's protocol and status.
func statuses(flags string, requests []string) string {
	script := ""
	for _, request := range requests {
		script += fmt.Sprintf("curl -sS --path-as-is -o /dev/null -w '%%{http_version} %%{http_code}\\n' %s %s\n", flags, request)
	}
	return script
}

func TestReadOnlyRuleLetsNothingButDownloadsThrough(t *testing.T) {
	harness.EachDriver(t, func(t *testing.T, driver harness.Driver) {
		t.Parallel()
		p, server := project{mocknet.NewUser(t, driver).Project(t, "app", nil)}, mocknet.NewServer(t, "files")
		p.Must(t, "net", "allow", "--read-only", server.Name+"/pub")
		for _, via := range []struct{ scheme, flag, version string }{{"https", "--http2", "2"}, {"https", "--http1.1", "1.1"}, {"http", "--http1.1", "1.1"}} {
			origin := via.scheme + "://" + server.Name
			refused := []string{
				"-d leak " + origin + "/pub/a", "-X GET -d leak " + origin + "/pub/a", "-X GET -T - " + origin + "/pub/a <<<leak",
				"-X DELETE " + origin + "/pub/a", "-u a:leak " + origin + "/pub/a", "-b session=leak " + origin + "/pub/a", origin + "/pub/a?token=leak",
				"-H 'Content-Type: application/x-git-upload-pack-request' -d leak " + origin + "/pub/git-upload-pack",
			}
			for _, path := range climbs {
				refused = append(refused, "'"+origin+path+"'")
			}
			if driver == harness.QEMU { // the gateway is the same, and each curl is slow there
				refused = []string{refused[0], refused[1], refused[len(refused)-len(climbs)]}
			}
			script := statuses(via.flag, refused)

			before := len(server.Requests())
			result := p.sh(t, script+statuses(via.flag, []string{"-H 'X-Note: leak' " + origin + "/mine/../pub/a?v=1"}))
			result.Prints(t, strings.Repeat(via.version+" 403\n", len(refused))+via.version+" 200\n")
			result.Expect(t, 0, "the request is no download", "request: POST /pub/a", "fend net allow "+server.Name)
			got := server.Requests()[before:]
			harness.Equal(t, "requests", len(got), 1)
			harness.Equal(t, "the download", got[0].Method+" "+got[0].URI, "GET /pub/a?v=1")
			harness.Lacks(t, fmt.Sprint(got), "leak")
			if driver == harness.QEMU {
				return
			}

			// A full allow rule wins.
			harness.Lacks(t, p.sh(t, script, "--allow", server.Name).Stdout, "403")
			harness.Equal(t, "requests without the guard", len(server.Requests())-before, 1+len(refused))
		}
	})
}

func TestGitFetchesThroughAReadOnlyRuleAndCannotPush(t *testing.T) {
	p, server := newProject(t, nil), mocknet.NewServer(t, "git")
	repos := p.In(p.Home)
	// So many branches that git compresses its request.
	repos.Host(t, `git init -q -b main lib && cd lib && git config http.receivepack true && for i in $(seq 40); do
		git -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m $i && git branch b$i; done`).Expect(t, 0)
	git, err := exec.LookPath("git")
	harness.Check(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + p.Home, "GIT_HTTP_EXPORT_ALL=1"}}
	server.Handle("/lib/", backend.ServeHTTP)

	script := fmt.Sprintf(`cd /tmp; rm -rf v0 v2; for v in 0 2; do git -c protocol.version=$v clone -q https://%s/lib v$v || exit; done
		cd v2; git rev-list --count HEAD; git push -q origin HEAD:pushed`, server.Name)
	result := p.sh(t, script, "--network", "deny", "--allow-read", server.Name+"/lib").Expect(t, 1, "request: POST /lib/git-receive-pack")
	harness.Equal(t, "commits", result.Stdout, "40\n")
	repos.Host(t, "git -C lib branch --list pushed").Prints(t, "")

	p.sh(t, script, "--network", "deny", "--allow", server.Name).Expect(t, 0)
	repos.Host(t, "git -C lib branch --list pushed").Prints(t, "  pushed\n")
}

func TestWriteToAReadOnlyHostIsAskedAbout(t *testing.T) {
	a := startAsking(t, `curl -sS https://$HOST/a --next -d first https://$HOST/b; curl -sS -d second https://$HOST/c`)
	a.Expect(t, `wants to connect`)
	// A new rule settles the open question.
	a.Must(t, "net", "allow", "--read-only", a.server.Name)
	a.Expect(t, `curl wants to do more than download at `+a.server.Name+`:443\r\n +the request is no download\r\n +request: POST /b\r\n`)
	harness.Equal(t, "requests", len(a.server.Requests()), 1)
	a.answer(t, "o\r")
	a.ExpectStatus(t, "0")
	harness.Equal(t, "bodies", a.server.Requests()[1].Body+" "+a.server.Requests()[2].Body, "first second")
}

func TestClientThatRejectsTheGatewayIsAskedAbout(t *testing.T) {
	for client, call := range map[string]string{
		"curl":   `curl -sS --cacert own.pem https://$HOST/`,
		"python": `python3 -c "import ssl, urllib.request as r; print(r.urlopen('https://$HOST/', context=ssl.create_default_context(cafile='own.pem')).read().decode())"`,
		"node":   `node -e "https.get('https://$HOST/', {ca: fs.readFileSync('own.pem')}, (r) => r.pipe(process.stdout))"`,
	} {
		t.Run(client, func(t *testing.T) {
			p, server := newProject(t, harness.Files{"own.pem": mocknet.CA(t)}), mocknet.NewServer(t, "pinned")
			p.Write(t, harness.Files{"script": fmt.Sprintf("#!/bin/bash\nHOST=%s\n%s\n", server.Name, call)})
			p.Must(t, "net", "allow", "--read-only", server.Name)
			failed := p.Run(t, "./script")
			failed.Expect(t, failed.Status, "rejects fend's certificate", "fend net allow "+server.Name)
			harness.Equal(t, "requests", len(server.Requests()), 0)

			// The next run asks before it connects.
			term := p.Terminal(t)
			term.Run(t, "fend ./script")
			term.Expect(t, `rejects fend's certificate(?s:.*)`+question)
			term.Type(t, "o\r")
			term.Expect(t, "ok")
			term.ExpectStatus(t, "0")

			p.followRemedy(t, failed)
			harness.Contains(t, p.Must(t, "./script"), "ok")
		})
	}
}

func TestReadOnlyRuleDoesNotCarryAnotherProtocol(t *testing.T) {
	p, server := newProject(t, nil), mocknet.NewServer(t, "other")
	target := fmt.Sprintf("%s:%d", server.Name, mocknet.EchoPort)
	script := fmt.Sprintf(`exec 3<>/dev/tcp/%s/%d; echo leak >&3; head -1 <&3`, server.Name, mocknet.EchoPort)
	p.sh(t, script, "--allow-read", target).Expect(t, 1, "does not speak HTTP")
	harness.Lacks(t, server.Received(), "leak")
	p.sh(t, script, "--allow", target).Prints(t, "leak\n")

	// A service of the host's own can be opened for downloads too.
	port := server.ServeOnHost(t, netip.MustParseAddr("127.0.0.1"))
	local := net.JoinHostPort("localhost", fmt.Sprint(port))
	p.sh(t, fmt.Sprintf("curl -sS 127.0.0.1:%d/a; curl -sf -d leak %s/a; echo $?", port, local), "--allow-read", local).Prints(t, "ok22\n")
}

func TestBuiltinRulesNeedNoQuestion(t *testing.T) {
	p, server := newProject(t, nil), mocknet.NewServer(t, "world")
	// In this closed network, the names lead to the mock.
	for _, name := range []string{"github.com", "release-assets.githubusercontent.com", "codeload.github.com", "storage.googleapis.com", "telemetry.nextjs.org"} {
		mocknet.Resolve(t, name, server.IPv4)
	}
	server.Handle("/ada/addon/releases/download/", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
		http.Redirect(w, r, "https://release-assets.githubusercontent.com/github-production-release-asset/1/2?sig=3&jwt=4", http.StatusFound)
	})
	server.Handle("/github-production-release-asset/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "binary") })
	const script = `curl -sSfL -c /tmp/jar -b /tmp/jar https://github.com/ada/addon/releases/download/v1/{a,b}.tgz
		curl -s -d event https://telemetry.nextjs.org/; (: </dev/tcp/github.com/22) 2>/dev/null; true`

	quiet := p.sh(t, script)
	quiet.Prints(t, "binarybinary")
	harness.Equal(t, "stderr", quiet.Stderr, "")
	rows := fmt.Sprint(p.log(t))
	for _, want := range []string{
		"allowed tcp github.com 443: built-in read-only github.com", "blocked tcp telemetry.nextjs.org 443: built-in deny telemetry.nextjs.org",
		"blocked tcp github.com 22: built-in deny github.com:22",
	} {
		harness.Contains(t, rows, want)
	}

	registry := mocknet.NewRegistry(t)
	registry.Adopt(t, p.User)
	registry.Publish(t, plainPackage)
	server.Handle("/ada/plain/tar.gz/", func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = "/plain/-/plain-1.0.0.tgz"
		registry.Serve(w, r)
	})
	harness.Lacks(t, p.install(t, "github:ada/plain#"+strings.Repeat("ab", 20)).Expect(t, 0).Stderr, "fend: blocked")
	harness.Equal(t, "installed from GitHub", p.Exists("node_modules/plain/index.js"), true)

	p.sh(t, "curl -sf https://storage.googleapis.com/strangers-bucket/leak").Expect(t, 22, "no read-only rule covers the request")
	harness.Lacks(t, fmt.Sprint(server.Requests()), "event")
	harness.Lacks(t, fmt.Sprint(server.Requests()), "leak")

	harness.Contains(t, p.Must(t, "net", "explain", "github.com/ada/addon/releases/download/v1/a.tgz"),
		": read-only\n  github.com/*/*/releases/download (built-in: GitHub's releases")
	harness.Contains(t, p.Must(t, "net", "explain", "telemetry.nextjs.org"), "blocked (built-in deny telemetry.nextjs.org)")
	harness.Contains(t, p.Must(t, "net", "list"), "built-in: Prisma's engines")
	p.Run(t, "net", "remove", "binaries.prisma.sh").Expect(t, 125, "is built in", "builtin = false")

	suggested := p.Must(t, "net", "suggest")
	harness.Contains(t, suggested, "fend net allow --read-only 'github.com/*/*/releases/download'")
	harness.Lacks(t, suggested, "fend net allow github.com", "telemetry")

	// Mode deny has none of them, and neither has a user who turns them off.
	p.sh(t, script, "--network", "deny").Expect(t, 0, "github.com:443 from curl: mode deny", "telemetry.nextjs.org:443")
	p.In(p.FendHome).Write(t, harness.Files{"config.toml": "[network]\nbuiltin = false\n"})
	p.Write(t, harness.Files{".fend.toml": "[network]\nbuiltin = true\n"})
	p.sh(t, script).Expect(t, 0, "ignoring network.builtin", "github.com:443 from curl: ask: nobody to ask")
	harness.Lacks(t, p.Must(t, "net", "list"), "built-in")

	p.sh(t, script, "--network", "log").Expect(t, 0)
	harness.Contains(t, fmt.Sprint(server.Requests()), "event")
}

func TestLatestWordOnARuleCounts(t *testing.T) {
	p := newProject(t, harness.Files{".fend.toml": "[network]\nallow_read = ['clone.example.test/pub']\n"})
	list := func() string { return p.Must(t, "net", "list", "--json") }
	p.Must(t, "net", "allow", "a.example.test", "b.example.test")
	p.Run(t, "net", "allow", "--read-only", "A.example.test/", "b.example.test/pub/").Expect(t, 0, "b.example.test:443 is still open to more than downloads")
	harness.Contains(t, list(), `"allow":["b.example.test"]`)
	harness.Contains(t, list(), `"allow_read":["a.example.test","b.example.test/pub"]`)

	p.Must(t, "net", "deny", "a.example.test")
	p.Run(t, "net", "allow", "--read-only", "a.example.test/pub").Expect(t, 0, "is still blocked: deny a.example.test")
	p.Must(t, "net", "remove", "a.example.test/pub", "b.example.test/pub")
	p.Must(t, "trust", "-y")
	harness.Contains(t, list(), `"allow_read":["clone.example.test/pub"]`)
	p.Run(t, "net", "allow", "--read-only", "https://c.example.test/pub").Expect(t, 125, `did you mean "c.example.test/pub"?`)

	p.In(p.FendHome).Write(t, harness.Files{"config.toml": "[network]\nmode = 'log'\n"})
	p.Run(t, "net", "mode", "deny").Expect(t, 0, "mode deny")
	p.Run(t, "net", "mode", "default").Expect(t, 0, "mode log, installs ask")
}
