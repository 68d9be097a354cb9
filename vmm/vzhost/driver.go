// Package vzhost is the VM driver for macOS. It runs each VM in a process of
// fend-vm, the only program that links Virtualization.framework and holds its
// entitlement. Package fendvm is that program's side.
package vzhost

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/fend-dev/fend/vmm"
)

const (
	oldestMacOS = 13
	reinstall   = "reinstall fend, or run `make build` in its source"
)

// Options configure the driver.
type Options struct {
	// Program is the path of fend-vm.
	Program string
}

// A host is what the driver asks about the computer it runs on.
type host struct {
	arch string
	// macOS is the system's version, such as "14.5", and empty on any other system.
	macOS      string
	hypervisor bool
	// translated says that this program is for Intel, and runs under Rosetta.
	translated bool
	// processFiles and systemFiles are the most descriptors of one process and of all, or zero if unknown.
	processFiles, systemFiles int
	// entitlements returns those that a program is signed with.
	entitlements func(program string) ([]byte, error)
}

// descriptors returns the host's limits. An unknown limit defaults to that of a Mac with
// under 12 GB of memory.
func (h host) descriptors() vmm.Descriptors {
	return vmm.Descriptors{Process: cmp.Or(h.processFiles, 10_240), System: cmp.Or(h.systemFiles, 30_720)}
}

type driver struct {
	Options
	host host
	// entitled describes fend-vm's file when its signature last passed the check. It saves
	// running codesign again.
	entitled atomic.Pointer[os.FileInfo]
}

// New returns the driver. It starts no program.
func New(options Options) vmm.Driver {
	h := thisHost()
	h.arch = runtime.GOARCH
	return &driver{Options: options, host: h}
}

func (d *driver) Info() vmm.Info {
	return vmm.Info{Name: "vz", VM: true, Accelerated: true, MTU: mtu, Descriptors: d.host.descriptors(), FoldsNames: true}
}

func (d *driver) Needs() []vmm.Need {
	system := vmm.Need{Name: fmt.Sprintf("macOS %d or later", oldestMacOS)}
	if d.host.macOS == "" {
		system.Detail, system.Remedy = "this host is not a Mac", "use `--isolation auto`"
		return []vmm.Need{system}
	}
	major, _, _ := strings.Cut(d.host.macOS, ".")
	release, _ := strconv.Atoi(major) // 0, and so too old, if it is no number
	system.Detail = "macOS " + d.host.macOS
	if system.Met = release >= oldestMacOS; !system.Met {
		system.Remedy = "update macOS with Software Update"
	}

	if d.host.translated { // Rosetta hides the hypervisor, so the next need would mislead
		return []vmm.Need{system, {
			Name: "programs for Apple silicon", Detail: "these are for Intel, and run under Rosetta",
			Remedy: "install fend for arm64, or build it with Go for arm64",
		}}
	}

	hardware := vmm.Need{Name: "hardware virtualisation", Met: d.host.hypervisor, Detail: "kern.hv_support is 1"}
	if !hardware.Met {
		hardware.Detail, hardware.Remedy = "kern.hv_support is 0", "run fend on the Mac itself, not inside a VM"
	}

	program := vmm.Need{Name: "fend-vm", Met: true, Detail: d.Program}
	info, err := os.Stat(d.Program)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		program.Met, program.Detail, program.Remedy = false, fmt.Sprintf("%q is missing or not a program", d.Program), reinstall
		return []vmm.Need{system, hardware, program}
	}
	return []vmm.Need{system, hardware, program, d.entitlement(info)}
}

func (d *driver) entitlement(program os.FileInfo) vmm.Need {
	const key = "com.apple.security.virtualization"
	need := vmm.Need{Name: "the virtualization entitlement"}
	if last := d.entitled.Load(); last != nil && os.SameFile(*last, program) && (*last).ModTime().Equal(program.ModTime()) {
		need.Met, need.Detail = true, key
		return need
	}
	switch plist, err := d.host.entitlements(d.Program); {
	case err != nil:
		need.Detail, need.Remedy = "read fend-vm's signature: "+err.Error(), reinstall
	case !bytes.Contains(bytes.Join(bytes.Fields(plist), nil), []byte("<key>"+key+"</key><true/>")):
		need.Detail, need.Remedy = "fend-vm is signed without "+key, reinstall
	default:
		need.Met, need.Detail = true, key
		d.entitled.Store(&program)
	}
	return need
}
