//go:build !simulatepanics

package panics

// Simulate does nothing, except in a build with the tag simulatepanics. There it
// panics if text contains "panic-in-" and then place, so that tests can cause a bug.
func Simulate(place, text string) {} //nolint:revive // the names document the other build
