// Package lifecycle tests how sandboxes and the helper start, idle, fail and
// are replaced, through the built programs.
package lifecycle
