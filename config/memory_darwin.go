package config

import "golang.org/x/sys/unix"

// hostMemory returns the machine's memory in bytes, or 0.
func hostMemory() int64 {
	size, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return 0
	}
	return int64(size)
}
