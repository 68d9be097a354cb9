package vzhost

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm"
)

func TestStartNamesWhatIsWrong(t *testing.T) {
	signed := func(plist string, err error) func(*driver, *vmm.Spec) {
		return func(d *driver, _ *vmm.Spec) {
			d.host.entitlements = func(string) ([]byte, error) { return []byte(plist), err }
		}
	}
	for want, spoil := range map[string]func(*driver, *vmm.Spec){
		"not a Mac":                func(d *driver, _ *vmm.Spec) { d.host.macOS = "" },
		"13 or later: macOS 12.7":  func(d *driver, _ *vmm.Spec) { d.host.macOS = "12.7" },
		"kern.hv_support is 0":     func(d *driver, _ *vmm.Spec) { d.host.hypervisor = false },
		"under Rosetta":            func(d *driver, _ *vmm.Spec) { d.host.translated, d.host.hypervisor = true, false },
		"missing or not a program": func(d *driver, _ *vmm.Spec) { d.Program += "-gone" },
		"signed without":           signed("<key>com.apple.security.virtualization</key><false/>", nil),
		"signature: not signed":    signed("", errors.New("not signed")),
		"uncompressed arm64 Image": func(_ *driver, s *vmm.Spec) { s.Kernel = s.Root },
		"not a bzImage":            func(d *driver, s *vmm.Spec) { d.host.arch, s.Arch = "amd64", "amd64" },
		"not a multiple of 4096":   func(_ *driver, s *vmm.Spec) { s.Root = s.Data },
	} {
		d, spec := setUp(t, "")
		spoil(d, &spec)
		if _, err := d.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) || hint.Of(err) == "" {
			t.Errorf("got %v with the remedy %q, want %q and a remedy", err, hint.Of(err), want)
		}
	}
}

func TestConfigurationPadsAndProtectsDisks(t *testing.T) {
	_, spec := setUp(t, "")
	config, err := configure(spec, host{arch: "arm64"})
	must(t, err)
	for _, disk := range config.Disks {
		if disk.ReadOnly == (disk.Path == spec.Data) {
			t.Errorf("%+v: only the data disk is writable", disk)
		}
	}
	if data, _ := os.ReadFile(spec.Data); len(data) != 2*diskBlock || data[diskBlock] != 'x' {
		t.Errorf("the data disk has %d bytes, or lost its last", len(data))
	}
	for _, share := range config.Shares {
		if share.ReadOnly == (share.Dir == spec.Workspace) {
			t.Errorf("%+v: only the project is writable", share)
		}
	}
	if len(config.Disks) != 2 || len(config.Shares) != 2 || !regexp.MustCompile(` arm64.nosme .*-- vsock$`).MatchString(config.CommandLine) {
		t.Errorf("config = %+v", config)
	}
	if _, err := configure(spec, host{arch: "amd64"}); err == nil {
		t.Error("an Intel Mac took an arm64 guest")
	}
}

func TestSignatureIsReadOnceForEachProgram(t *testing.T) {
	d, reads := onAMac(t.TempDir()+"/fend-vm"), 0
	read := d.host.entitlements
	d.host.entitlements = func(program string) ([]byte, error) { reads++; return read(program) }
	for want := 1; want <= 2; want++ {
		must(t, os.WriteFile(d.Program+".new", nil, 0o700), os.Rename(d.Program+".new", d.Program), vmm.Usable(d), vmm.Usable(d))
		if reads != want {
			t.Errorf("%d reads of %d programs", reads, want)
		}
	}
}

func TestDataDiskIsExcludedFromBackups(t *testing.T) {
	d, spec := setUp(t, "")
	if err := unix.Setxattr(spec.Kernel, backupAttribute, []byte("x"), 0); err != nil {
		t.Skip("the temporary folder has no extended attributes:", err)
	}
	start(t, d, spec)
	value := make([]byte, 100)
	n, err := unix.Getxattr(spec.Data, backupAttribute, value)
	if err != nil || !strings.HasPrefix(string(value[:n]), "bplist00_\x10\x11com.apple.backupd") {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestEachOfTwoVMsGetsPartOfTheSystemsDescriptors(t *testing.T) {
	for _, c := range []struct{ process, system, want int }{{0, 0, 7680}, {61_440, 122_880, 30_720}, {2000, 122_880, 2000}} {
		if got := (&driver{host: host{processFiles: c.process, systemFiles: c.system}}).Info().Descriptors.PerVM(2); got != c.want {
			t.Errorf("with %d for a process and %d in all: %d, want %d", c.process, c.system, got, c.want)
		}
	}
}

// Go refuses to build fend-vm if the main module names another version of a
// module that vz needs, and only a Mac would find that out.
func TestFendVMsRequirementsAgreeWithTheMainModule(t *testing.T) {
	outer, outerErr := os.ReadFile("../../go.mod")
	inner, innerErr := os.ReadFile("../vz/go.mod")
	sums, err := os.ReadFile("../vz/go.sum")
	must(t, outerErr, innerErr, err)
	for _, line := range regexp.MustCompile(`(?m)^(?:\t|go )(\S+ )?v?\d\S+`).FindAllString(string(inner), -1) {
		requirement := strings.TrimSpace(line)
		name, _, _ := strings.Cut(requirement, " ")
		if theirs := regexp.MustCompile(`(?m)^\t?` + regexp.QuoteMeta(name) + ` \S+`).Find(outer); theirs != nil && strings.TrimSpace(string(theirs)) != requirement {
			t.Errorf("vmm/vz/go.mod has %q and go.mod has %q: make them agree, and update vmm/vz/go.sum", requirement, theirs)
		}
		if name != "go" && name != "github.com/fend-dev/fend" && !strings.Contains(string(sums), requirement+" h1:") {
			t.Errorf("vmm/vz/go.sum lacks %s", requirement)
		}
	}
}
