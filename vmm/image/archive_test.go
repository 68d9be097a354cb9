package image

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian/debiantest"
)

const (
	releaseFile  = "/debian/dists/trixie/InRelease"
	securityFile = "/debian-security/dists/trixie-security/InRelease"
	updatesFile  = "/debian/dists/trixie-updates/InRelease"
	bashFile     = "/debian/pool/bash_1.deb"
	testRoot     = "-----BEGIN CERTIFICATE-----\nroot\n-----END CERTIFICATE-----"
)

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A testPackage has its files by name; a content of "->target" makes a symlink.
type testPackage struct {
	version, fields string
	files           map[string]string
}

// A testArchive is a small signed archive on a web server.
type testArchive struct {
	t       testing.TB
	arch    string
	key     *openpgp.Entity
	url     string
	release map[string]testPackage
	// updates and security are the other suites, and date is what the next InRelease says.
	updates, security map[string]testPackage
	date              time.Time

	mu       sync.Mutex
	files    map[string][]byte
	requests []string
	// intercept may answer a request itself.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newArchive(t testing.TB, arch string) *testArchive {
	a := &testArchive{t: t, arch: arch, key: debiantest.NewKey(t), files: map[string][]byte{}, release: testPackages(t, arch)}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL + "/debian"
	a.date, a.updates = time.Now().Add(-100*24*time.Hour), map[string]testPackage{}
	a.security = map[string]testPackage{
		"libc": {"1+u1", "", map[string]string{"usr/lib/libc": "patched", "usr/lib/locale/C.utf8/LC_CTYPE": "UTF-8"}},
		"bash": {version: "1~older"},
	}
	a.publishAll()
	return a
}

// publishAll signs every suite, a day later than the last time.
func (a *testArchive) publishAll() {
	a.date = a.date.Add(24 * time.Hour)
	a.publishRelease()
	a.files[updatesFile] = a.sign(a.publish("/debian", "trixie-updates", a.updates), a.key)
	a.publishSecurity(time.Now().Add(24 * time.Hour))
}

func (a *testArchive) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, strings.TrimSpace(r.URL.Path+" "+r.Header.Get("Range")))
	if a.intercept != nil && a.intercept(w, r) {
		return
	}
	if data, ok := a.files[r.URL.Path]; ok {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		return
	}
	http.NotFound(w, r)
}

// asked counts the requests whose path and range end in suffix.
func (a *testArchive) asked(suffix string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(a.requests), func(r string) bool { return !strings.HasSuffix(r, suffix) }))
}

func (a *testArchive) options(packages ...string) Options {
	return Options{Arch: a.arch, Mirror: a.url, Packages: packages, keys: openpgp.EntityList{a.key}}
}

func (a *testArchive) ensure(c *cache.Cache) (img *Image, notices string, err error) {
	opts := a.options()
	opts.Progress = func(p cache.Progress) {
		if p.Notice != nil {
			notices += p.Notice.Message().Text
		}
	}
	img, err = Ensure(a.t.Context(), c, opts)
	if err == nil {
		a.t.Cleanup(img.Release)
	}
	return img, notices, err
}

func testPackages(t testing.TB, arch string) map[string]testPackage {
	packages := map[string]testPackage{}
	for _, name := range wanted {
		packages[name] = testPackage{version: "1"}
	}
	kernel := map[string]string{
		"boot/vmlinuz-6": strings.Repeat(" ", 0x38) + "ARMd" + strings.Repeat(" ", 0x202-0x3c) + "HdrS",
		"usr/lib/modules/6/modules.builtin": "kernel/virtio_pci.ko\nkernel/virtio_console.ko\nkernel/fuse.ko\nkernel/virtiofs.ko\n" +
			"kernel/ext4.ko\nkernel/erofs.ko\nkernel/macvlan.ko\nkernel/inet_diag.ko\nkernel/tcp_diag.ko\nkernel/udp_diag.ko\n",
	}
	for name, depends := range map[string]string{
		"virtio_blk": "", "virtio-rng": "", "virtio_net": "net_failover,virtio_pci", "net_failover": "failover", "failover": "",
		"vsock": "", "vmw_vsock_virtio_transport": "common,vsock", "vsock_loopback": "common", "common": "vsock", "unused": "",
	} {
		kernel["usr/lib/modules/6/kernel/"+name+".ko.xz"] = string(debiantest.Compress(t, testModule(t, depends)))
	}
	maps.Copy(packages, map[string]testPackage{
		"linux-image-cloud-" + arch: {version: "1", fields: "Depends: linux-image-6 (= 1)\n"},
		"linux-image-6":             {"1", "Depends: kmod, initramfs-tools | other\n", kernel},
		"bash": {"1", "Pre-Depends: libc (>= 1)\nDepends: debconf\n", map[string]string{
			"bin/bash": "bash", "usr/share/man/bash.1": "", "usr/share/doc/bash/README": "", "usr/share/doc/bash/copyright": "free",
			"usr/share/locale/de/bash.mo": "", "usr/local/share/file": "",
		}},
		"libc":     {"1", "", map[string]string{"usr/lib/libc": "flawed", "usr/lib/locale/C.utf8/LC_CTYPE": "UTF-8"}},
		"unwanted": {"1", "", map[string]string{"usr/bin/unwanted": ""}},
		"libc-bin": {"1", "", map[string]string{"usr/share/libc-bin/nsswitch.conf": "hosts: files dns\n"}},
		"base-passwd": {"1", "", map[string]string{
			"usr/share/base-passwd/passwd.master": "root:*:0:0:root:/root:/bin/bash\n", "usr/share/base-passwd/group.master": "root:*:0:\n",
		}},
		"ca-certificates": {"1", "", map[string]string{"usr/share/ca-certificates/mozilla/Root.crt": testRoot}},
	})
	return packages
}

// testModule returns an ELF object whose one section, .modinfo, also names the sections.
func testModule(t testing.TB, depends string) []byte {
	info := "\x00.modinfo\x00depends=" + depends + "\x00"
	const size = 64
	var b bytes.Buffer
	check(t,
		binary.Write(&b, binary.LittleEndian, elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Shoff: size, Shentsize: size, Shnum: 2, Shstrndx: 1,
		}),
		binary.Write(&b, binary.LittleEndian, []elf.Section64{{}, {Name: 1, Type: uint32(elf.SHT_STRTAB), Off: 3 * size, Size: uint64(len(info))}}),
	)
	return append(b.Bytes(), info...)
}

func (p testPackage) tar(t testing.TB) []byte {
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	for _, file := range slices.Sorted(maps.Keys(p.files)) {
		content := p.files[file]
		header := tar.Header{Name: "./" + file, Mode: 0o644, Size: int64(len(content))}
		if target, ok := strings.CutPrefix(content, "->"); ok {
			header.Typeflag, header.Linkname, header.Size, content = tar.TypeSymlink, target, 0, ""
		}
		check(t, w.WriteHeader(&header))
		_, err := w.Write([]byte(content))
		check(t, err)
	}
	check(t, w.Close())
	if len(p.files) == 0 {
		return files.Bytes()
	}
	return debiantest.Compress(t, files.Bytes())
}

func (a *testArchive) publishRelease() {
	a.files[releaseFile] = a.sign(a.publish("/debian", "trixie", a.release), a.key)
}

func (a *testArchive) publishSecurity(until time.Time) {
	text := a.publish("/debian-security", "trixie-security", a.security)
	a.files[securityFile] = a.sign("Valid-Until: "+until.UTC().Format(time.RFC1123)+"\n"+text, a.key)
}

// publish serves a suite's packages and index, and returns the text for its InRelease.
func (a *testArchive) publish(root, suite string, packages map[string]testPackage) string {
	s := debiantest.Suite{Root: root, Name: suite, Arch: a.arch, Date: a.date}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		p := packages[name]
		s.Packages = append(s.Packages, debiantest.Package{Name: name, Version: p.version, Fields: p.fields, Tar: p.tar(a.t)})
	}
	return s.Publish(a.t, a.files)
}

func (a *testArchive) sign(text string, signers ...*openpgp.Entity) []byte {
	return debiantest.Sign(a.t, text, signers...)
}

// change edits each served file whose path contains part. A nil result removes it.
func (a *testArchive) change(part string, edit func([]byte) []byte) {
	for path, data := range a.files {
		if !strings.Contains(path, part) {
			continue
		}
		if a.files[path] = edit(slices.Clone(data)); a.files[path] == nil {
			delete(a.files, path)
		}
	}
}

func remove([]byte) []byte { return nil }

func flipBit(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func newCache(t testing.TB, dir string) *cache.Cache {
	c, err := cache.Open(dir)
	check(t, err)
	return c
}
