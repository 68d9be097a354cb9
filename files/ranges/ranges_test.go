package ranges

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASetAgreesWithAModeForEachByte(t *testing.T) {
	const last = 11 // stands for all the bytes from there on
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		modes := slices.Repeat([]string{"unlocked"}, last+1)
		for range 20 {
			start := rapid.Int64Range(0, last).Draw(t, "start")
			end := rapid.Int64Range(start, last).Draw(t, "end")
			mode := rapid.SampledFrom([]string{"unlocked", "shared", "exclusive"}).Draw(t, "mode")
			l := Lock{start, end, mode == "exclusive"}
			if end == last {
				l.End = math.MaxInt64
			}
			part := modes[start : end+1]
			if set.Covers(l) == slices.Contains(part, "unlocked") || set.Within(l).AnyExclusive() != slices.Contains(part, "exclusive") {
				t.Fatalf("%v is wrong about %v, which is %v", set, l, part)
			}
			if set = set.Without(l); mode != "unlocked" {
				set = set.With(l)
			}
			copy(part, slices.Repeat([]string{mode}, len(part)))

			var want Set
			for at, mode := range modes {
				if mode == "unlocked" {
					continue
				}
				if at == 0 || modes[at-1] != mode {
					want = append(want, Lock{Start: int64(at), Exclusive: mode == "exclusive"})
				}
				if want[len(want)-1].End = int64(at); at == last {
					want[len(want)-1].End = math.MaxInt64
				}
			}
			if !slices.Equal(set, want) {
				t.Fatalf("got %v, want %v", set, want)
			}
		}
	})
}
