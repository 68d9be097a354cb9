//go:build linux

package runtimes_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/vmm/cache"
)

// hold starts a command that stays until finish, and then runs script.
func hold(t *testing.T, p harness.Folder, script string) (finish func() harness.Result) {
	t.Helper()
	job := p.Start(t, "sh", "-c", "echo held >&2; until ls | grep -qx released; do sleep 0.1; done; "+script).Await(t, "held")
	return func() harness.Result {
		p.Write(t, harness.Files{"released": ""})
		return job.Wait(t)
	}
}

func eachDriver(t *testing.T, test func(*testing.T, harness.Driver)) {
	harness.EachDriver(t, test)
	t.Run("maclike", func(t *testing.T) {
		harness.Slow(t)
		test(t, harness.MacLike)
	})
}

func TestCommandsSideBySideHaveTheirOwnVersions(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, driver harness.Driver) {
		user := newUserWith(t, driver, nodeMirror(t, "92.0.0", "93.0.0"))
		addManagers(t, user)
		p := user.Project(t, "app", harness.Files{
			".fend.toml": "", ".nvmrc": "92", "pnpm-lock.yaml": "lockfileVersion: '6.0'\n",
			"next/.nvmrc": "93", "next/package.json": `{"packageManager": "pnpm@9.1.0"}`,
		})
		finish := hold(t, p, "node; pnpm; ls /usr/local/bin | grep yarn || echo no yarn")
		booted := p.Sandbox(t).PID
		p.Run(t, "yarn").Prints(t, "yarn 1.22.0\n")
		next := p.In(p.Join("next"))
		next.Run(t, "sh", "-c", "node; pnpm").Prints(t, "v93.0.0\npnpm 9.1.0\n")
		// A nested install and a narrowed command have their parent's.
		next.Run(t, "sh", "-c", "pnpm install; fend --network off node").Prints(t, "pnpm 9.1.0\nv93.0.0\n")
		p.Run(t, "sh", "-c", "node; pnpm").Prints(t, "v92.0.0\npnpm 8.1.0\n")
		finish().Prints(t, "v92.0.0\npnpm 8.1.0\nno yarn\n")
		if p.Sandbox(t).PID != booted {
			t.Error("the sandbox was restarted")
		}
	})
}

func TestADownloadKeepsNoOtherCommandWaiting(t *testing.T) {
	t.Parallel()
	releases, asked, goOn := nodeMirror(t, "92.0.0", "93.0.0"), make(chan struct{}, 8), make(chan struct{})
	user := newUserWith(t, harness.Process, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v93") {
			asked <- struct{}{}
			<-goOn
		}
		releases(w, r)
	})
	answer := sync.OnceFunc(func() { close(goOn) })
	defer answer()
	p := user.Project(t, "app", harness.Files{".fend.toml": "", ".nvmrc": "92", "next/.nvmrc": "93"})
	p.Must(t, "true")
	job := p.In(p.Join("next")).Start(t, "node")
	<-asked
	p.Run(t, "node").Prints(t, "v92.0.0\n")
	answer()
	job.Wait(t).Prints(t, "v93.0.0\n")
}

// cachedNodes makes every Node look long unused, reclaims, and returns the versions that are left, the newest first.
func cachedNodes(t *testing.T, user *harness.User) []string {
	t.Helper()
	layers, err := cache.Open(user.Dir + "/cache")
	harness.Check(t, err)
	list := func() (ids, versions []string) {
		for _, layer := range layers.List() {
			if version, ok := strings.CutPrefix(layer.Title, "Node "); ok {
				ids, versions = append(ids, layer.ID), append(versions, version)
			}
		}
		return ids, versions
	}
	ids, _ := list()
	for _, id := range ids {
		harness.Check(t, os.Chtimes(user.Dir+"/cache/layers/"+id+"/manifest.json", time.Time{}, time.Unix(1, 0)))
	}
	harness.Check(t, layers.Reclaim(state.MaxUnused))
	_, versions := list()
	return versions
}

func TestOnlyIdleLayersAreUnmountedAndPruned(t *testing.T) {
	t.Parallel()
	const mounted = 16
	var versions []string
	for minor := range mounted + 2 {
		versions = append(versions, fmt.Sprintf("91.%d.0", minor))
	}
	harness.EachDriver(t, func(t *testing.T, driver harness.Driver) {
		user := newUserWith(t, driver, nodeMirror(t, versions...))
		p := user.Project(t, "app", harness.Files{".nvmrc": versions[0]})
		finish := hold(t, p, "node")
		run := func(version string) {
			p.Write(t, harness.Files{".nvmrc": version})
			p.Run(t, "node").Prints(t, "v"+version+"\n")
		}
		for _, version := range versions[1:] {
			run(version)
		}
		if left := cachedNodes(t, user); len(left) != mounted || left[mounted-1] != versions[0] || left[mounted-2] != versions[3] {
			t.Errorf("the cache has %v", left)
		}
		shared, _ := filepath.Glob(user.Dir + "/cache/staging/*/*")
		if driver.VM() && len(shared) != mounted {
			t.Errorf("the VM is given %v", shared)
		}
		run(versions[1])
		finish().Prints(t, "v"+versions[0]+"\n")
		p.Must(t, "stop")
		if left, _ := os.ReadDir(user.Dir + "/cache/staging"); len(left) > 0 {
			t.Errorf("the sandbox has left %v", left)
		}
	})
}

func TestADamagedLayerStopsOnlyItsCommand(t *testing.T) {
	t.Parallel()
	harness.Slow(t)
	user := newUserWith(t, harness.QEMU, nodeMirror(t, "92.0.0", "93.0.0"))
	p := user.Project(t, "app", harness.Files{".fend.toml": "", ".nvmrc": "92", "next/.nvmrc": "93"})
	next := p.In(p.Join("next"))
	next.Must(t, "setup")
	layers, err := cache.Open(filepath.Join(user.Dir, "cache"))
	harness.Check(t, err)
	dir := filepath.Join(user.Dir, "cache", "layers", layers.List()[0].ID)
	damaged := p.In(dir)
	damaged.Write(t, harness.Files{"disk.erofs": strings.Repeat("x", len(damaged.Read(t, "disk.erofs")))})

	finish := hold(t, p, "node")
	next.Run(t, "node").Expect(t, 125, "cannot mount Node 93.0.0", "fend setup")
	next.Run(t, "setup").Expect(t, 0, "Node 93.0.0 is damaged")
	next.Run(t, "node").Prints(t, "v93.0.0\n")
	finish().Prints(t, "v92.0.0\n")
}

func TestNewDebianPackagesWaitForRunningCommands(t *testing.T) {
	t.Parallel()
	p := newUser(t).Project(t, "app", harness.Files{".nvmrc": "91"})
	finish := hold(t, p, "node")
	p.Write(t, harness.Files{".fend.toml": "[runtime]\npackages = [\"jq\"]\n"})
	p.Run(t, "node").Expect(t, 0, "runtime.packages has changed", "once its running commands have ended")
	finish().Prints(t, "v91.0.0\n")
}
