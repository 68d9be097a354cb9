//go:build linux

package lifecycle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
)

// withOwnCache gives the user a cache that has a link to the suite's image, and nothing else.
func withOwnCache(t *testing.T, p harness.Folder) (cache string) {
	t.Helper()
	cache = filepath.Join(p.Dir, "cache")
	harness.Check(t, os.MkdirAll(cache+"/layers", 0o755))
	manifests, _ := filepath.Glob(harness.Cache + "/layers/*/manifest.json")
	for _, manifest := range manifests {
		if layer := filepath.Dir(manifest); strings.Contains(readFile(t, manifest), `"image-`+runtime.GOARCH) {
			harness.Check(t, os.Symlink(layer, filepath.Join(cache, "layers", filepath.Base(layer))))
		}
	}
	p.Env = append(p.Env, "FEND_CACHE="+cache)
	return cache
}

// A nodeMirror serves a made-up Node 99, in the way that its mood says.
type nodeMirror struct {
	mood    atomic.Value
	resumed atomic.Bool
	archive []byte
}

var nodePlatform = "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

func withNodeMirror(t *testing.T, p harness.Folder) *nodeMirror {
	t.Helper()
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	files := tar.NewWriter(packed)
	noise := make([]byte, 64<<10)
	rand.Read(noise)
	for name, content := range map[string]string{
		"bin/node": "#!/bin/sh\necho v99.0.0\n", "include/node/node.h": string(noise), "lib/node_modules/npm/bin/npm-cli.js": "",
		"lib/node_modules/npm/lib/config/defaults.js": "registry: 'https://registry.example.test/'",
	} {
		harness.Check(t, files.WriteHeader(&tar.Header{Name: "node-v99.0.0-" + nodePlatform + "/" + name, Mode: 0o755, Size: int64(len(content))}))
		_, err := files.Write([]byte(content))
		harness.Check(t, err)
	}
	harness.Check(t, files.Close())
	harness.Check(t, packed.Close())
	mirror := &nodeMirror{archive: archive.Bytes()}
	server := httptest.NewServer(mirror)
	t.Cleanup(server.Close)
	p.Env = append(p.Env, "FEND_NODE_MIRROR="+server.URL)
	p.Write(t, harness.Files{".fend.toml": "[runtime]\nnode = \"99\"\n"})
	return mirror
}

func (m *nodeMirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch file, mood := path.Base(r.URL.Path), m.mood.Load(); {
	case mood == "gone":
		http.NotFound(w, r)
	case file == "index.json":
		fmt.Fprintf(w, `[{"version": "v99.0.0", "lts": false, "files": [%q]}]`, nodePlatform)
	case file == "SHASUMS256.txt":
		fmt.Fprintf(w, "%x  node-v99.0.0-%s.tar.gz\n", sha256.Sum256(m.archive), nodePlatform)
	case mood == "corrupt":
		_, _ = w.Write(bytes.Repeat([]byte{'x'}, len(m.archive)))
	case mood == "stalling" || mood == "dropping":
		w.Header().Set("Content-Length", strconv.Itoa(len(m.archive)))
		_, _ = w.Write(m.archive[:len(m.archive)/2])
		_ = http.NewResponseController(w).Flush()
		if mood == "stalling" {
			<-r.Context().Done()
		}
	default:
		m.resumed.Store(r.Header.Get("Range") != "")
		http.ServeContent(w, r, file, time.Time{}, bytes.NewReader(m.archive))
	}
}

func TestFirstDownloadSurvivesBadLuck(t *testing.T) {
	p := newProject(t)
	cache, mirror := withOwnCache(t, p), withNodeMirror(t, p)
	partials := func() []string {
		paths, _ := filepath.Glob(cache + "/downloads/*")
		return paths
	}
	mirror.mood.Store("corrupt")
	expectNotRun(t, p, "does not match its checksum", "node_mirror")

	mirror.mood.Store("stalling")
	interrupted := p.Start(t, "touch", "ran")
	harness.Eventually(t, "a part is there", func() bool { return len(partials()) == 1 && readFile(t, partials()[0]) != "" })
	interrupted.Signal(t, syscall.SIGINT)
	interrupted.Wait(t).Expect(t, 130)

	waiting := p.Start(t, "touch", "ran").Await(t, "Downloading")
	p.Must(t, "stop")
	waiting.Wait(t).Expect(t, 125, "the sandbox was stopped")

	mirror.mood.Store("dropping")
	expectNotRun(t, p, "the connection was lost", "try again")
	if len(partials()) != 1 {
		t.Errorf("the partial downloads are %v, want one", partials())
	}

	mirror.mood.Store("good")
	p.Run(t, "setup").Expect(t, 0, "ready, with Node 99.0.0")
	if !mirror.resumed.Load() || len(partials()) != 0 {
		t.Errorf("resumed is %v, and %v is left", mirror.resumed.Load(), partials())
	}
	mirror.mood.Store("gone")
	p.Run(t, "node").Prints(t, "v99.0.0\n")
}

func TestFirstUseWithoutAnImage(t *testing.T) {
	p := newProject(t)
	withNodeMirror(t, p)
	cache := filepath.Join(p.Dir, "cache")
	p.Env = append(p.Env, "FEND_CACHE="+cache)
	expectNotRun(t, p.With("FEND_DEBIAN_MIRROR=http://127.0.0.1:9/debian"), "connection refused", "fend needs the network this once")

	portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>Log in to the Wi-Fi</h1>") }))
	defer portal.Close()
	expectNotRun(t, p.With("FEND_DEBIAN_MIRROR="+portal.URL+"/debian"), "it is not signed", "debian_mirror")
	var left []string
	for _, folder := range []string{"layers", "staging", "downloads"} {
		entries, _ := filepath.Glob(filepath.Join(cache, folder, "*"))
		left = append(left, entries...)
	}
	if len(left) != 1 {
		t.Errorf("the cache has %v, want only Node", left)
	}
}

func TestFirstUseOnAFullVolume(t *testing.T) {
	p := newProject(t)
	p.Env = append(p.Env, "FEND_CACHE=", "FEND_DEBIAN_MIRROR=http://127.0.0.1:9/debian")
	withNodeMirror(t, p)
	mountVolume(t, p.Home, "1m")
	if os.WriteFile(p.Home+"/filler", make([]byte, 2<<20), 0o644) == nil {
		t.Fatal("the volume is not full")
	}
	expectNotRun(t, p, p.FendHome, " MB", "no space left", "free some space")
	harness.Check(t, os.Remove(p.Home+"/filler"))
	expectNotRun(t, p, p.FendHome, " MB", "no space left", "free some space")
	p.Must(t, "daemon", "stop")
}

func TestReclaiming(t *testing.T) {
	p := newProject(t)
	cache := withOwnCache(t, p)
	withNodeMirror(t, p)
	unplug := mountVolume(t, filepath.Join(p.Dir, "drive"), "1m")
	projects, states := map[string]harness.Folder{}, map[string]string{}
	for _, name := range []string{"recent", "gone", "unused", "strict", "returning", "drive/app"} {
		projects[name] = p.Project(t, name, harness.Files{".fend.toml": p.Read(t, ".fend.toml")})
		projects[name].Must(t, "touch", "/home/fend/note")
		states[name] = stateDir(projects[name])
	}
	projects["strict"].Must(t, "net", "deny", "ads.example.test")
	p.Must(t, "daemon", "stop")

	age := func(path string, days int) {
		harness.Check(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	for name, days := range map[string]int{"recent": 29, "unused": 31, "strict": 31, "returning": 31} {
		age(states[name]+"/state.json", days)
	}
	var node string
	layers, err := os.ReadDir(cache + "/layers")
	harness.Check(t, err)
	for _, layer := range layers {
		if layer.IsDir() {
			node = filepath.Join(cache, "layers", layer.Name())
		}
	}
	age(node+"/manifest.json", 31)
	harness.Check(t, os.RemoveAll(projects["gone"].Path))
	gone, missing := p.In(states["gone"]), fmt.Sprintf(`{"missing_since": %d,`, time.Now().AddDate(0, 0, -8).Unix())
	gone.Write(t, harness.Files{"state.json": strings.Replace(gone.Read(t, "state.json"), "{", missing, 1)})
	unplug()

	// The command that starts the helper finds all that it had.
	projects["returning"].With("FEND_NODE_MIRROR=http://127.0.0.1:9").Run(t, "ls", "/home/fend").Prints(t, "note\n")
	harness.Eventually(t, "the gone project's state is", func() bool { return !exists(states["gone"]) })
	p.Must(t, "daemon", "stop")
	for name, kept := range map[string]bool{"recent": true, "unused": true, "strict": true, "returning": true, "drive/app": true} {
		if exists(states[name]+"/data/home/note") != kept {
			t.Errorf("%s: want its home kept to be %v", name, kept)
		}
	}
	if !exists(node) {
		t.Error("the Node in use is gone")
	}

	age(node+"/manifest.json", 31)
	if rules := projects["strict"].Must(t, "net", "list"); !strings.Contains(rules, "ads.example.test") {
		t.Errorf("the deny rule is forgotten: %s", rules)
	}
	harness.Eventually(t, "the unused Node is gone", func() bool { return !exists(node) })
}

func TestNewerStateIsRefusedUntouched(t *testing.T) {
	p := newProject(t)
	p.Must(t, "touch", "/home/fend/note")
	p.Must(t, "daemon", "stop")
	state := p.In(stateDir(p))
	current := state.Read(t, "state.json")
	const newer = `{"format": 2, "project": {"path": "elsewhere"}}`
	state.Write(t, harness.Files{"state.json": newer})

	expectNotRun(t, p, "has format 2", "upgrade fend")
	p.Run(t, "clean").Expect(t, 125, "has format 2")
	p.Run(t, "net", "deny", "ads.example.test").Expect(t, 125, "has format 2")
	p.Must(t, "daemon", "stop")
	if state.Read(t, "state.json") != newer {
		t.Error("the record was changed")
	}
	state.Write(t, harness.Files{"state.json": current})
	p.Run(t, "ls", "/home/fend").Prints(t, "note\n")
}
