package sandbox

import (
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/vmm/vzhost"
)

// HostDrivers returns this system's drivers.
func HostDrivers(own programs.Dir, _ environ.Env) Drivers {
	return Drivers{VM: vzhost.New(vzhost.Options{Program: own.VM()})}
}
