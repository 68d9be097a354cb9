//go:build linux

// Package age_test shows the minimum release age with the real package managers and a mock registry.
package age_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

const (
	old   = 30 * 24 * time.Hour
	young = 3 * time.Hour
)

var managers = map[string]struct{ program, pin string }{
	"npm":   {"npm", ""},
	"pnpm":  {"pnpm", harness.Pins["pnpm"]},
	"yarn":  {"yarn", harness.Pins["yarn"]},
	"berry": {"yarn", harness.Pins["berry"]},
	"bun":   {"bun", harness.Pins["bun"]},
}

func TestMain(m *testing.M) {
	var pins []string
	for _, manager := range managers {
		if manager.pin != "" {
			pins = append(pins, manager.pin)
		}
	}
	harness.Main(m, pins...)
}

// publish adds a package whose program prints its version. more are further members of its manifest.
func publish(t *testing.T, registry *mocknet.Registry, name, version string, age time.Duration, more string) {
	t.Helper()
	registry.PublishAged(t, age, harness.Files{
		"package.json": fmt.Sprintf(`{"name": %q, "version": %q, %s "bin": "run"}`, name, version, more),
		"run":          "#!/bin/sh\necho " + version + "\n",
	})
}

// newUser's registry has "fresh" as an old 1.0.0 and a young 1.1.0. The audit is
// off, which shows that the release age does not depend on it.
func newUser(t *testing.T) (*harness.User, *mocknet.Registry) {
	t.Helper()
	user, registry := mocknet.NewUser(t, harness.Process), mocknet.NewRegistry(t)
	user.In(user.FendHome).Write(t, harness.Files{"config.toml": "[audit]\nlevel = \"off\"\n"})
	registry.Adopt(t, user)
	registry.AllowCaching()
	publish(t, registry, "fresh", "1.0.0", old, "")
	publish(t, registry, "fresh", "1.1.0", young, "")
	return user, registry
}

func expectInstalled(t *testing.T, project harness.Folder, name, version string) {
	t.Helper()
	project.Host(t, "sh node_modules/"+name+"/run").Prints(t, version+"\n")
}

func TestEveryPackageManagerKeepsToTheReleaseAge(t *testing.T) {
	for name, m := range managers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user, registry := newUser(t)
			// The binary is still young, but its parent has come of age.
			publish(t, registry, "tool", "2.0.0", 24*time.Hour+10*time.Minute, `"optionalDependencies": {"binary": "2.0.0"},`)
			publish(t, registry, "binary", "2.0.0", 24*time.Hour-20*time.Minute, `"os": ["linux"],`)
			publish(t, registry, "settled", "1.0.0", old, "")
			publish(t, registry, "carrier", "1.0.0", old, `"dependencies": {"fresh": "1.1.0"},`)
			// Yarn's own age limit is off, so that only fend's is at work.
			project := user.Project(t, "shop", harness.Files{".yarnrc.yml": "npmMinimalAgeGate: 0\nnodeLinker: node-modules\n", ".npmrc": "node-linker=hoisted\n"})
			install := func(dependencies string, flags ...string) harness.Result {
				pin := ""
				if m.pin != "" {
					pin = fmt.Sprintf(`"packageManager": %q,`, m.pin)
				}
				project.Write(t, harness.Files{"package.json": fmt.Sprintf(`{"name": "shop", %s "dependencies": {%s}}`, pin, dependencies)})
				return project.Run(t, append(flags, m.program, "install")...)
			}

			install(`"fresh": "^1.0.0", "tool": "^2.0.0", "settled": "^1.0.0"`).Expect(t, 0, "chose fresh@1.0.0, since 1.1.0 is only 3 hours old (see --min-age)\n")
			expectInstalled(t, project, "fresh", "1.0.0")
			expectInstalled(t, project, "binary", "2.0.0")
			for _, name := range []string{"/settled", "/tool"} {
				forms := map[bool]bool{}
				for _, r := range registry.Requests() {
					if r.URI == name {
						forms[mocknet.Abbreviated(r.Header)] = true
					}
				}
				harness.Equal(t, "forms of metadata fetched for "+name, len(forms), 1)
			}

			// Only the package manager's own error shows that this pin is the cause.
			install(`"carrier": "1.0.0"`, "-q").Expect(t, 1, "fend: fresh@1.1.0 was withheld: it is 3 hours old", "--min-age off")

			// The remedy works at once, whatever the package manager has cached.
			install(`"fresh": "1.1.0"`, "--min-age", "off").Expect(t, 0)
			expectInstalled(t, project, "fresh", "1.1.0")

			// A teammate has the lockfile but no cache. With the new dependency, pnpm and bun resolve it again.
			project.Must(t, "sh", "-c", "rm -rf node_modules ~/.npm ~/.cache ~/.yarn ~/.bun ~/.local/share/pnpm")
			harness.Lacks(t, install(`"fresh": "1.1.0", "carrier": "1.0.0"`).Expect(t, 0).Stderr, "hours old")
			expectInstalled(t, project, "fresh", "1.1.0")
		})
	}
}

func TestTheReleaseAgeHoldsForAnyCommand(t *testing.T) {
	t.Parallel()
	user, registry := newUser(t)
	publish(t, registry, "brand-new", "1.0.0", young, "")
	private := mocknet.NewRegistry(t)
	publish(t, private, "@acme/ui", "1.0.0", time.Minute, "")
	user.In(user.Home).Write(t, harness.Files{".npmrc": "registry=" + registry.URL() + "\n@acme:registry=" + private.URL() + "\n"})
	project := user.Project(t, "shop", harness.Files{"package.json": "{}"})
	npx := func(line string) harness.Result { return project.Run(t, strings.Fields(line)...) }

	harness.Equal(t, "version", npx("npx -y fresh").Expect(t, 0, "chose fresh@1.0.0").Stdout, "1.0.0\n")
	npx("npx -y fresh@1.1.0").Expect(t, 1, "fresh@1.1.0 was withheld: it is 3 hours old", "--min-age")
	npx("npx -y brand-new").Expect(t, 1, "fend: brand-new@1.0.0 was withheld")
	harness.Equal(t, "private version", npx("npx -y @acme/ui").Expect(t, 0).Stdout, "1.0.0\n")

	// Writing a lockfile does not help a running command, nor does knowing the tarball's address.
	lockfile := `{"lockfileVersion": 3, "packages": {"node_modules/fresh": {"version": "1.1.0"}}}`
	script := fmt.Sprintf(`echo '%s' >package-lock.json; curl -so /dev/null %s; curl -so /dev/null -w '%%{http_code}' %[2]s/-/fresh-1.1.0.tgz`, lockfile, registry.URL()+"fresh")
	harness.Equal(t, "status", project.Run(t, "sh", "-c", script).Expect(t, 0, "fresh@1.1.0 was withheld").Stdout, "403")
	harness.Equal(t, "status with --min-age 2h", project.Run(t, "--min-age", "2h", "sh", "-c", script).Expect(t, 0).Stdout, "200")

	npx("--min-age soon true").Expect(t, 125, `--min-age: "soon" is not an age`, "hint: ")
}

func TestTheReleaseAgeHoldsForATarballThatIsNamedDirectly(t *testing.T) {
	t.Parallel()
	user, registry := newUser(t)
	url := func(version string) string { return registry.URL() + "fresh/-/fresh-" + version + ".tgz" }
	registry.Publish(t, harness.Files{
		"package.json": `{"name": "wrapped", "version": "1.0.0", "_hasShrinkwrap": true, "dependencies": {"fresh": "1"}}`,
		"npm-shrinkwrap.json": fmt.Sprintf(`{"lockfileVersion": 3, "packages": {"": {"dependencies": {"fresh": "1"}},
			"node_modules/fresh": {"version": "1.1.0", "resolved": %q}}}`, url("1.1.0")),
	})
	project := user.Project(t, "shop", harness.Files{"package.json": "{}"})
	project.Run(t, "npm", "add", "wrapped").Expect(t, 1, "fresh@1.1.0 was withheld: it is 3 hours old", "--min-age")
	project.Run(t, "npm", "add", url("1.1.0")).Expect(t, 1, "fresh@1.1.0 was withheld")
	harness.Lacks(t, project.Run(t, "curl", "-fso", "/dev/null", url("1.0.0")).Expect(t, 0).Stderr, "fresh")

	// Once the project's lockfile names it, it is exempt.
	project.Must(t, "--min-age", "off", "npm", "add", url("1.1.0"))
	project.Must(t, "npm", "ci", "--cache", "/tmp/empty")
	expectInstalled(t, project, "fresh", "1.1.0")
}
