package image

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

func (a *testArchive) with(c *cache.Cache, packages ...string) (*Image, error) {
	img, err := Ensure(a.t.Context(), c, a.options(packages...))
	if err == nil {
		a.t.Cleanup(img.Release)
	}
	return img, err
}

func archiveWithJq(t *testing.T) *testArchive {
	a := newArchive(t, "arm64")
	a.release["jq"] = testPackage{"1", "Depends: libjq, libc\n", map[string]string{"usr/bin/jq": "jq"}}
	a.release["libjq"] = testPackage{"1", "", map[string]string{"lib/libjq": "library"}}
	a.release["chromium"] = testPackage{version: "1"}
	a.publishRelease()
	return a
}

func TestPackagesExtendACopyOfTheImage(t *testing.T) {
	a, c := archiveWithJq(t), newCache(t, t.TempDir())
	base, err := a.with(c)
	check(t, err)
	a.release["libc-bin"] = testPackage{"2", "", map[string]string{"usr/share/libc-bin/nsswitch.conf": "newer\n"}}
	a.publishRelease()
	img, err := a.with(c, "jq", "chromium")
	check(t, err)
	for name, want := range map[string]string{
		"usr/bin/jq": "jq", "usr/lib/libjq": "library", "usr/bin/bash": "bash", "etc/nsswitch.conf": "newer\n",
		"etc/passwd": describe(t, base, "etc/passwd"), "workspace": "[]",
	} {
		if got := describe(t, img, name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	_, err = os.Stat(img.Kernel())
	check(t, err)
	again, err := a.with(c, "chromium", "jq")
	check(t, err)
	if again.ID != img.ID || a.asked(bashFile) != 1 || a.asked("/jq_1.deb") != 1 || describe(t, base, "usr/bin/jq") != "absent" {
		t.Errorf("the base changed, or something was fetched twice: %q", a.requests)
	}
}

func TestNSSTakesItsRootsFromTheSandbox(t *testing.T) {
	const dir = "usr/lib/aarch64-linux-gnu/"
	a, c := archiveWithJq(t), newCache(t, t.TempDir())
	a.release["chromium"] = testPackage{version: "1", fields: "Depends: libnss3\n"}
	a.release["libnss3"] = testPackage{"1", "", map[string]string{dir + "libnssckbi.so": "built-in roots"}}
	a.release["p11-kit-modules"] = testPackage{"1", "", map[string]string{dir + "pkcs11/p11-kit-trust.so": "the system's roots"}}
	a.publishRelease()
	for name, want := range map[string]string{"chromium": "->pkcs11/p11-kit-trust.so, the system's roots", "jq": "absent, absent"} {
		img, err := a.with(c, name)
		check(t, err)
		if got := describe(t, img, dir+"libnssckbi.so") + ", " + describe(t, img, dir+"pkcs11/p11-kit-trust.so"); got != want {
			t.Errorf("with %s: got %q, want %q", name, got, want)
		}
	}
}

func TestAPackageThatCannotBeHadIsNamed(t *testing.T) {
	a, c := archiveWithJq(t), newCache(t, t.TempDir())
	a.change("/libjq_1.deb", flipBit)
	for name, want := range map[string]string{
		"jqq":              `no package "jqq": did you mean "jq"?`,
		"chromium-browser": `did you mean "chromium"?`,
		"../jq":            "not the name of a Debian package",
		"jq=1\x1b[2J":      "not the name of a Debian package",
		"jq":               "checksum",
	} {
		if _, err := a.with(c, name); !strings.Contains(fmt.Sprint(err, ": ", hint.Of(err)), want) {
			t.Errorf("%q: got %v (%s), want %s", name, err, hint.Of(err), want)
		}
	}
	if layers := c.List(); len(layers) != 1 {
		t.Errorf("the cache has %v", layers)
	}
}

func TestTheImageKnowsItsPython(t *testing.T) {
	a := newArchive(t, "amd64")
	a.release["python3"] = testPackage{version: "3.13.5-1"}
	a.release["python3-pip"] = testPackage{"1", "", map[string]string{
		pipIndexFile: "PyPI = PackageIndex(\"https://index.example.test/\", file_storage_domain=\"files.example.test\")\n",
	}}
	a.publishRelease()
	img, err := a.with(newCache(t, t.TempDir()))
	check(t, err)
	if got := img.PythonIndex(); !slices.Equal(got, []string{"https://index.example.test/", "https://files.example.test/"}) {
		t.Errorf("its index is %q", got)
	}
	for want, fits := range map[string]bool{"3": true, "3.13": true, ">=3.10": true, "3.1": false, "3.13.1": false, "pypy": false} {
		if err := img.CheckPython(want); (err == nil) != fits {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestDamageIsNotCopied(t *testing.T) {
	a, c := archiveWithJq(t), newCache(t, t.TempDir())
	disk := a.mustHave(c).Disk()
	data, err := os.ReadFile(disk)
	check(t, err, os.WriteFile(disk, []byte(strings.Replace(string(data), "patched", "damaged", 1)), 0o644))
	if got := describe(t, a.mustHave(c, "jq"), "usr/lib/libc"); got != "patched" || a.asked(bashFile) != 2 {
		t.Errorf("libc is %s, after %q", got, a.requests)
	}
}
