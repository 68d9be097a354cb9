//go:build !weakened

package weakened

// Build reports whether this is the weakened build.
const Build = false

// Off reports whether the guard is off.
func Off(string) bool { return false }

// OffFor is [Off] for a guard that is followed by a value, and returns that value.
func OffFor(string) (value string, off bool) { return "", false }
