package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fend-dev/fend/vmm"
)

func TestMain(m *testing.M) {
	beParentIfAsked()
	m.Run()
}

func standIns(string) map[string]vmm.Driver { return map[string]vmm.Driver{} }

func folders() (bin, cache string) {
	here, _ := os.Getwd() // without it, the driver says that its program is missing
	return filepath.Join(here, "..", "..", "bin"), filepath.Join(os.TempDir(), "fend-e2e-cache")
}
