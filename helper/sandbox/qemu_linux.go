//go:build !maclike

package sandbox

import (
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/qemu"
)

func newQEMU(options qemu.Options) vmm.Driver { return qemu.New(options) }
