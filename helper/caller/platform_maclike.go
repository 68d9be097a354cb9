//go:build maclike

package caller

import (
	"strings"

	"github.com/fend-dev/fend/ecosystem/optional"
)

// Platform lets a test name another, as darwin/arm64 or linux/x64/musl.
func (c Caller) Platform() optional.Platform {
	system, rest, named := strings.Cut(c.Env["FEND_TEST_PLATFORM"], "/")
	if !named {
		return optional.Host()
	}
	cpu, libc, _ := strings.Cut(rest, "/")
	return optional.Platform{OS: system, CPU: cpu, Libc: libc}
}
