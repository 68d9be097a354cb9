// Package calllog keeps the log of outbound calls, and of the commands that
// made them, in one bbolt file.
package calllog
