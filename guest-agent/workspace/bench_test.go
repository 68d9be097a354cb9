//go:build linux

package workspace

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// BenchmarkRequests times single calls beside the same on the host's folder.
// statfs does next to nothing, and so shows what any round trip costs.
func BenchmarkRequests(b *testing.B) {
	r := newFixture(b, "mkdir -p node_modules/p/lib; touch node_modules/p/lib/a").join()
	calls := []struct {
		name string
		call func(file string) error
	}{
		{"statfs", func(file string) error { return unix.Statfs(file, new(unix.Statfs_t)) }},
		{"stat", func(file string) error { return unix.Stat(file, new(unix.Stat_t)) }},
		{"open", func(file string) error { return openAndClose(file, unix.O_RDONLY) }},
		{"create+unlink", func(file string) error {
			if err := openAndClose(file+".new", unix.O_WRONLY|unix.O_CREAT); err != nil {
				return err
			}
			return unix.Unlink(file + ".new")
		}},
	}
	for _, c := range calls {
		for _, side := range [][2]string{{"filter", r.mount}, {"host", r.host}} {
			b.Run(c.name+"/"+side[0], func(b *testing.B) {
				file := filepath.Join(side[1], "node_modules/p/lib/a")
				for b.Loop() {
					if err := c.call(file); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func openAndClose(file string, flags int) error {
	fd, err := unix.Open(file, flags, 0o644)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
