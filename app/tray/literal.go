package tray

import "strings"

// literal escapes a title's underscores, which on Linux would mark an access key.
func literal(title, goos string) string {
	if goos == "darwin" {
		return title
	}
	return strings.ReplaceAll(title, "_", "__")
}
