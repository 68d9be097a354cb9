package vmm

import (
	"fmt"

	"github.com/fend-dev/fend/internal/hint"
)

// Usable returns an error, with its remedy, for the first required need of d that is not met.
func Usable(d Driver) error {
	for _, need := range d.Needs() {
		if !need.Met && !need.Optional {
			err := fmt.Errorf("the %s driver needs %s: %s", d.Info().Name, need.Name, need.Detail)
			return hint.Wrap(err, "%s", need.Remedy)
		}
	}
	return nil
}
