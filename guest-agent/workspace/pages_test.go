//go:build linux

package workspace

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEditsOfAStableFileAreSeen(t *testing.T) {
	r := newFixture(t, "echo 1 | tee mapped held > /dev/null").join()
	onHost, err := os.OpenFile(filepath.Join(r.host, "mapped"), os.O_RDWR, 0)
	check(t, err)
	defer onHost.Close()
	mapped, err := unix.Mmap(int(onHost.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	check(t, err)
	defer func() { check(t, unix.Munmap(mapped)) }()
	mapped[0] = '1' // only this first write changes its times
	eventually(t, "the files are stable", func() bool {
		st, err := stat(int(onHost.Fd()), "")
		return err == nil && isStable(&st)
	})

	for _, want := range []string{"1\n", "1\n", "2\n", "3\n"} {
		if mapped[0] = want[0]; r.read("mapped") != want {
			t.Fatalf("a new open does not find %q", want)
		}
	}

	held, err := os.Open(r.path("held"))
	check(t, err)
	defer held.Close()
	if open := r.project.nodes.allHandles(); !slices.ContainsFunc(open, func(h *handle) bool { return h.stable }) {
		t.Fatal("the file is read past the page cache")
	}
	for _, want := range []string{"2\n", "longer\n", "3\n"} {
		check(t, os.WriteFile(filepath.Join(r.host, "held"), []byte(want), 0))
		eventually(t, "the open file has "+want, func() bool {
			got, _ := io.ReadAll(io.NewSectionReader(held, 0, 100))
			return string(got) == want
		})
	}
}
