// Package ranges keeps the byte ranges that one owner has locked in a file.
package ranges

import (
	"math"
	"slices"
)

// MaxLocks bounds the separate ranges that a sandbox may hold in one file.
const MaxLocks = 4096

// A Lock covers the bytes from Start to End, both included.
type Lock struct {
	Start, End int64
	Exclusive  bool
}

// Whole is an exclusive lock on a file, however far it grows.
var Whole = Lock{End: math.MaxInt64, Exclusive: true}

// Conflicts reports whether two owners cannot hold l and other at once.
func (l Lock) Conflicts(other Lock) bool {
	return (l.Exclusive || other.Exclusive) && l.overlaps(other)
}

func (l Lock) overlaps(other Lock) bool { return l.Start <= other.End && other.Start <= l.End }

// A Set has locks that do not overlap, in order. No method changes it.
type Set []Lock

// With returns s with l in place of what s has in those bytes. Neighbours of one mode are joined.
func (s Set) With(l Lock) Set {
	rest := s.Without(l)
	from := len(rest)
	if next := slices.IndexFunc(rest, func(held Lock) bool { return held.Start > l.End }); next >= 0 {
		from = next
	}
	to := from
	if to < len(rest) && rest[to].Exclusive == l.Exclusive && rest[to].Start-1 == l.End {
		l.End = rest[to].End
		to++
	}
	if from > 0 && rest[from-1].Exclusive == l.Exclusive && rest[from-1].End+1 == l.Start {
		from--
		l.Start = rest[from].Start
	}
	return slices.Replace(rest, from, to, l)
}

// Without returns s with the bytes of l unlocked.
func (s Set) Without(l Lock) Set {
	rest := make(Set, 0, len(s)+1)
	for _, held := range s {
		if held.Start < l.Start {
			rest = append(rest, Lock{held.Start, min(held.End, l.Start-1), held.Exclusive})
		}
		if held.End > l.End {
			rest = append(rest, Lock{max(held.Start, l.End+1), held.End, held.Exclusive})
		}
	}
	return rest
}

// Within returns what s has in the bytes of l.
func (s Set) Within(l Lock) (part Set) {
	for _, held := range s {
		if held.overlaps(l) {
			part = append(part, Lock{max(held.Start, l.Start), min(held.End, l.End), held.Exclusive})
		}
	}
	return part
}

// Covers reports whether s has every byte of l, in either mode.
func (s Set) Covers(l Lock) bool {
	missing := Set{l}
	for _, held := range s.Within(l) {
		missing = missing.Without(held)
	}
	return len(missing) == 0
}

// AnyExclusive reports whether s has an exclusive lock.
func (s Set) AnyExclusive() bool {
	return slices.ContainsFunc(s, func(held Lock) bool { return held.Exclusive })
}
