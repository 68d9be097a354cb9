package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/facts"
)

// The lengths move the last inode to each place at the end of the image's last block.
func TestALayerIsCopiedWhereverItsLastInodeLies(t *testing.T) {
	c := open(t, t.TempDir())
	ensure := func(name string, build func(context.Context, *Draft) error) *Layer {
		layer, err := c.Ensure(t.Context(), Recipe{Name: name, Build: build}, nil)
		check(t, err)
		t.Cleanup(layer.Release)
		return layer
	}
	for length := 2500; length < 4096; length += 32 {
		target := strings.Repeat("x/", length/2)
		part := ensure(fmt.Sprint("part", length), func(_ context.Context, d *Draft) error {
			return errors.Join(d.Tree.WriteFile("dir/a", []byte(target)), d.Tree.WriteFile("dir/z", nil))
		})
		whole := ensure(fmt.Sprint("whole", length), func(ctx context.Context, d *Draft) error {
			return errors.Join(d.Tree.Symlink("a", "dir/link"), d.Include(ctx, part, NewMeter(nil, facts.CopyingImage(), 0)))
		})
		dir, err := whole.Dir(t.Context(), nil)
		check(t, err)
		if got, err := os.ReadFile(filepath.Join(dir, "dir", "link")); string(got) != target {
			t.Fatalf("got %d bytes, %v; want %d", len(got), err, length)
		}
	}
}
