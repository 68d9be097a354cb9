//go:build linux

package maclike_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/vmm/maclike"
)

const (
	installed = 30_000
	sources   = 15_000
)

// installer is an install to fend. Node would take many minutes under emulation.
const installer = `#!/bin/bash
set -eo pipefail
mkdir -p node_modules/large
curl -fsS "$2" | tar xzm --strip-components=1 -C node_modules/large
`

// reader makes fewer requests than cat would. It stays, so that its VM keeps what it has cached.
const reader = `
import os, signal
size = 0
for folder in os.listdir("src"):
    for name in os.listdir("src/" + folder):
        fd = os.open(f"src/{folder}/{name}", os.O_RDONLY)
        size += len(os.read(fd, 1))
        os.close(fd)
print(size, "bytes", flush=True)
signal.pause()`

// tree returns n files of one byte, a hundred to a folder.
func tree(dir string, n int) harness.Files {
	files := harness.Files{}
	for i := range n {
		files[fmt.Sprintf("%s/%d/%d.js", dir, i/100, i)] = "\n"
	}
	return files
}

func countFiles(dir string) (n int) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // what is missing is not counted
		if err == nil && !entry.IsDir() {
			n++
		}
		return nil
	})
	return n
}

// fileTable returns that of the user's made-up Mac, once a sandbox has started.
func fileTable(t *testing.T, user *harness.User) *maclike.FileTable {
	table, err := maclike.OpenTable(filepath.Join(user.FendHome, "run", maclike.TableName))
	harness.Check(t, err)
	return table
}

func TestThreeLargeProjectsFitAnEightGigabyteMac(t *testing.T) {
	harness.Slow(t)
	user, registry := mocknet.NewUser(t, harness.MacLike), mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	large := tree("lib", installed-1)
	large["package.json"] = `{"name": "large", "version": "1.0.0"}`
	registry.Publish(t, large)
	var projects []harness.Folder
	for _, name := range []string{"one", "two", "three"} {
		p := user.Project(t, name, tree("src", sources))
		p.Write(t, harness.Files{"npm": installer})
		projects = append(projects, p)
	}

	// They take turns, since three busy emulators starve each other.
	t.Run("each installs 30,000 files", func(t *testing.T) {
		for _, p := range projects {
			got := p.Run(t, "./npm", "install", registry.URL()+"large/-/large-1.0.0.tgz").Expect(t, 0)
			harness.Lacks(t, got.Stderr, "Too many")
			harness.Equal(t, "the files on the host", countFiles(p.Join("node_modules/large")), installed)
		}
	})
	t.Run("each reads 15,000 source files", func(t *testing.T) {
		for _, p := range projects {
			job := p.Start(t, "python3", "-ISc", reader)
			for !job.Ended() && job.Output().Stdout == "" { // on a busy machine it outlasts the harness's patience
				time.Sleep(time.Second)
			}
			job.Await(t, fmt.Sprintln(sources, "bytes"))
		}
	})
	t.Run("half of the system's descriptors stay free", func(t *testing.T) {
		table := fileTable(t, user)
		peak, refused := table.Peak.Load(), table.Refused.Load()
		// A low peak would mean that the stand-in has stopped holding descriptors.
		if t.Logf("at most %d were held, and %d requests found none", peak, refused); peak < 2000 || peak > 30_720/2 || refused > 0 {
			t.Fail()
		}
	})
	t.Run("NODE_MODULES reaches nothing private", func(t *testing.T) {
		p := user.Project(t, "private", harness.Files{"node_modules/x": "the host's\n"})
		p.Run(t, "cat", "NODE_MODULES/x").Prints(t, "the host's\n")
		p.Write(t, harness.Files{".fend.toml": "[files]\nprivate = [\"node_modules\"]\n"})
		got := p.Run(t, "sh", "-c", "cat NODE_MODULES/x; mkdir -p node_modules; echo its own >NODE_MODULES/x; cat node_modules/x")
		harness.Equal(t, "what the sandbox reads", got.Stdout, "its own\n")
		harness.Equal(t, "the host's file", p.Read(t, "node_modules/x"), "the host's\n")
	})
}
