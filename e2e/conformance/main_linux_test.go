package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image"
	"github.com/fend-dev/fend/vmm/maclike"
	"github.com/fend-dev/fend/vmm/qemu"
)

func TestMain(m *testing.M) {
	beParentIfAsked()
	if os.Getenv("FEND_E2E_ENCLOSED") == "" && !slices.Contains(os.Args, "-test.short=true") {
		if err := fetchMacImage(); err != nil {
			fmt.Fprintln(os.Stderr, "fetch the arm64 image:", err)
			os.Exit(1)
		}
	}
	harness.Main(m)
}

func folders() (bin, cache string) { return harness.Bin, harness.Cache }

// standIns has the stand-in for a Mac, in `make test-all`.
func standIns(bin string) map[string]vmm.Driver {
	if os.Getenv("FEND_TEST_ALL") == "" {
		return map[string]vmm.Driver{}
	}
	return map[string]vmm.Driver{"maclike": maclike.New(qemu.Options{Env: environ.Parse(os.Environ()), ShareProgram: programs.Dir(bin).Helper()})}
}

// fetchMacImage fills the harness's cache before the harness shuts the network out.
func fetchMacImage() error {
	root := filepath.Join(os.TempDir(), fmt.Sprint("fend-e2e-", os.Getuid()))
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	layers, err := cache.Open(filepath.Join(root, "cache"))
	if err != nil {
		return err
	}
	img, err := image.Ensure(context.Background(), layers, image.Options{Arch: "arm64", Mirror: os.Getenv("FEND_DEBIAN_MIRROR")})
	if err == nil {
		img.Release()
	}
	return err
}
