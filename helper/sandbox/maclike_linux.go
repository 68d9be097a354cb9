//go:build maclike

package sandbox

import (
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/maclike"
	"github.com/fend-dev/fend/vmm/qemu"
)

// newQEMU lets a test ask for the stand-in for a Mac.
func newQEMU(options qemu.Options) vmm.Driver {
	if options.Env["FEND_TEST_MACLIKE"] != "" {
		return maclike.New(options)
	}
	return qemu.New(options)
}
