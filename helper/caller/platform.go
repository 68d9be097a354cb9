//go:build !maclike

package caller

import (
	"github.com/fend-dev/fend/ecosystem/optional"
)

// Platform is the one for which the caller's editor needs packages.
func (Caller) Platform() optional.Platform { return optional.Host() }
