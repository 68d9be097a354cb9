package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm"
)

// The kinds of isolation that a user can ask for.
const (
	IsolationAuto    = "auto"
	IsolationVM      = "vm"
	IsolationProcess = "process"
)

// CheckIsolation takes a flag's value, in any letter case. Empty stands for the configured one.
func CheckIsolation(flag string) error {
	if !slices.Contains([]string{"", IsolationAuto, IsolationVM, IsolationProcess}, strings.ToLower(flag)) {
		return hint.Wrap(fmt.Errorf("unknown isolation %q", flag), "use auto, vm or process")
	}
	return nil
}

// Drivers are those of one host. Process is nil where there is none.
type Drivers struct{ VM, Process vmm.Driver }

// Choose returns the driver for a kind of isolation, and a line to tell the
// user if it is not a hardware VM. It never gives less than was asked for.
func (d Drivers) Choose(isolation string) (driver vmm.Driver, notice facts.Fact, err error) {
	switch {
	case isolation == IsolationProcess && d.Process == nil:
		return nil, nil, hint.Wrap(errors.New("process isolation exists only on Linux"), "use `--isolation vm`")
	case isolation == IsolationProcess:
		return d.Process, nil, vmm.Usable(d.Process)
	}
	vmErr := vmm.Usable(d.VM)
	if vmErr == nil && d.VM.Info().Accelerated {
		return d.VM, nil, nil
	}
	if isolation == IsolationAuto && d.Process != nil {
		processErr := vmm.Usable(d.Process)
		if processErr == nil {
			return d.Process, facts.SharesKernel{}, nil
		}
		if vmErr != nil {
			err := fmt.Errorf("no sandbox can run here: %w; %w", vmErr, processErr)
			return nil, nil, hint.Wrap(err, "%s", facts.EnableEitherDriver(hint.Of(vmErr)))
		}
	}
	return d.VM, facts.Emulated{}, vmErr
}
