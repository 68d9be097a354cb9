package conformance

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMain(m *testing.M) {
	beParentIfAsked()
	m.Run()
}

func folders() (bin, cache string) {
	here, _ := os.Getwd() // without it, the driver says that its program is missing
	return filepath.Join(here, "..", "..", "bin"), filepath.Join(os.TempDir(), "fend-e2e-cache")
}
