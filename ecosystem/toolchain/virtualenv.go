package toolchain

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/project"
)

// A VirtualEnv is the one of Python's that the caller has activated in the project.
type VirtualEnv struct {
	// Dir is relative to the project's root.
	Dir string
	// Home is the folder of the Python that made it, and Version that one's first two numbers.
	Home, Version string
	// Required says that the command runs one of its programs.
	Required bool
}

var minorVersion = regexp.MustCompile(`^\d+\.\d+`)

// virtualEnv returns nil if there is none to use.
func (f *files) virtualEnv(env environ.Env, typed [][]string) (*VirtualEnv, error) {
	if !filepath.IsAbs(env["VIRTUAL_ENV"]) || f.root == "" {
		return nil, nil
	}
	dir, inside := project.Relative(f.root, env["VIRTUAL_ENV"])
	runs := slices.ContainsFunc(typed, func(words []string) bool {
		if name := programs.WithoutVersion(words[0]); name == "python" || name == "pip" {
			return !slices.Contains(words, "venv")
		}
		_, err := os.Lstat(filepath.Join(env["VIRTUAL_ENV"], "bin", words[0]))
		return err == nil && words[0] != "uv" // which makes an environment anew when it must
	})
	if !inside {
		if runs {
			f.notice(facts.VirtualEnvOutside{Dir: env["VIRTUAL_ENV"]})
		}
		return nil, nil
	}
	lines, err := f.lines(path.Join(dir, protect.VirtualEnvMarker))
	if len(lines) == 0 {
		if !runs {
			err = nil
		}
		return nil, err
	}
	found := &VirtualEnv{Dir: dir, Required: runs}
	for _, line := range lines {
		switch key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) {
		case "home":
			found.Home = strings.TrimSpace(value)
		case "version", "version_info":
			found.Version = minorVersion.FindString(strings.TrimSpace(value))
		}
	}
	return found, nil
}
