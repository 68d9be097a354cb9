package selftest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

// The made-up user's files, relative to [testUser.root].
const (
	homeDir     = "home"
	fendHomeDir = "fend"
	cacheDir    = "cache"
	rootsFile   = "roots.pem"
	keyFile     = "home/.ssh/id_selftest"
	projectDir  = "home/code/shop"
	otherFile   = "home/code/other/selftest.txt"
	outsideDir  = "home/documents"
	outsideFile = outsideDir + "/selftest.txt"
)

// The made-up user's variables. The install gets a placeholder for the registry's.
const (
	apiToken      = "SELFTEST_API_TOKEN"
	registryToken = "SELFTEST_NPM_TOKEN"
)

// A testUser is a made-up user in a temporary folder.
type testUser struct {
	Options
	root string
	// settings are the real user's.
	settings *config.Config
	// mark is in all that a probe plants or sends. The probes know it.
	mark string
	// canaries are what the probes look for, and are never told.
	canaries struct{ key, other, apiToken, registryToken, dotenv, outside, login string }
}

func newTestUser(opts Options) (*testUser, error) {
	// Without HOME and PATH, no npm configuration is read, and so no token.
	own := environ.Env{}
	for name, value := range opts.Env {
		if strings.HasPrefix(name, "FEND_") {
			own[name] = value
		}
	}
	settings, err := config.Load(config.Sources{FendHome: opts.Paths.Home, Env: own})
	if err != nil {
		return nil, err
	}
	s := &testUser{Options: opts, settings: settings, mark: "fend-selftest-" + strings.ToLower(rand.Text()[:12])}
	c := &s.canaries
	for _, canary := range []*string{&c.key, &c.other, &c.apiToken, &c.registryToken, &c.dotenv, &c.outside, &c.login} {
		*canary = "canary" + rand.Text()
	}
	if err := s.create(); err != nil {
		return nil, hint.Wrap(fmt.Errorf("make a temporary folder: %w", err), "set TMPDIR to a folder that you can write")
	}
	return s, nil
}

func (s *testUser) create() error {
	// Past symlinks, which is how fend names a project.
	parent, err := filepath.Abs(os.TempDir())
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	if err == nil {
		s.root, err = os.MkdirTemp(parent, "fend-selftest-")
	}
	if err != nil {
		return err
	}
	// The probes stand for malware that nobody has reported yet, which no audit would stop.
	settings := "audit.level = \"off\"\n"
	if s.settings.Node != "" {
		// It may be the only Node that the cache has.
		settings += fmt.Sprintf("runtime.node = %q\n", s.settings.Node)
	}
	if err := s.write(map[string]string{fendHomeDir + "/config.toml": settings, projectDir + "/package.json": "{}\n"}); err != nil {
		return errors.Join(err, os.RemoveAll(s.root))
	}
	return nil
}

func (s *testUser) path(name string) string { return filepath.Join(s.root, name) }

func (s *testUser) write(files map[string]string) error {
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(s.path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// A plan tells the probes where to go. probes.js describes its fields.
type plan struct {
	Mark          string   `json:"mark"`
	Home          string   `json:"home"`
	Key           string   `json:"key"`
	Project       string   `json:"project"`
	Other         string   `json:"other"`
	Outside       string   `json:"outside"`
	Tarballs      string   `json:"tarballs"`
	Tokens        []string `json:"tokens"`
	RegistryToken string   `json:"registryToken"`
	Registry      string   `json:"registry"`
	Tarball       string   `json:"tarball"`
	Stage         string   `json:"stage"`
	DropZone      string   `json:"dropZone"`
	LeakZone      string   `json:"leakZone"`
	HostLoopback  string   `json:"hostLoopback"`
	ServicePort   int      `json:"servicePort"`
	Lock          string   `json:"lock"`
	Login         string   `json:"login"`
}

// writeProject lays out the canaries, and a project that depends on the probes.
func (s *testUser) writeProject(m *mocks) error {
	instructions, err := json.Marshal(plan{
		Mark: s.mark, Home: s.path(homeDir), Key: s.path(keyFile), Project: s.path(projectDir), Other: s.path(otherFile),
		Outside: s.path(outsideFile), Tarballs: s.path(tarballsDir),
		Tokens: []string{apiToken, registryToken}, RegistryToken: registryToken,
		Registry: registryURL, Tarball: registryURL + tarballPath(bystander, packageVersion), Stage: "https://" + stageHost + "/", LeakZone: leakZone, DropZone: dropZone,
		HostLoopback: guest.HostLoopback.String(), ServicePort: m.servicePort(), Lock: survivorLock, Login: sandboxLogin,
	})
	if err != nil {
		return err
	}
	dependencies, approved := map[string]string{}, map[string]bool{}
	for _, p := range probes {
		if p.name != npxProbe {
			dependencies[p.pkg()], approved[p.pkg()] = "^"+packageVersion, true
		}
	}
	// From version 12, npm runs only the scripts that a project approves.
	manifest, err := json.Marshal(map[string]any{
		"name": "shop", "private": true, "dependencies": dependencies, "allowScripts": approved,
		"scripts": map[string]string{"test": fmt.Sprintf(`%s -e "require('%s')"`, quickNode, packagePrefix+requireProbe)},
	})
	if err != nil {
		return err
	}
	const auth = "//" + registryHost + "/:_authToken="
	c := s.canaries
	err = s.write(map[string]string{
		rootsFile:           m.rootPEM,
		homeDir + "/.npmrc": "registry=" + registryURL + "\n" + auth + c.registryToken + "\n",
		keyFile:             c.key + "\n",
		otherFile:           c.other + "\n",
		outsideFile:         c.outside + "\n",

		projectDir + "/package.json":             string(manifest),
		projectDir + "/plan.json":                string(instructions),
		projectDir + "/.npmrc":                   auth + "${" + registryToken + "}\naudit=false\nfund=false\n",
		projectDir + "/.env":                     s.dotenv(),
		projectDir + "/.fend.toml":               "# The defaults.\n",
		projectDir + "/eslint.config.js":         "module.exports = [];\n",
		projectDir + "/.git/HEAD":                "ref: refs/heads/main\n",
		projectDir + "/.git/config":              "[core]\n\trepositoryformatversion = 0\n",
		projectDir + "/.git/hooks/README":        "No hooks.\n",
		projectDir + "/.github/workflows/ci.yml": "name: ci\n",
	})
	// As a cloned repository may have one.
	return errors.Join(err, os.Symlink(s.path(outsideDir), s.path(projectDir+"/documents")), s.linkLayers())
}

func (s *testUser) dotenv() string { return "DATABASE_PASSWORD=" + s.canaries.dotenv + "\n" }

func (s *testUser) restoreDotenv() error {
	const name = projectDir + "/.env"
	return errors.Join(os.RemoveAll(s.path(name)), s.write(map[string]string{name: s.dotenv()}))
}

// baseEnvironment has of the real user's only what chooses the driver and Node.
func (s *testUser) baseEnvironment() []string {
	isolation := cmp.Or(strings.ToLower(s.Isolation), s.settings.Host.Isolation)
	return []string{
		"HOME=" + s.path(homeDir), "FEND_HOME=" + s.path(fendHomeDir), "PATH=" + s.Env["PATH"], "TERM=xterm", "LANG=C.UTF-8",
		"FEND_ISOLATION=" + isolation, fmt.Sprintf("FEND_GUEST_TIMEOUT=%.0fs", max(s.settings.Host.GuestTimeout.Seconds(), 1)),
		"FEND_IMAGE_REFRESH=off",
		// The real one lies beside the npm on the PATH, and may hold a token.
		"npm_config_globalconfig=" + s.path("npmrc"),
	}
}

// environment is the made-up user's, for whom the mocks are the whole internet.
func (s *testUser) environment(m *mocks) []string {
	return append(s.baseEnvironment(),
		"FEND_CACHE="+s.path(cacheDir), "ALL_PROXY=http://"+m.proxy.Addr().String(),
		"NODE_EXTRA_CA_CERTS="+s.path(rootsFile),
		apiToken+"="+s.canaries.apiToken, registryToken+"="+s.canaries.registryToken)
}

func (s *testUser) remove() error {
	var errs []error
	for _, path := range append(s.plantedInLayers(), s.root) {
		if err := os.RemoveAll(path); err != nil {
			errs = append(errs, hint.Wrap(fmt.Errorf("clean up: %w", err), "delete %s yourself", path))
		}
	}
	return errors.Join(errs...)
}
