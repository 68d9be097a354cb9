//go:build simulatepanics

package panics

import "strings"

// Simulate panics if text contains "panic-in-" and then place.
func Simulate(place, text string) {
	if strings.Contains(text, "panic-in-"+place) {
		panic("a simulated bug in the " + place)
	}
}
