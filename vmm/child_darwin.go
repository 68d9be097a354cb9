package vmm

import "syscall"

// macOS has no parent-death signal.
func dieWithParent(*syscall.SysProcAttr) {}
