// Package calllog keeps the log of outbound calls, and of the commands that
// made them, in one bbolt file. Start at [Open].
//
// Recording only touches memory. A goroutine writes in batches, and readers see
// the unwritten rows on top of the file, so a slow or full disk delays nothing.
//
// The guest decides how many calls there are, so each project has a budget of
// rows. Past it, calls are folded into rows that count them (see fold.go), and
// no project holds more than a quarter of the file (see trim.go).
//
// The file holds rows and their indexes, and no sums. Those are worked out when
// they are first asked for, and kept by the hour in memory (see digest.go).
package calllog
