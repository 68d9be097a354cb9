package qemu

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm"
)

// qemuArch maps the guests' architectures to QEMU's names for them.
var qemuArch = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

func programName(arch string) string { return "qemu-system-" + qemuArch[arch] }

// A host is what the driver asks about the computer it runs on.
type host struct {
	os, arch           string
	cpuInfo, osRelease func() string
	openKVM            func() error
}

func thisHost() host {
	contents := func(path string) func() string {
		return sync.OnceValue(func() string {
			text, _ := os.ReadFile(path) // a missing file says nothing
			return string(text)
		})
	}
	return host{
		os: runtime.GOOS, arch: runtime.GOARCH,
		cpuInfo: contents("/proc/cpuinfo"), osRelease: contents("/etc/os-release"),
		openKVM: func() error {
			device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
			if err != nil {
				return err
			}
			return device.Close()
		},
	}
}

func (h host) qemu(env environ.Env, arch string) vmm.Need {
	need := vmm.Need{Name: "QEMU"}
	if qemuArch[arch] == "" {
		need.Detail, need.Remedy = "fend has no guest for "+arch, "use an amd64 or arm64 computer"
	} else if need.Detail, need.Met = env.LookPath(programName(arch), nil); !need.Met {
		need.Detail, need.Remedy = programName(arch)+" is not on PATH", installAdvice(h.osRelease(), arch)
	}
	return need
}

var distributionLine = regexp.MustCompile(`(?m)^ID(?:_LIKE)?=["']?([^"'\n]*)`)

func installAdvice(osRelease, arch string) string {
	pick := func(amd64, arm64 string) string {
		return "run `sudo " + map[string]string{"amd64": amd64, "arm64": arm64}[arch] + "`"
	}
	for _, line := range distributionLine.FindAllStringSubmatch(osRelease, -1) {
		for id := range strings.FieldsSeq(line[1]) {
			switch id {
			case "debian", "ubuntu":
				return pick("apt-get install qemu-system-x86", "apt-get install qemu-system-arm")
			case "fedora":
				return pick("dnf install qemu-system-x86-core", "dnf install qemu-system-aarch64-core")
			case "arch":
				return pick("pacman -S qemu-system-x86", "pacman -S qemu-system-aarch64")
			case "suse", "opensuse":
				return pick("zypper install qemu-x86", "zypper install qemu-arm")
			case "alpine":
				return pick("apk add qemu-system-x86_64", "apk add qemu-system-aarch64")
			}
		}
	}
	return "install the package that provides " + programName(arch)
}

var virtualizationFlag = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)( |$)`)

// kvm checks whether KVM can run the guest. It looks at the CPU as well as the device:
// inside some VMs /dev/kvm opens, and then cannot run a guest.
func (h host) kvm(arch string) vmm.Need {
	unmet := func(detail, remedy string) vmm.Need {
		return vmm.Need{Name: "KVM", Optional: true, Detail: detail + ", so the guest's CPU is emulated", Remedy: remedy}
	}
	const enable = "turn on virtualisation in the firmware, or nested virtualisation if this is a VM"
	if arch != h.arch {
		return unmet("the guest is "+arch+" and the host is "+h.arch, "use a guest of the host's architecture")
	}
	if arch == "amd64" && !virtualizationFlag.MatchString(h.cpuInfo()) {
		return unmet("the CPU has neither the vmx nor the svm flag", enable)
	}
	switch err := h.openKVM(); {
	case errors.Is(err, fs.ErrPermission):
		return unmet("this user may not open /dev/kvm", facts.JoinKVMGroup)
	case err != nil:
		return unmet(err.Error(), enable)
	}
	return vmm.Need{Name: "KVM", Optional: true, Met: true, Detail: "/dev/kvm"}
}
