//go:build linux

package lifecycle

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// The files are as release 0.1.0 writes them. Never bring them up to date.
func TestWhatFormatOneStoredOpensWhole(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "shop", harness.Files{".fend.toml": `env = ["NODE_ENV"]`})
	sum := sha256.Sum256([]byte(p.Path))
	const token = `[{"name": "API_TOKEN", "hosts": ["api.example.com"]}]`
	p.In(p.FendHome).Write(t, harness.Files{"secrets.json": `{"version": 1, "secrets": ` + token + `}`})
	p.In(filepath.Join(p.FendHome, "state", fmt.Sprintf("%x", sum[:8]))).Write(t, harness.Files{
		"state.json":     fmt.Sprintf(`{"format": 1, "project": %q, "volume": "fe00:1:2", "driver": "process", "accelerated": true}`, p.Path),
		"settings.json":  `{"version": 1, "mode": "deny", "allow": ["api.example.com:443"], "deny": ["*.ads.example.com"]}`,
		"trust.json":     `{"version": 1, "approved": [{"file": ".fend.toml", "key": "env", "value": "NODE_ENV"}]}`,
		"grants.json":    `{"version": 1, "always": ` + token + `}`,
		"data/home/note": "kept",
	})

	harness.Equal(t, "the sandbox's mode", p.Sandbox(t).Network, "deny")
	harness.Contains(t, p.Must(t, "net", "list"), "api.example.com:443", "*.ads.example.com")
	harness.Contains(t, p.Must(t, "secret", "list", "--json"), "API_TOKEN", "api.example.com", p.Path)
	p.With("NODE_ENV=trusted").Run(t, "sh", "-c", "echo $NODE_ENV $(cat ~/note)").Prints(t, "trusted kept\n")
}

func TestAModeThatWasChosenOutlastsTheNewDefault(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t, harness.Process)
	chosen, other := user.Project(t, "chosen", nil), user.Project(t, "other", nil)
	sum := sha256.Sum256([]byte(chosen.Path))
	user.In(filepath.Join(user.FendHome, "state", fmt.Sprintf("%x", sum[:8]))).Write(t, harness.Files{
		"state.json":    fmt.Sprintf(`{"format": 1, "project": %q, "volume": "fe00:1:2"}`, chosen.Path),
		"settings.json": `{"version": 1, "mode": "log", "deny": ["ads.example.com"]}`,
	})
	harness.Contains(t, other.Must(t, "net", "list", "--json"), `"mode":"ask"`)

	// The first change writes the newer format.
	chosen.Must(t, "net", "allow", "--read-only", "files.example.com")
	harness.Contains(t, chosen.Must(t, "net", "list", "--json"), `"mode":"log"`, `"deny":["ads.example.com"]`, `"allow_read":["files.example.com"]`)
}
