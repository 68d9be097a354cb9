//go:build linux

// Package verdaccio_test installs from a real Verdaccio. Only its own download uses
// the network: it runs in the harness's closed namespace, in front of a mock.
package verdaccio_test

import (
	"fmt"
	"maps"
	"net"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

const (
	// release is the last that runs on Node 20.
	release = "verdaccio@6.8.0"
	// installedAt names the variable that tells the enclosed run where it is.
	installedAt = "FEND_E2E_VERDACCIO"
	password    = "made-up-password"
)

func TestMain(m *testing.M) {
	if os.Getenv(installedAt) == "" {
		dir := filepath.Join(os.TempDir(), fmt.Sprint("fend-e2e-", os.Getuid()), release)
		out, err := exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--prefer-offline", release).CombinedOutput()
		if err != nil || os.Setenv(installedAt, dir) != nil {
			fmt.Fprintf(os.Stderr, "install %s: %v\n%s", release, err, out)
			os.Exit(1)
		}
	}
	harness.Main(m, harness.AllPins()...)
}

// start runs Verdaccio on the loopback. access is who may read its packages.
func start(t *testing.T, user *harness.User, upstream *mocknet.Registry, access string) *url.URL {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	harness.Check(t, free.Close())
	dir := user.In(filepath.Join(user.Dir, "verdaccio"))
	dir.Write(t, harness.Files{"config.yaml": fmt.Sprintf(`
storage: storage
listen: %s
web: {enable: false}
log: {type: stdout, level: warn}
auth: {htpasswd: {file: htpasswd}}
uplinks: {upstream: {url: %q}}
packages:
  "@acme/*": {access: %s, publish: $authenticated, unpublish: $authenticated}
  "**": {access: %[3]s, proxy: upstream}
`, free.Addr(), upstream.URL(), access)})
	harness.Start(t, dir.Command("node", os.Getenv(installedAt)+"/node_modules/verdaccio/bin/verdaccio", "--config", "config.yaml")).Await(t, "http address")
	return &url.URL{Scheme: "http", Host: free.Addr().String()}
}

// newUser has an upstream registry with a harmless package, and one that OSV lists.
func newUser(t *testing.T) (*harness.User, *mocknet.Registry) {
	t.Helper()
	user, upstream := mocknet.NewUser(t, harness.Process), mocknet.NewRegistry(t)
	osv := osvtest.Start(t, osvtest.Malware("MAL-2026-1", "listed", "1.0.0"))
	user.Env = append(user.Env, "FEND_OSV_URL="+osv.URL, "DBUS_SESSION_BUS_ADDRESS="+keyringtest.NewGNOME(t).Address)
	for _, name := range []string{"lib", "listed"} {
		upstream.Publish(t, harness.Files{"package.json": `{"name": "` + name + `", "version": "1.0.0"}`, "content": "proxied"})
	}
	return user, upstream
}

// logIn makes an account and then logs in to it, both with the host's npm.
func logIn(t *testing.T, user *harness.User, registry string) {
	t.Helper()
	home := user.In(user.Home)
	home.Write(t, harness.Files{".npmrc": fmt.Sprintf("registry=%s\n@acme:registry=%[1]s\nupdate-notifier=false\nprogress=false\n", registry)})
	home.Host(t, fmt.Sprintf(`curl -fsS --cacert "$NODE_EXTRA_CA_CERTS" -X PUT --json '{"name": "ada", "password": %q}' %s-/user/org.couchdb.user:ada`,
		password, registry)).Expect(t, 0)
	term := home.Terminal(t)
	term.Run(t, `npm login --cafile "$NODE_EXTRA_CA_CERTS" --fetch-retries 0`)
	harness.Contains(t, term.Expect(t, "Username: |npm error.*\n"), "Username")
	term.Type(t, "ada\r")
	term.Expect(t, "Password: ")
	term.Type(t, password+"\r")
	harness.Contains(t, term.Expect(t, "Logged in|npm error.*\n"), "Logged in")
	term.ExpectStatus(t, "0")
}

func library(t *testing.T, user *harness.User, content string) harness.Folder {
	t.Helper()
	return user.Project(t, "ui", harness.Files{"package.json": `{"name": "@acme/ui", "version": "1.0.0"}`, "content": content})
}

// eachManager gives each a new project. It runs them in turn, as they share a registry.
func eachManager(t *testing.T, user *harness.User, round string, test func(t *testing.T, p harness.Folder, program string)) {
	managers := maps.Clone(harness.Pins)
	managers["npm"] = ""
	for name, pin := range managers {
		t.Run(round+"/"+name, func(t *testing.T) {
			program, field := "npm", ""
			if pin != "" {
				program, _, _ = strings.Cut(pin, "@")
				field = fmt.Sprintf(`, "packageManager": %q`, pin)
			}
			p := user.Project(t, round+"-"+name, harness.Files{
				"package.json": `{"name": "shop"` + field + `}`,
				".yarnrc.yml":  "nodeLinker: node-modules\nnpmScopes: {acme: {npmMinimalAgeGate: 0}}\n",
			})
			test(t, p, program)
			p.Must(t, "stop")
		})
	}
}

func TestACompanysVerdaccioWithALogin(t *testing.T) {
	user, upstream := newUser(t)
	backend, front := start(t, user, upstream, "$authenticated"), mocknet.NewServer(t, "verdaccio")
	front.Handle("/", (&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(backend)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}}).ServeHTTP)
	logIn(t, user, "https://"+front.Name+"/")
	home := user.In(user.Home)
	_, token, _ := strings.Cut(home.Read(t, ".npmrc"), "_authToken=")
	token = strings.Trim(strings.Fields(token)[0], `"`)

	ui := library(t, user, "private")
	ui.Run(t, "npm", "view", "lib").Expect(t, 1, "401", "fend secret import-npmrc")
	home.Must(t, "secret", "import-npmrc")
	secret := "--secret=" + strings.Fields(strings.Split(home.Must(t, "secret", "list"), "\n")[1])[0]
	term := ui.Terminal(t)
	term.Run(t, "fend "+secret+" npm publish")
	harness.Contains(t, term.Expect(t, `\[D\]eny\? `), "PUT /@acme%2fui")
	term.Type(t, "o\r")
	term.ExpectStatus(t, "0")

	eachManager(t, user, "login", func(t *testing.T, p harness.Folder, program string) {
		p.Run(t, secret, program, "add", "listed").Expect(t, 2, "MAL-2026-1")
		p.Must(t, secret, program, "add", "@acme/ui", "lib")
		p.Host(t, "cat node_modules/@acme/ui/content node_modules/lib/content").Prints(t, "privateproxied")
		harness.Lacks(t, p.Must(t, secret, "sh", "-c", "env; cat /run/fend/*rc* ~/.npmrc *lock*; true"), token)
	})
	harness.Contains(t, fmt.Sprint(front.Requests()), token)
	harness.Lacks(t, fmt.Sprint(upstream.Requests()), token, "listed-1.0.0.tgz")
}

func TestALocalVerdaccioGetsTheSameVersionAgain(t *testing.T) {
	user, upstream := newUser(t)
	logIn(t, user, "http://localhost:"+start(t, user, upstream, "$all").Port()+"/")
	for _, content := range []string{"first", "second"} {
		ui := library(t, user, content)
		ui.Host(t, "npm publish").Expect(t, 0)
		eachManager(t, user, content, func(t *testing.T, p harness.Folder, program string) {
			p.Must(t, program, "add", "@acme/ui", "lib")
			p.Host(t, "cat node_modules/@acme/ui/content node_modules/lib/content").Prints(t, content+"proxied")
		})
		ui.Host(t, "npm unpublish --force @acme/ui").Expect(t, 0)
	}
}
