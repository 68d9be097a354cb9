package importrules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	root   = "../.."
	module = "github.com/fend-dev/fend"

	gvisor = "gvisor.dev/gvisor/..."
	bbolt  = "go.etcd.io/bbolt/..."
)

// A rule limits what some packages link. Patterns are those of the go command:
// "./" begins one of ours, and "/..." takes in the packages below.
type rule struct {
	packages []string
	banned   []string
	except   []string
	direct   bool // look at imports alone, not at all that is linked
	reason   string
}

var rules = []rule{
	{
		packages: []string{"./cli/...", "./cmd/fend"},
		banned:   []string{"./..."},
		except:   []string{"./api/...", "./cli/...", "./ecosystem/programs", "./internal/..."},
		reason:   "the shim is a thin client: state and decisions belong to the helper",
	},
	{
		packages: []string{"./cli/...", "./cmd/fend"},
		banned:   []string{gvisor, bbolt},
		reason:   "the shim's start-up time is paid on every command",
	},
	{
		packages: []string{"./app/...", "./cmd/fend-menubar", "./ui/..."},
		banned:   []string{"./..."},
		except:   []string{"./api/...", "./app/...", "./ui/...", "./internal/..."},
		reason:   "the menu bar and the viewer are thin clients too",
	},
	{
		packages: []string{"./cli/...", "./helper/...", "./ui/...", "./cmd/fend", "./cmd/fend-helper"},
		banned:   []string{"fyne.io/systray/..."},
		reason:   "systray takes the main thread, and on macOS links Cocoa",
	},
	{
		packages: []string{"./api/..."},
		banned:   []string{"./..."},
		except:   []string{"./api/...", "./internal/..."},
		reason:   "every program links the API, and so all that the API links",
	},
	{
		packages: []string{"./guest-agent/...", "./cmd/fend-agent"},
		banned:   []string{"./..."},
		except:   []string{"./api/...", "./guest-agent/...", "./ecosystem/install", "./ecosystem/programs", "./files/protect", "./files/ranges", "./files/replica", "./internal/wire", "./internal/weakened", "./internal/dotenv", "./internal/envvars", "./internal/facts", "./internal/hint"},
		direct:   true, // the rule above holds what the API brings along
		reason:   "the guest is not trusted, and knows the host through the API alone",
	},
	{
		packages: []string{"./guest-agent/...", "./cmd/fend-agent"},
		banned:   []string{gvisor, bbolt, "github.com/keybase/go-keychain/...", "github.com/godbus/dbus/..."},
		reason:   "the network stack, the log and the secrets stay on the host",
	},
	{
		packages: []string{"./audit/...", "./config/...", "./ecosystem/...", "./files/...", "./internal/...", "./netpolicy/...", "./network/...", "./project/...", "./secrets/...", "./vmm/..."},
		banned:   []string{"./helper/...", "./cli/...", "./app/...", "./ui/...", "./guest-agent/..."},
		reason:   "the helper is built from these parts, and none of them knows of it or of its clients",
	},
	{
		packages: []string{"./internal/facts"},
		banned:   []string{"./...", "google.golang.org/..."},
		except:   []string{"./internal/hint", "./internal/safetext", "./internal/units"},
		reason:   "every part builds facts, so they bring no API or gRPC with them",
	},
	{
		packages: []string{"./project/..."},
		banned:   []string{"./..."},
		except:   []string{"./api/...", "./ecosystem/programs", "./internal/...", "./project/..."},
		reason:   "every other part reads the project through this one",
	},
	{
		packages: []string{"./ecosystem/programs"},
		banned:   []string{"./..."},
		reason:   "the shim and the guest agent read this table, so it must stay light",
	},
	{
		packages: []string{"./files/protect"},
		banned:   []string{"./..."},
		except:   []string{"./api/...", "./ecosystem/programs", "./internal/..."},
		reason:   "the guest agent links the file rules, and so all that they link",
	},
	{
		packages: []string{"./vmm/..."},
		banned:   []string{"./ecosystem/..."},
		except:   []string{"./ecosystem/programs", "./ecosystem/settings"},
		reason:   "the image links to the package managers' settings files, and knows nothing else of them",
	},
	{
		packages: []string{"./cmd/fend", "./cmd/fend-agent"},
		banned:   []string{"mvdan.cc/sh/..."},
		reason:   "only the helper reads shell scripts",
	},
	{
		packages: []string{"./ecosystem/..."},
		banned:   []string{"./audit/...", "./network/...", "./secrets/..."},
		reason:   "what fend knows of package managers does not depend on what it does with that",
	},
	{
		packages: []string{
			"./helper/activity", "./helper/audits", "./helper/caller", "./helper/changes", "./helper/doctor", "./helper/overview", "./helper/pages",
			"./helper/policy", "./helper/sandbox", "./helper/state", "./helper/tools", "./helper/variables", "./helper/viewer",
		},
		banned: []string{"./helper/rpc", "./helper/command"},
		reason: "the handlers call the logic, and a command uses the other parts, never the other way round",
	},
	{
		packages: []string{"./vmm/..."},
		banned:   []string{"./config/...", "./secrets/...", "./netpolicy/...", "./network/..."},
		reason:   "a driver hands over frames and a stream, and knows nothing of who uses them",
	},
	{
		packages: []string{"./netpolicy/...", "./network/gateway/...", "./network/inject", "./network/registry", "./network/calllog"},
		banned:   []string{"./config/...", "./vmm/..."},
		reason:   "the network behaves the same under every driver, and is tested without one",
	},
	{
		packages: []string{"./netpolicy"},
		banned: []string{
			"os/...", "net/...", "syscall", "io/fs", "io/ioutil", "path/filepath", "log/...", "crypto/tls",
			"golang.org/x/sys/...", "./network/...", gvisor, bbolt,
		},
		except: []string{"net/netip", "net/url"},
		direct: true,
		reason: "a verdict is a pure function of the policy and the call",
	},
	{
		packages: []string{"./..."},
		banned:   []string{"github.com/Code-Hex/vz/..."},
		direct:   true,
		reason:   "only fend-vm, a module of its own, holds the virtualization entitlement",
	},
	{
		packages: []string{"./cmd/..."},
		banned:   []string{"./vmm/maclike"},
		reason:   "the stand-in for a Mac is for tests, which build it in with a tag",
	},
}

// matches reports whether any of patterns takes in the import path.
func matches(path string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if rest, ours := strings.CutPrefix(pattern, "./"); ours {
			pattern = module + "/" + rest
		}
		base, below := strings.CutSuffix(pattern, "/...")
		return path == base || (below && strings.HasPrefix(path, base+"/"))
	})
}

// graph holds the imports of each package.
type graph map[string][]string

func output(t *testing.T, dir string, env []string, name string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

// load returns the graph of the module in dir. A package that cannot be found
// is in it too, so that a banned import is reported as such.
func load(t *testing.T, dir, goos string) graph {
	t.Helper()
	env := []string{"GOOS=" + goos, "GOARCH=arm64", "CGO_ENABLED=1"}
	out := output(t, dir, env, "go", "list", "-e", "-deps", "-json=ImportPath,Imports", "./...")
	g := graph{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p struct {
			ImportPath string
			Imports    []string
		}
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		g[p.ImportPath] = p.Imports
	}
	return g
}

// chain returns a shortest chain of imports by which from breaks r, or nil.
func (r rule) chain(g graph, from string) []string {
	seen := map[string]bool{}
	for chains := [][]string{{from}}; len(chains) > 0; chains = chains[1:] {
		chain := chains[0]
		for _, next := range g[chain[len(chain)-1]] {
			longer := append(slices.Clip(chain), next)
			if matches(next, r.banned...) && !matches(next, r.except...) {
				return longer
			}
			if !r.direct && !seen[next] {
				seen[next] = true
				chains = append(chains, longer)
			}
		}
	}
	return nil
}

// violations also reports a pattern that matches no package: after a rename it
// would guard nothing.
func (r rule) violations(g graph) (found []string) {
	for _, pattern := range r.packages {
		matched := false
		for path := range g {
			if !matches(path, pattern) {
				continue
			}
			matched = true
			if chain := r.chain(g, path); chain != nil {
				found = append(found, fmt.Sprintf("%s: %s", strings.ReplaceAll(strings.Join(chain, " imports "), module+"/", ""), r.reason))
			}
		}
		if !matched {
			found = append(found, fmt.Sprintf("no package matches %s", pattern))
		}
	}
	slices.Sort(found)
	return found
}

// watchTree opens every folder of the repository. Go caches a test's result
// until something it opened changes, and does not see what `go list` reads.
func watchTree(t *testing.T) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && slices.Contains([]string{".git", "node_modules"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImportsPointOneWay(t *testing.T) {
	watchTree(t)
	for _, goos := range []string{"linux", "darwin"} {
		g := load(t, root, goos)
		for _, r := range rules {
			// The agent runs in the guest, which is Linux on every host.
			if goos == "darwin" && slices.Contains(r.packages, "./cmd/fend-agent") {
				continue
			}
			for _, violation := range r.violations(g) {
				t.Errorf("%s: %s", goos, violation)
			}
		}
	}
}

func TestViolationsAreCaught(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"go.mod":                      {Data: []byte("module " + module + "\n\ngo 1.26\n")},
		"cli/cli.go":                  {Data: []byte(`package cli; import _ "` + module + `/internal/text"`)},
		"internal/text/text.go":       {Data: []byte(`package text`)},
		"internal/text/mac_darwin.go": {Data: []byte(`package text; import _ "` + module + `/helper"`)},
		"helper/helper.go":            {Data: []byte(`package helper`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	linux, darwin := load(t, dir, "linux"), load(t, dir, "darwin")
	thin := rule{packages: []string{"./cli/..."}, banned: []string{"./..."}, except: []string{"./internal/..."}, reason: "it is thin"}
	direct, renamed := thin, thin
	direct.direct, renamed.packages = true, []string{"./shim"}

	for name, c := range map[string]struct {
		got  []string
		want string
	}{
		"no violation":         {thin.violations(linux), ""},
		"indirect, on one OS":  {thin.violations(darwin), "cli imports internal/text imports helper: it is thin"},
		"direct imports alone": {direct.violations(darwin), ""},
		"rule with no package": {renamed.violations(linux), "no package matches ./shim"},
	} {
		if got := strings.Join(c.got, "\n"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestDevelopmentToolsStayOutOfGoMod(t *testing.T) {
	watchTree(t)
	var mod struct{ Require, Tool []struct{ Path string } }
	if err := json.Unmarshal(output(t, root, nil, "go", "mod", "edit", "-json"), &mod); err != nil || len(mod.Require) == 0 {
		t.Fatalf("go.mod has %d requirements: %v", len(mod.Require), err)
	}
	const remedy = "pin it in a module under tools/, so that building fend does not download it"
	for _, tool := range mod.Tool {
		t.Errorf("go.mod names the tool %s: %s", tool.Path, remedy)
	}
	for _, required := range mod.Require {
		if matches(required.Path, "github.com/golangci/...", "honnef.co/go/tools", "github.com/bufbuild/...", "google.golang.org/grpc/cmd/...") {
			t.Errorf("go.mod requires %s: %s", required.Path, remedy)
		}
	}
}
