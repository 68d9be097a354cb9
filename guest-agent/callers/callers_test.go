//go:build linux

package callers

import (
	"bytes"
	"strings"
	"testing"
)

func TestAFileBelongsToTheInnermostPackage(t *testing.T) {
	for file, want := range map[string]string{
		"/workspace/node_modules/a/lib/x.js":                                "a",
		"/workspace/node_modules/a/node_modules/@s/b/x.js":                  "@s/b",
		"/workspace/node_modules/.pnpm/a@1.0.0/node_modules/a/x.js":         "a",
		"/home/fend/.npm/_npx/1f/node_modules/a/cli.js":                     "a",
		"/home/fend/.yarn/berry/cache/a-npm-1.0.0-1f.zip/node_modules/a/ix": "a",
		"/tmp/bunx-1000-a@latest/node_modules/a/cli.js":                     "a",
		"/workspace/node_modules/.cache/x.js":                               "",
		"/workspace/src/x.js":                                               "",
		"/usr/local/lib/node_modules/npm/node_modules/pacote/x.js":          "",
	} {
		if got := packageAt(file); got != want {
			t.Errorf("packageAt(%q) = %q, want %q", file, got, want)
		}
	}
}

func TestOnlyAnInterpretersMainFileCounts(t *testing.T) {
	for line, want := range map[string]string{
		"node --no-warnings main.js other.js": "main.js", "node -r hook.js main.js": "main.js", "dash run.sh": "run.sh",
		"node -e code main.js": "", "dash -c code": "", "node": "", "curl -T main.js": "",
	} {
		if argv := strings.Fields(line); scriptOf(argv[0], argv) != want {
			t.Errorf("%s: got %q, want %q", line, scriptOf(argv[0], argv), want)
		}
	}
}

func TestThePreloadJoinsTheUsersOwnOptions(t *testing.T) {
	for env, want := range map[string]string{
		"A=1":                       "A=1,NODE_OPTIONS=--require=" + preloadFile,
		"NODE_OPTIONS=-r x,A=1":     "NODE_OPTIONS=--require=" + preloadFile + " -r x,A=1",
		"NODE_OPTIONS=--permission": "NODE_OPTIONS=--permission",
		"NODE_OPTIONS=":             "NODE_OPTIONS=",
	} {
		comma := []byte(",")
		if got := string(bytes.Join(WithPreload(bytes.Split([]byte(env), comma), nil), comma)); got != want {
			t.Errorf("%s became %s", env, got)
		}
	}
}
