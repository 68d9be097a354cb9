// Package conformance holds every driver of the host to one behaviour, through
// vmm.Driver and the control stream alone. On a Mac, run `make build` first.
package conformance
