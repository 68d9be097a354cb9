package lockfile

import "slices"

// IsName reports whether a file of that name is one of the JavaScript lockfiles.
func IsName(name string) bool {
	return slices.ContainsFunc(formats, func(f format) bool { return f.name == name })
}
