package process

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm"
)

func (driver) Needs() []vmm.Need {
	parents := hostCgroups.parents()
	return []vmm.Need{
		kernelNeed(),
		namespaceNeed(probeNamespaces(), readSysctl),
		deviceNeed("/dev/net/tun", "tun"),
		deviceNeed("/dev/fuse", "fuse"),
		limitNeed("a memory limit", parents["memory"]),
		limitNeed("a CPU limit", parents["cpu"]),
	}
}

func kernelNeed() vmm.Need {
	need := vmm.Need{Name: "Linux 5.12 or later", Detail: readSysctl("kernel.osrelease"), Remedy: "upgrade the kernel, or use `--isolation vm`"}
	// mount_setattr is the newest system call that the agent needs.
	need.Met = !errors.Is(unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS)
	return need
}

// probeNamespaces tests that a user namespace can be made and used. It also uses a
// capability, since AppArmor may allow the namespace and then deny every capability in it.
func probeNamespaces() error {
	attr := namespaces()
	attr.Cloneflags &^= unix.CLONE_NEWNET // slow to make, and never forbidden alone
	attr.Unshareflags = unix.CLONE_NEWNS
	_, err := syscall.ForkExec("/dev/null/nothing", nil, &syscall.ProcAttr{Sys: attr})
	if errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}

func namespaceNeed(probe error, sysctl func(name string) string) vmm.Need {
	need := vmm.Need{Name: "user namespaces", Met: probe == nil, Detail: "allowed"}
	if need.Met {
		return need
	}
	need.Detail = fmt.Sprintf("the system forbids them (%v)", probe)
	need.Remedy = "in a container, allow user namespaces in its seccomp profile; or use `--isolation vm`"
	for _, s := range []struct{ name, forbids, allows string }{
		{"user.max_user_namespaces", "0", "15000"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
	} {
		if sysctl(s.name) == s.forbids {
			need.Detail = fmt.Sprintf("the setting %s is %s", s.name, s.forbids)
			need.Remedy = fmt.Sprintf("run `sudo sysctl -w %s=%s`, or use `--isolation vm`", s.name, s.allows)
			break
		}
	}
	return need
}

func readSysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

func deviceNeed(path, module string) vmm.Need {
	need := vmm.Need{Name: path, Met: true, Detail: "usable"}
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		need.Met, need.Detail = false, errors.Unwrap(err).Error()
		need.Remedy = fmt.Sprintf("run `sudo modprobe %s && sudo chmod 666 %s`, or use `--isolation vm`", module, path)
		return need
	}
	device.Close()
	return need
}

func limitNeed(name string, place parent) vmm.Need {
	if place.dir != "" {
		return vmm.Need{Name: name, Optional: true, Met: true, Detail: "enforced, below " + place.dir}
	}
	return vmm.Need{
		Name: name, Optional: true, Detail: "not enforced: this user has no cgroup with that controller",
		Remedy: facts.RestartInCgroup,
	}
}
