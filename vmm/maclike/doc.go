// Package maclike is a stand-in for a Mac, for tests on Linux: the qemu driver,
// with a share and a link that have the quirks reported of Apple's. Only a
// helper that is built with the tag "maclike" has it.
package maclike
