package toolchain

import (
	"strings"
)

// pythonEnv returns what Python's installers other than pip read in place of its settings.
func (n Needs) pythonEnv() []string {
	env := []string{"UV_LINK_MODE=copy"} // its cache is on another disk than the project
	if n.pip.Index != "" {
		env = append(env, "UV_DEFAULT_INDEX="+n.pip.Index)
	}
	if len(n.pip.Extra) > 0 {
		env = append(env, "UV_EXTRA_INDEX_URL="+strings.Join(n.pip.Extra, " "))
	}
	return env
}

// PythonIndexes returns the URLs that any command may download Python's packages
// from. defaults are pip's own index, and then the host of its files.
func (n Needs) PythonIndexes(defaults []string) []string {
	if n.pipBroken {
		return nil
	}
	return n.pip.Indexes(defaults)
}
