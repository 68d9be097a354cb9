package vetting

import (
	"fmt"
	"testing"
)

// BenchmarkWarmCommand is what the audit adds to a command that fetches nothing, in a
// large project and with some malware known.
func BenchmarkWarmCommand(b *testing.B) {
	r := newRig(b)
	var names []string
	d := r.command(standard)
	for i := range 3000 {
		names = append(names, fmt.Sprint("p", i))
		check(b, d.Inventory.add(release(names[i]), true))
	}
	r.lock(names...)
	r.start(d, true)
	if d.Download(b.Context(), release("listed")) == nil {
		b.Fatal("no malware is known")
	}
	for b.Loop() {
		d := r.command(standard)
		check(b, r.known.Load())
		check(b, d.Before(b.Context(), d.Inventory.Lockfiles(r.root, ".", false), false))
		d.Outcome()
		d.End()
	}
}
