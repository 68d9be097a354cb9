package qemu

import (
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/vmm"
)

func exampleSpec(arch string) vmm.Spec {
	return vmm.Spec{
		Arch: arch, CPUs: 3, Memory: 1536 << 20,
		Kernel: "/cache/a,b/kernel", Initramfs: "/cache/a,b/initramfs",
		Root: "/cache/root", Layers: "/cache/layers", Data: "/state/é ,read-only=on/data",
		Workspace: "/home/ada/shop", RunDir: "/state/run",
	}
}

func valuesOf(args []string, flag string) (values []string) {
	for i, arg := range args {
		if arg == flag {
			values = append(values, args[i+1])
		}
	}
	return values
}

func TestOnlyTheDataDiskIsWritableAndCommasAreEscaped(t *testing.T) {
	args := arguments(exampleSpec("amd64"), features{})
	want := []string{
		"if=none,id=fend-root,format=raw,read-only=on,file.driver=file,file.filename=/cache/root",
		"if=none,id=fend-data,format=raw,discard=unmap,werror=report,file.driver=file,file.filename=/state/é ,,read-only=on/data",
	}
	if got := valuesOf(args, "-drive"); !slices.Equal(got, want) {
		t.Errorf("drives = %q, want %q", got, want)
	}
	if got := valuesOf(args, "-kernel"); got[0] != "/cache/a,b/kernel" {
		t.Errorf("kernel = %q, but QEMU takes this path as it is", got)
	}
}

func TestAcceleratorFollowsHostAndGuest(t *testing.T) {
	for _, c := range []struct {
		arch             string
		can              features
		accelerator, cpu string
	}{
		{"amd64", features{hostArch: "amd64", kvm: true}, "kvm", "host"},
		{"arm64", features{hostArch: "arm64", kvm: true}, "kvm", "host"},
		{"amd64", features{hostArch: "amd64"}, "tcg,thread=multi,tb-size=256", "Westmere,+rdrand"},
		{"arm64", features{hostArch: "amd64"}, "tcg,thread=multi,tb-size=256", "cortex-a72"},
		{"amd64", features{hostArch: "arm64"}, "tcg,tb-size=256", "Westmere,+rdrand"},
	} {
		args := arguments(exampleSpec(c.arch), c.can)
		if accelerator, cpu := valuesOf(args, "-accel")[0], valuesOf(args, "-cpu")[0]; accelerator != c.accelerator || cpu != c.cpu {
			t.Errorf("%s on %+v: %s with %s, want %s with %s", c.arch, c.can, accelerator, cpu, c.accelerator, c.cpu)
		}
		line := valuesOf(args, "-append")[0]
		if !strings.HasSuffix(line, " -- serial") || strings.Contains(line, "mitigations=off") == c.can.kvm {
			t.Errorf("%s on %+v: command line %q", c.arch, c.can, line)
		}
	}
}

func TestQEMUReachesTheHostOnlyThroughInheritedSockets(t *testing.T) {
	spec := exampleSpec("amd64")
	args := arguments(spec, features{seccomp: true})
	for _, backend := range append(valuesOf(args, "-chardev"), valuesOf(args, "-netdev")...) {
		if !strings.HasPrefix(backend, "socket,") || !strings.Contains(backend, ",fd=") {
			t.Errorf("back end %q is not an inherited socket", backend)
		}
	}
	for _, word := range []string{"vsock", spec.Workspace, spec.RunDir} {
		if strings.Contains(strings.Join(args, " "), word) {
			t.Errorf("the arguments mention %q", word)
		}
	}
	if len(valuesOf(args, "-sandbox")) != 1 || len(valuesOf(arguments(spec, features{}), "-sandbox")) != 0 {
		t.Error("-sandbox must be passed exactly where QEMU has it")
	}
}
