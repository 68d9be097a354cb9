package image

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian"
)

// The labels of an image.
const (
	labelPython      = "python"
	labelPythonIndex = "python-index"
)

const pipIndexFile = "usr/lib/python3/dist-packages/pip/_internal/models/index.py"

var (
	pipDefault      = regexp.MustCompile(`(?m)^PyPI = PackageIndex\(\s*"(https://[^"\s]+)",\s*file_storage_domain="([^"\s]+)"`)
	upstreamVersion = regexp.MustCompile(`^\d+\.\d+\.\d+`)
)

func notePython(d *cache.Draft, packages []*debian.Package) {
	for _, p := range packages {
		if p.Name == "python3" {
			d.Labels[labelPython] = upstreamVersion.FindString(p.Version)
		}
	}
	// Without the label, pip's default hosts get no special treatment: an install asks the
	// user about them.
	source, _ := fs.ReadFile(d.Tree, pipIndexFile)
	if m := pipDefault.FindSubmatch(source); m != nil {
		d.Labels[labelPythonIndex] = fmt.Sprintf("%s https://%s/", m[1], m[2])
	}
}

// PythonIndex returns the URLs of the index that the image's pip uses when
// nothing names another, and then of the host that serves its files.
func (img *Image) PythonIndex() []string { return strings.Fields(img.Labels[labelPythonIndex]) }

// CachedPythonIndex is [Image.PythonIndex] of any image in c, or nil if there is none.
func CachedPythonIndex(c *cache.Cache) []string { return strings.Fields(c.Label(labelPythonIndex)) }

// CheckPython fails unless the image's Python fits want, a version or a range.
func (img *Image) CheckPython(want string) error {
	have := img.Labels[labelPython]
	if versions, err := semver.NPM.ParseConstraint(want); err == nil && versions.Match(have) {
		return nil
	}
	err := fmt.Errorf("runtime.python asks for Python %s, and the sandbox has only Python %s", safetext.Line(want, 100), have)
	return hint.Wrap(err, "remove runtime.python, or write a version or a range that %s fits", have)
}
