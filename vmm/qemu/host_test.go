package qemu

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm"
)

func fakeHost(arch, cpuInfo, osRelease string, kvmErr error) host {
	return host{
		os: "linux", arch: arch, openKVM: func() error { return kvmErr },
		cpuInfo: func() string { return cpuInfo }, osRelease: func() string { return osRelease },
	}
}

func TestKVMIsUsedOnlyWhereItCanRunAGuest(t *testing.T) {
	const capable = "flags\t\t: fpu vmx sse2\n"
	for name, c := range map[string]struct {
		host         host
		arch, remedy string
	}{
		"intel":              {fakeHost("amd64", capable, "", nil), "amd64", ""},
		"amd":                {fakeHost("amd64", "flags\t: fpu svm\nbugs\t:", "", nil), "amd64", ""},
		"arm":                {fakeHost("arm64", "", "", nil), "arm64", ""},
		"opens without flag": {fakeHost("amd64", "flags\t: fpu svm_lock\n", "", nil), "amd64", "nested"},
		"no device":          {fakeHost("arm64", "", "", fs.ErrNotExist), "arm64", "firmware"},
		"no permission":      {fakeHost("amd64", capable, "", fs.ErrPermission), "amd64", "usermod -aG kvm"},
		"foreign guest":      {fakeHost("amd64", capable, "", nil), "arm64", "architecture"},
	} {
		d := &driver{Options{Arch: c.arch}, c.host}
		need := d.Needs()[1]
		if want := c.remedy == ""; need.Met != want || d.Info().Accelerated != want || !need.Optional || !strings.Contains(need.Remedy, c.remedy) {
			t.Errorf("%s: %+v, want the remedy %q", name, need, c.remedy)
		}
	}
}

func TestMissingQEMUNamesTheInstallCommand(t *testing.T) {
	for _, c := range []struct{ osRelease, arch, want string }{
		{"VERSION_ID=\"13\"\nID=debian\n", "amd64", "sudo apt-get install qemu-system-x86`"},
		{"ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n", "arm64", "sudo apt-get install qemu-system-arm`"},
		{"ID=fedora\n", "amd64", "sudo dnf install qemu-system-x86-core`"},
		{"ID=\"opensuse-leap\"\nID_LIKE=\"suse opensuse\"\n", "amd64", "sudo zypper install qemu-x86`"},
		{"", "arm64", "provides qemu-system-aarch64"},
		{"", "riscv64", "amd64 or arm64"},
	} {
		err := vmm.Usable(&driver{Options{Arch: c.arch}, fakeHost("amd64", "", c.osRelease, nil)})
		if !strings.Contains(hint.Of(err), c.want) {
			t.Errorf("%q: %v, with the remedy %q; want %q", c.osRelease, err, hint.Of(err), c.want)
		}
	}
}
