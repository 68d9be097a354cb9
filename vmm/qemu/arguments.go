package qemu

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/vmm"
)

// QEMU's inherited descriptors.
const (
	controlFD = 3 + iota
	framesFD
	consoleFD
	monitorFD
	firstShareFD
)

// features are what the host, its QEMU and the file server support.
type features struct {
	hostArch     string
	kvm, seccomp bool
	mtu          int
}

// arguments returns QEMU's command line, without the program.
func arguments(spec vmm.Spec, can features) []string {
	machine, accelerator, cpu := hardware(spec.Arch, can)
	args := []string{
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
		"-machine", machine + ",memory-backend=ram,dump-guest-core=off",
		"-accel", accelerator, "-cpu", cpu, "-smp", strconv.Itoa(spec.CPUs),
		// The file server maps the guest's memory.
		"-m", fmt.Sprintf("%dM", spec.Memory>>20),
		"-object", fmt.Sprintf("memory-backend-memfd,id=ram,size=%dM,share=on", spec.Memory>>20),
		"-kernel", spec.Kernel, "-initrd", spec.Initramfs, "-append", commandLine(spec.Arch, can),
		// The firmware then leaves the disks alone.
		"-boot", "strict=on",
		"-chardev", socket("monitor", monitorFD), "-mon", "chardev=monitor,mode=control",

		"-device", virtio("virtio-serial-pci,max_ports=2"),
		"-chardev", socket("console", consoleFD), "-device", "virtconsole,chardev=console",
		"-chardev", socket("control", controlFD), "-device", "virtserialport,chardev=control,name=" + guest.ControlPort,
		"-device", virtio("virtio-rng-pci"),
		"-netdev", fmt.Sprintf("socket,id=link,fd=%d", framesFD),
		"-device", virtio(fmt.Sprintf("virtio-net-pci,netdev=link,mac=%s,host_mtu=%d,rx_queue_size=1024,romfile=", guest.SharedLink.MAC(), can.mtu)),
	}
	for i, share := range spec.Shares() {
		// The queue's size bounds a request's size, since Linux uses one entry for each page.
		args = append(args, "-chardev", socket(share.Tag, firstShareFD+i),
			"-device", fmt.Sprintf("vhost-user-fs-pci,chardev=%s,queue-size=512,tag=%[1]s", share.Tag))
	}
	args = append(args, disk(guest.RootDisk, spec.Root, "read-only=on")...)
	// Without werror=report, a full host disk would silently pause the guest.
	args = append(args, disk(guest.DataDisk, spec.Data, "discard=unmap,werror=report")...)
	if can.seccomp {
		args = append(args, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny")
	}
	return args
}

func hardware(arch string, can features) (machine, accelerator, cpu string) {
	// The emulated models have what Node and its prebuilt modules need, and
	// none of the wide vectors or pointer signing that are slow to emulate.
	machine, cpu = "q35,sata=off,smbus=off,smm=off,vmport=off", "Westmere,+rdrand"
	if arch == "arm64" {
		machine, cpu = "virt,gic-version=max", "cortex-a72"
	}
	switch {
	case can.kvm:
		return machine, "kvm", "host"
	case arch == "amd64" && can.hostArch != "amd64":
		// QEMU uses several threads here only if it can keep x86's memory order.
		return machine, "tcg,tb-size=256", cpu
	}
	return machine, "tcg,thread=multi,tb-size=256", cpu
}

func commandLine(arch string, can features) string {
	words := []string{
		"panic=-1",
		// A pause looks to the guest like a CPU that was stuck.
		"nowatchdog", "rcupdate.rcu_cpu_stall_suppress=1",
	}
	if arch == "amd64" {
		words = append(words, "no_timer_check", "tsc=reliable", "pci=lastbus=0",
			// The guest has no serial port, and no use for a keyboard.
			"8250.nr_uarts=0", "initcall_blacklist=i8042_init")
	}
	if !can.kvm {
		// An emulated CPU has none of the flaws that these guard against.
		words = append(words, "mitigations=off")
	}
	return vmm.CommandLine(guest.TransportSerial, words...)
}

func socket(id string, fd int) string { return fmt.Sprintf("socket,id=%s,fd=%d", id, fd) }

func virtio(device string) string { return device + ",disable-legacy=on" }

// disk returns the arguments that attach a disk image, or none for an empty path. They name
// the format and the protocol, so that QEMU guesses neither from the guest's bytes nor from
// the path.
func disk(serial, path, options string) []string {
	if path == "" {
		return nil
	}
	return []string{
		"-drive", fmt.Sprintf("if=none,id=%s,format=raw,%s,file.driver=file,file.filename=%s", serial, options, strings.ReplaceAll(path, ",", ",,")),
		"-device", virtio(fmt.Sprintf("virtio-blk-pci,drive=%s,serial=%[1]s", serial)),
	}
}
