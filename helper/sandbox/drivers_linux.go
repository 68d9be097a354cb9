package sandbox

import (
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/vmm/process"
	"github.com/fend-dev/fend/vmm/qemu"
)

// HostDrivers returns this system's drivers. QEMU is looked for on env's PATH.
func HostDrivers(own programs.Dir, env environ.Env) Drivers {
	return Drivers{VM: newQEMU(qemu.Options{Env: env, ShareProgram: own.Helper()}), Process: process.New()}
}
