// Package maclike simulates a Mac, for tests on Linux. It is the qemu driver, with a file
// share and a network link that have the quirks reported of Apple's. Only a helper that is
// built with the tag "maclike" includes it.
package maclike
