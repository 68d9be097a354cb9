package vmm

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// CheckKernel refuses a kernel that is not in the form that hypervisors boot. That matters
// most on arm64, where a Mac hangs silently on a compressed kernel.
func CheckKernel(kernel io.ReaderAt, arch string) error {
	form, offset, magic := "a bzImage", int64(0x202), "HdrS"
	if arch == "arm64" {
		form, offset, magic = "an uncompressed arm64 Image", 0x38, "ARMd"
	}
	found := make([]byte, len(magic))
	if _, err := kernel.ReadAt(found, offset); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read the kernel: %w", err)
	}
	if string(found) != magic {
		return fmt.Errorf("the kernel is not %s", form)
	}
	return nil
}

// skippedInitcalls are steps of the kernel's boot that no guest needs. None is a security
// feature, and none touches a device. The kernel ignores a name that it lacks.
var skippedInitcalls = []string{
	// Tracing, and the files that describe the kernel to a debugger.
	"tracer_init_tracefs", "ftrace_check_for_weak_functions", "init_kprobe_trace", "trace_eval_init",
	"btf_module_init", "slab_sysfs_init", "param_sysfs_builtin_init",
	// A source of entropy for the crypto API in FIPS mode. /dev/random does not use it.
	"jent_mod_init",
	// These look for modules, which holds the boot until the initramfs is unpacked.
	"crypto_kdf108_init", "init_encrypted", "crc_t10dif_mod_init", "crc64_rocksoft_mod_init",
}

// CommandLine returns the kernel's command line, with a driver's own options, for an agent
// that uses transport.
func CommandLine(transport string, options ...string) string {
	common := []string{
		"console=hvc0", "quiet", "cryptomgr.notests", "initcall_blacklist=" + strings.Join(skippedInitcalls, ","),
		// Else each module, unmount and namespace waits for several ticks of the clock.
		"rcupdate.rcu_expedited=1",
	}
	return strings.Join(slices.Concat(common, options, []string{"--", transport}), " ")
}
