//go:build linux

package online_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestEachManagerInstallsAndRunsEsbuild(t *testing.T) {
	for name, m := range map[string]struct {
		program, field, leaves string
		files                  harness.Files
	}{
		"npm":  {program: "npm", leaves: "node_modules package-lock.json"},
		"pnpm": {program: "pnpm", leaves: "node_modules pnpm-lock.yaml"},
		"native pnpm": {
			"pnpm", `"packageManager": "pnpm@12.30.1",`, "node_modules pnpm-lock.yaml pnpm-workspace.yaml",
			harness.Files{"pnpm-workspace.yaml": "allowBuilds:\n  esbuild: true\n"},
		},
		"yarn":  {program: "yarn", leaves: "node_modules yarn.lock"},
		"berry": {program: "yarn", field: `"packageManager": "yarn@4.18.1",`, leaves: ".pnp.cjs .yarn yarn.lock"},
		"bun":   {program: "bun", leaves: "bun.lock node_modules"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user := newUser(t, harness.Process)
			p := user.Project(t, "shop", m.files)
			p.Write(t, harness.Files{
				"package.json": `{` + m.field + `"scripts": {"build": "esbuild --minify app.ts"}, "dependencies": {"esbuild": "0.25.0"}}`,
				"app.ts":       "const answer: number = 40 + 2; console.log(answer)",
			})
			p.Must(t, m.program, "install")
			if built := p.Must(t, m.program, "run", "build"); !strings.Contains(built, "const answer=42;") {
				t.Errorf("esbuild printed:\n%s", built)
			}
			if blocked := p.Must(t, "log", "--blocked", "--json"); blocked != "" {
				t.Errorf("it called elsewhere than the registry:\n%s", blocked)
			}
			if left := leftIn(t, p); left != m.leaves {
				t.Errorf("the project now has %s, want %s", left, m.leaves)
			}
			usesTheUsersRegistries(t, p, m.program, m.field)
		})
	}
}

// leftIn lists what the project has beside its sources.
func leftIn(t *testing.T, p harness.Folder) string {
	entries, err := os.ReadDir(p.Path)
	harness.Check(t, err)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); name != "package.json" && name != "app.ts" {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

// usesTheUsersRegistries gives the user empty registries, and sees what each is asked for.
func usesTheUsersRegistries(t *testing.T, p harness.Folder, program, field string) {
	var mu sync.Mutex
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		asked = append(asked, r.URL.Path)
		http.NotFound(w, r)
	}))
	defer server.Close()
	url := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	p.In(p.Home).Write(t, harness.Files{".npmrc": fmt.Sprintf("audit=false\nregistry=%s/main/\n@corp:registry=%[1]s/corp/\n", url)})
	expect := func(dependency, want string) {
		p.Write(t, harness.Files{"package.json": fmt.Sprintf(`{%s"dependencies": {%q: "1.0.0"}}`, field, dependency)})
		result := p.Run(t, program, "install")
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(asked, want) {
			t.Errorf("the registries were asked for %q, and not for %s: %v", asked, want, result)
		}
	}
	expect("absent", "/main/absent")
	expect("@corp/absent", "/corp/@corp/absent")
	// Were it passed over, a private name would be fetched from a public registry.
	p.Write(t, harness.Files{".npmrc": "registry=" + url + "/own/\n", ".yarnrc.yml": "npmRegistryServer: " + url + "/own\n"})
	expect("private", "/own/private")
}
