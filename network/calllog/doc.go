// Package calllog keeps the log of outbound calls, and of the commands that made them, in
// one bbolt file. Start at [Open].
//
// Recording only touches memory. A goroutine writes in batches, and readers see the
// unwritten rows on top of the file, so a slow or full disk delays nothing.
//
// The guest decides how many calls there are, so each project has a budget of rows. Past it,
// calls are "folded": one row counts many similar calls. No project may hold more than a
// quarter of the file, which is called its share.
//   - log.go, project.go, fold.go: recording, and the budgets.
//   - file.go, bucket.go, row.go: the file's format, and recovery from damage.
//   - trim.go, retention.go: deleting old rows.
//   - read.go, scan.go, follow.go, filter.go, page.go: reading rows.
//   - sum.go, hourly.go: totals and charts. The file holds no sums: they are computed
//     on first use, and cached by the hour in memory.
package calllog
