package debian

import (
	"math"
	"strings"

	"github.com/fend-dev/fend/internal/spelling"
)

// Size returns how many bytes the package takes to download.
func (p *Package) Size() int64 { return p.file.Size }

// Nearest returns name if there is such a package, and else the name most like it.
func (x *Index) Nearest(name string) string {
	if x.packages[name] != nil {
		return name
	}
	nearest, least := "", math.MaxInt
	for candidate := range x.packages {
		distance := 2 * spelling.Distance(name, candidate)
		// Another distribution's name is often Debian's with a suffix, such as chromium-browser
		// for chromium.
		if strings.HasPrefix(name, candidate+"-") {
			distance = min(distance, 3)
		}
		if distance < least || distance == least && candidate < nearest {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
