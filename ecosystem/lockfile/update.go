package lockfile

import (
	"strconv"
	"strings"

	"github.com/fend-dev/fend/project"
)

// UpdateCommand returns the command line that updates m's lockfile and runs no script.
func (m Manager) UpdateCommand() []string {
	return append([]string{m.Program(), "install"}, map[Manager][]string{
		Npm:  {"--package-lock-only", "--ignore-scripts", "--no-audit", "--no-fund"},
		Pnpm: {"--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts", "--ignore-pnpmfile"},
		// Yarn 1 cannot update the lockfile without installing.
		Yarn:  {"--ignore-scripts", "--non-interactive"},
		Berry: {"--mode=update-lockfile"},
		Bun:   {"--lockfile-only", "--ignore-scripts"},
	}[m]...)
}

// ScopesOverrides reports whether an override can apply to only some versions of a package.
func (m Manager) ScopesOverrides() bool { return m == Npm || m == Pnpm }

// OverridesAt returns the keys of the object from which m reads overrides. That object
// is in package.json, whose fields are manifest, or else in m's workspace file.
func (m Manager) OverridesAt(manifest, workspace project.Fields) (keys []string, inWorkspaceFile bool) {
	switch m {
	case Pnpm:
		// From version 11 on, pnpm ignores the field "pnpm" of package.json.
		if pinnedPnpmMajor(manifest) >= 11 || workspace["overrides"] != nil {
			return []string{"overrides"}, true
		}
		return []string{"pnpm", "overrides"}, false
	case Yarn, Berry:
		return []string{"resolutions"}, false
	case Bun:
		// bun reads only one of the two.
		if manifest["overrides"] == nil && manifest["resolutions"] != nil {
			return []string{"resolutions"}, false
		}
	case Npm:
	}
	return []string{"overrides"}, false
}

// pinnedPnpmMajor returns 0 if the manifest pins no version of pnpm.
func pinnedPnpmMajor(manifest project.Fields) int {
	pinned := manifest.Text("packageManager")
	if pinned == "" && manifest.Text("devEngines", "packageManager", "name") == "pnpm" {
		pinned = manifest.Text("devEngines", "packageManager", "version")
	}
	number, _, _ := strings.Cut(strings.TrimLeft(strings.TrimPrefix(pinned, "pnpm@"), "^~>= "), ".")
	major, _ := strconv.Atoi(number)
	return major
}
