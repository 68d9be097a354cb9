package vzhost

import (
	"golang.org/x/sys/unix"
	"howett.net/plist"
)

// excludeFromBackups marks a disk as `tmutil addexclusion` does. Each command
// changes the disk, so Time Machine would copy it hourly, and half written.
func excludeFromBackups(disk string) {
	if value, err := plist.Marshal("com.apple.backupd", plist.BinaryFormat); err == nil {
		_ = unix.Setxattr(disk, backupAttribute, value, 0) // a volume without attributes is not backed up
	}
}
