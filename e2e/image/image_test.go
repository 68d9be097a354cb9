//go:build linux

// Package image_test shows that the image is kept up to date and whole. Each test has a cache of its own.
package image_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian/debiantest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	imageName = "image-" + runtime.GOARCH
	nodeName  = "node-"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(data)
}

// layersOf returns the folders of the layers whose names have a prefix, newest first.
func layersOf(t *testing.T, dir, prefix string) (folders []string) {
	t.Helper()
	c, err := cache.Open(dir)
	harness.Check(t, err)
	for _, layer := range c.All() {
		if strings.HasPrefix(layer.Name, prefix) {
			folders = append(folders, c.File(layer, ""))
		}
	}
	return folders
}

// A project has the default of host.image_refresh, and a cache of its own.
type project struct {
	harness.Folder
	cache string
}

func newProject(t *testing.T, driver harness.Driver, mirror string) project {
	t.Helper()
	user := harness.NewUser(t, driver)
	p := project{cache: filepath.Join(user.Dir, "cache")}
	user.Env = append(user.Env, "FEND_CACHE="+p.cache, "FEND_IMAGE_REFRESH=", "FEND_DEBIAN_MIRROR="+mirror)
	p.Folder = user.Project(t, "app", nil)
	return p
}

// makeOld leaves the image's manifest as 0.2.0 would have written it, 45 days ago.
func (p project) makeOld(t *testing.T) {
	t.Helper()
	path := layersOf(t, p.cache, imageName)[0] + "/manifest.json"
	var manifest map[string]any
	harness.Check(t, json.Unmarshal([]byte(read(t, path)), &manifest))
	manifest["built"] = time.Now().Add(-45 * 24 * time.Hour)
	delete(manifest, "notes")
	data, _ := json.Marshal(manifest)
	// It may be a hard link to the suite's.
	harness.Check(t, os.WriteFile(path+".new", data, 0o644))
	harness.Check(t, os.Rename(path+".new", path))
}

func (p project) awaitImages(t *testing.T, n int) {
	t.Helper()
	harness.Eventually(t, "the cache has that many images", func() bool { return len(layersOf(t, p.cache, imageName)) == n })
}

func TestOldImageServesWithNoNetwork(t *testing.T) {
	var asked atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		http.NotFound(w, r)
	}))
	defer mirror.Close()
	p := newProject(t, harness.Process, mirror.URL+"/debian")
	harness.Check(t, os.MkdirAll(p.cache+"/layers", 0o755))
	harness.Start(t, exec.Command("cp", "--archive", "--link", layersOf(t, harness.Cache, imageName)[0], p.cache+"/layers")).Wait(t).Expect(t, 0)
	for _, node := range layersOf(t, harness.Cache, nodeName) {
		harness.Check(t, os.Symlink(node, p.cache+"/layers/"+filepath.Base(node)))
	}
	p.makeOld(t)

	p.With("FEND_IMAGE_REFRESH=off").Must(t, "true")
	p.Must(t, "daemon", "stop")
	harness.Equal(t, "requests while it is off", asked.Load(), 0)

	p.Must(t, "true")
	harness.Eventually(t, "the refresh fails", func() bool { return strings.Contains(read(t, p.FendHome+"/helper.log"), "image not refreshed") })
	p.Must(t, "daemon", "stop")
	harness.Equal(t, "what the next command says", p.Run(t, "true").Expect(t, 0).Stderr, "")
	harness.Contains(t, p.Must(t, "doctor"), "image: 45 days old", "the last update failed", "404", "fend setup --update", "ok    layers")
	harness.Equal(t, "requests", asked.Load(), 1)

	p.Run(t, "setup", "--update").Expect(t, 125, "404", "debian_mirror")
	p.Must(t, "true")
}

func TestWithAMirror(t *testing.T) {
	harness.Slow(t)
	key := debiantest.NewKey(t)
	shared := harness.Bin
	harness.Bin = trustingBin(t, key)
	t.Cleanup(func() { harness.Bin = shared })
	start := func(t *testing.T, driver harness.Driver) (project, *mirror) {
		m := newMirror(t, key)
		p := newProject(t, driver, m.url)
		p.Run(t, "cat", "/etc/patch").Prints(t, "1\n")
		return p, m
	}
	t.Run("refresh", func(t *testing.T) {
		harness.EachDriver(t, func(t *testing.T, driver harness.Driver) {
			p, m := start(t, driver)
			testRefresh(t, p, m)
		})
	})
	t.Run("no boot", func(t *testing.T) {
		p, m := start(t, harness.QEMU)
		testImageThatDoesNotBoot(t, p, m)
	})
	t.Run("damage", func(t *testing.T) {
		harness.EachDriver(t, func(t *testing.T, driver harness.Driver) {
			p, _ := start(t, driver)
			testDamage(t, p, driver)
		})
	})
}

func testRefresh(t *testing.T, p project, m *mirror) {
	p.Must(t, "sh", "-c", "echo kept >~/note")
	p.Must(t, "daemon", "stop")
	p.makeOld(t)
	m.patch(t, "2", true)

	// Commands run while the rebuild hangs, and the helper is killed halfway.
	stalled := m.stall(true)
	p.Run(t, "cat", "/etc/patch").Prints(t, "1\n")
	<-stalled
	p.Run(t, "sh", "-c", "sync; cat /etc/patch").Prints(t, "1\n")
	helper := p.Status(t).Helper.PID
	harness.Check(t, syscall.Kill(helper, syscall.SIGKILL))
	m.stall(false)
	harness.Eventually(t, "a new helper answers", func() bool {
		status := p.Run(t, "status")
		return status.Status == 0 && p.Status(t).Helper.PID != helper
	})

	running := p.Start(t, "sh", "-c", "echo too >/tmp/note; echo started >&2; until test -e go; do sleep 0.1; done; cat /etc/patch").Await(t, "started")
	p.awaitImages(t, 2)
	p.Run(t, "cat", "/etc/patch").Prints(t, "1\n")
	before := p.Sandbox(t).PID
	p.Write(t, harness.Files{"go": ""})
	running.Wait(t).Prints(t, "1\n")

	// With no command, the sandbox moves to the new image, and the old one goes.
	p.awaitImages(t, 1)
	if after := p.Sandbox(t); after.State != "running" || after.PID == before {
		t.Errorf("the sandbox is %+v, and was %d", after, before)
	}
	p.Run(t, "sh", "-c", "cat /etc/patch ~/note /tmp/note").Prints(t, "2\nkept\ntoo\n")
	harness.Contains(t, p.Must(t, "doctor"), "ok    image: 0 days old")

	p.Run(t, "setup", "--update").Expect(t, 0, "the image is up to date")
	m.patch(t, "3", true)
	p.Run(t, "setup", "--update").Expect(t, 0, "updated the image")
	p.Run(t, "cat", "/etc/patch").Prints(t, "3\n")
	p.Must(t, "stop")
	p.Run(t, "test", "-e", "/tmp/note").Expect(t, 1)
}

func testImageThatDoesNotBoot(t *testing.T, p project, m *mirror) {
	p.Must(t, "sh", "-c", "echo kept >~/note")
	p.Must(t, "stop")
	m.patch(t, "2", false)
	p.Must(t, "setup", "--update")
	p.Run(t, "sh", "-c", "cat /etc/patch ~/note").Expect(t, 0, "the updated image does not boot").Prints(t, "1\nkept\n")
	harness.Contains(t, p.Must(t, "doctor"), "a newer one does not boot")
	p.Must(t, "stop")
	harness.Lacks(t, p.Run(t, "true").Expect(t, 0).Stderr, "does not boot")

	m.patch(t, "3", true)
	p.Must(t, "setup", "--update")
	p.Run(t, "sh", "-c", "cat /etc/patch ~/note").Prints(t, "3\nkept\n")
	p.awaitImages(t, 1)
}

func testDamage(t *testing.T, p project, driver harness.Driver) {
	image, node := layersOf(t, p.cache, imageName)[0], layersOf(t, p.cache, nodeName)[0]
	flip := func(path string) {
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		harness.Check(t, err)
		defer f.Close()
		content := []byte(read(t, path))
		at := max(bytes.Index(content, []byte("-----BEGIN CERT")), 0)
		_, err = f.WriteAt([]byte{content[at] ^ 1}, int64(at))
		harness.Check(t, err)
	}
	damages := []func(){func() { flip(image + "/disk.erofs") }, func() { flip(node + "/disk.erofs") }}
	if driver.VM() {
		derived, _ := filepath.Glob(image + "/derived/initramfs-????????????????.derived")
		damages = append(damages, func() { flip(derived[0]) })
	} else {
		damages = append(damages, func() { flip(image + "/root/etc/patch") }, func() { harness.Check(t, os.Remove(node+"/root/bin/node")) })
	}
	for _, damage := range damages {
		damage()
		harness.Contains(t, p.Run(t, "doctor").Expect(t, 1).Stdout, "FAIL  layers", "is damaged", "fend setup")
		p.Run(t, "setup").Expect(t, 0, "is damaged", "ready")
		harness.Contains(t, p.Must(t, "doctor"), "ok    layers")
	}
	p.Run(t, "sh", "-c", "node -e 0 && cat /etc/patch").Prints(t, "1\n")
}
