package vzhost

import (
	"context"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

const backupAttribute = "com.apple.metadata:com_apple_backup_excludeItem"

func thisHost() host {
	version, err := unix.Sysctl("kern.osproductversion")
	if err != nil {
		version = "of an unknown version"
	}
	support, err := unix.SysctlUint32("kern.hv_support")
	processFiles, _ := unix.SysctlUint32("kern.maxfilesperproc") // 0 if it fails
	systemFiles, _ := unix.SysctlUint32("kern.maxfiles")
	translated, _ := unix.SysctlUint32("sysctl.proc_translated") // an Intel Mac may lack it
	return host{
		macOS: version, hypervisor: err == nil && support != 0, translated: translated == 1, entitlements: entitlements,
		processFiles: int(processFiles), systemFiles: int(systemFiles),
	}
}

func entitlements(program string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, "/usr/bin/codesign", "--display", "--entitlements", "-", "--xml", program).Output()
}
