package image

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian/debiantest"
)

// describe returns a file's content, "->target" for a symlink, a folder's names in brackets, or "absent".
func describe(t *testing.T, img *Image, name string) string {
	t.Helper()
	dir, err := img.Dir(t.Context(), nil)
	check(t, err)
	path := filepath.Join(dir, name)
	if target, err := os.Readlink(path); err == nil {
		return "->" + target
	}
	if entries, err := os.ReadDir(path); err == nil {
		var names []string
		for _, e := range entries {
			names = append(names, e.Name())
		}
		return "[" + strings.Join(names, " ") + "]"
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return "absent"
	}
	check(t, err)
	return string(content)
}

func TestImageIsAssembledAndConfigured(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		a := newArchive(t, arch)
		img, notices, err := a.ensure(newCache(t, t.TempDir()))
		check(t, err)
		for name, want := range map[string]string{
			"bin":                               "->usr/bin",
			"usr/bin/bash":                      "bash",
			"usr/bin/awk":                       "->mawk",
			"usr/bin/unwanted":                  "absent",
			"usr/lib/libc":                      "patched",
			"usr/lib/locale/C.utf8/LC_CTYPE":    "UTF-8",
			"usr/lib/modules":                   "absent",
			"usr/share/man":                     "absent",
			"usr/share/locale":                  "absent",
			"usr/share/doc/bash":                "[copyright]",
			"usr/local":                         "[]",
			"workspace":                         "[]",
			"home/fend":                         "[]",
			"etc/passwd":                        "root:*:0:0:root:/root:/bin/bash\nfend:*:1000:1000::/home/fend:/bin/bash\n",
			"etc/group":                         "root:*:0:\nfend:*:1000:\n",
			"etc/nsswitch.conf":                 "hosts: files dns\n",
			"etc/resolv.conf":                   "->/run/fend/resolv.conf",
			"etc/ssl/certs/ca-certificates.crt": "->/run/fend/ca-certificates.crt",
		} {
			if got := describe(t, img, name); got != want {
				t.Errorf("%s: %s is %q, want %q", arch, name, got, want)
			}
		}
		roots, err := img.Roots()
		kernel, kernelErr := os.ReadFile(img.Kernel())
		check(t, err, kernelErr)
		if string(roots) != testRoot+"\n" || string(kernel) != a.release["linux-image-6"].files["boot/vmlinuz-6"] || notices != "" {
			t.Errorf("%s: roots %q, kernel %q, notices %q", arch, roots, kernel, notices)
		}
	}
}

func TestBrokenChainLeavesNoImage(t *testing.T) {
	resign := func(edit func(string) string) func(*testArchive) {
		return func(a *testArchive) {
			a.files[releaseFile] = a.sign(edit(a.publish("/debian", "trixie", a.release)), a.key)
		}
	}
	repackage := func(name string, p testPackage) func(*testArchive) {
		return func(a *testArchive) {
			a.release[name] = p
			a.publishRelease()
		}
	}
	forge := func(data []byte) []byte { return bytes.Replace(data, []byte("Hash: yes"), []byte("Hash: no"), 1) }
	for name, tc := range map[string]struct {
		tamper func(*testArchive)
		want   string
	}{
		"tampered InRelease": {func(a *testArchive) { a.change(releaseFile, forge) }, "no good signature"},
		"tampered security":  {func(a *testArchive) { a.change(securityFile, forge) }, "no good signature"},
		"unknown key":        {func(a *testArchive) { a.key = debiantest.NewKey(a.t) }, "no good signature"},
		"unsigned":           {func(a *testArchive) { a.files[releaseFile] = []byte(a.publish("/debian", "trixie", a.release)) }, "not signed"},
		"other suite":        {func(a *testArchive) { a.files[releaseFile] = a.files[securityFile] }, `for "trixie-security"`},
		"expired":            {resign(func(s string) string { return "Valid-Until: Wed, 1 Jan 2020 00:00:00 UTC\n" + s }), "expired"},
		"unreadable expiry":  {resign(func(s string) string { return "Valid-Until: soon\n" + s }), "Valid-Until"},
		"other architecture": {resign(func(s string) string { return strings.ReplaceAll(s, "arm64", "s390x") }), "no packages for arm64"},
		"tampered index":     {func(a *testArchive) { a.change("/trixie/main/", flipBit) }, "checksum"},
		"tampered package":   {func(a *testArchive) { a.change(bashFile, flipBit) }, "checksum"},
		"missing package":    {func(a *testArchive) { a.change(bashFile, remove) }, "404"},
		"unmet dependency":   {repackage("git", testPackage{version: "1", fields: "Depends: libc (>= 2)\n"}), "git needs libc"},
		"climbing path":      {repackage("git", testPackage{"1", "", map[string]string{"../outside": ""}}), "not a path inside"},
		"path through link":  {repackage("git", testPackage{"1", "", map[string]string{"a": "->/tmp", "a/outside": ""}}), "not a folder"},
		"compressed kernel":  {repackage("linux-image-6", testPackage{"1", "", map[string]string{"boot/vmlinuz": "\x1f\x8b"}}), "uncompressed"},
	} {
		t.Run(name, func(t *testing.T) {
			a, c := newArchive(t, "arm64"), newCache(t, t.TempDir())
			tc.tamper(a)
			if _, _, err := a.ensure(c); err == nil || !strings.Contains(err.Error(), tc.want) || len(c.List()) != 0 {
				t.Errorf("got %v and layers %v, want %q and none", err, c.List(), tc.want)
			}
			if _, _, err := newArchive(t, "arm64").ensure(c); err != nil {
				t.Errorf("from a sound mirror afterwards: %v", err)
			}
		})
	}
}

func TestImperfectMirrorStillServes(t *testing.T) {
	for name, tc := range map[string]struct {
		change       func(*testArchive)
		notice, libc string
	}{
		"expired security": {func(a *testArchive) { a.publishSecurity(time.Now().Add(-time.Hour)) }, "expired", "flawed"},
		"no security":      {func(a *testArchive) { a.change("/debian-security/", remove) }, "404", "flawed"},
		"no updates":       {func(a *testArchive) { a.change(updatesFile, remove) }, "stable updates", "patched"},
		"no by-hash":       {func(a *testArchive) { a.change("/by-hash/", remove) }, "", "patched"},
		"index in flux":    {func(a *testArchive) { a.change("/Packages.xz", flipBit) }, "", "patched"},
		"a second signer": {func(a *testArchive) {
			a.files[releaseFile] = a.sign(a.publish("/debian", "trixie", a.release), debiantest.NewKey(a.t), a.key)
		}, "", "patched"},
		"text outside the signature": {func(a *testArchive) {
			a.change(releaseFile, func(b []byte) []byte { return slices.Concat([]byte("Codename: x\n\n"), b, []byte("\nCodename: x\n")) })
		}, "", "patched"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newArchive(t, "amd64")
			tc.change(a)
			img, notices, err := a.ensure(newCache(t, t.TempDir()))
			check(t, err)
			if libc := describe(t, img, "usr/lib/libc"); libc != tc.libc || !strings.Contains(notices, tc.notice) || tc.notice == "" && notices != "" {
				t.Errorf("libc is %s, with notices %q; want %s and %q", libc, notices, tc.libc, tc.notice)
			}
		})
	}
}

func TestDroppedConnectionIsResumed(t *testing.T) {
	a := newArchive(t, "amd64")
	a.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != bashFile || r.Header.Get("Range") != "" {
			return false
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(a.files[bashFile])))
		_, _ = w.Write(a.files[bashFile][:100])
		return true
	}
	img, _, err := a.ensure(newCache(t, t.TempDir()))
	check(t, err)
	if a.asked(bashFile+" bytes=100-") != 1 || describe(t, img, "usr/bin/bash") != "bash" {
		t.Errorf("not resumed: %q", a.requests)
	}
}

func TestCancelledBuildLeavesNoImage(t *testing.T) {
	for _, step := range []string{"Contacting", "Reading", "Downloading Debian", "Writing"} {
		a, c := newArchive(t, "amd64"), newCache(t, t.TempDir())
		ctx, cancel := context.WithCancel(t.Context())
		opts := a.options()
		opts.Progress = func(p cache.Progress) {
			if strings.HasPrefix(p.Step.String(), step) {
				cancel()
			}
		}
		_, err := Ensure(ctx, c, opts)
		cancel()
		if !errors.Is(err, context.Canceled) || len(c.List()) != 0 {
			t.Errorf("%s: got %v and layers %v", step, err, c.List())
		}
		_, _, err = a.ensure(c)
		check(t, err)
	}
}

func TestConcurrentAndLaterCallsShareOneBuild(t *testing.T) {
	a, dir := newArchive(t, "amd64"), t.TempDir()
	var images [3]*Image
	var errs [3]error
	var group sync.WaitGroup
	for i := range 2 {
		c := newCache(t, dir)
		group.Go(func() { images[i], _, errs[i] = a.ensure(c) })
	}
	group.Wait()
	before := a.asked("")
	images[2], _, errs[2] = a.ensure(newCache(t, dir))
	check(t, errs[:]...)
	if images[0].ID != images[1].ID || images[0].ID != images[2].ID || a.asked(releaseFile) != 1 || a.asked("") != before {
		t.Errorf("more than one build: %q", a.requests)
	}
}

func TestOnlyDebiansKeysArePinned(t *testing.T) {
	a := newArchive(t, "amd64")
	_, err := Ensure(t.Context(), newCache(t, t.TempDir()), Options{Arch: a.arch, Mirror: a.url})
	if err == nil || !strings.Contains(err.Error(), "no good signature") || !strings.Contains(hint.Of(err), "debian_mirror") {
		t.Errorf("got %v (hint %q)", err, hint.Of(err))
	}
}

// listCpio returns "MODE NAME" for each entry of an archive, and the content of init.
func listCpio(t *testing.T, path string) (entries []string, init string) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	for at := 0; at < len(data); {
		field := func(i int) int {
			n, err := strconv.ParseInt(string(data[at+6+8*i:][:8]), 16, 64)
			check(t, err)
			return int(n)
		}
		mode, size, nameSize := field(1), field(6), field(11)
		name := string(data[at+110:][:nameSize-1])
		entries = append(entries, strconv.FormatInt(int64(mode), 8)+" "+name)
		at = (at + 110 + nameSize + 3) &^ 3
		if name == "init" {
			init = string(data[at:][:size])
		}
		at = (at + size + 3) &^ 3
	}
	return entries, init
}

func TestInitramfsFollowsTheAgent(t *testing.T) {
	img, _, err := newArchive(t, "amd64").ensure(newCache(t, t.TempDir()))
	check(t, err)
	agent := filepath.Join(t.TempDir(), "agent")
	if _, err := img.Initramfs(agent); hint.Of(err) == "" {
		t.Errorf("with no agent: got %v and no remedy", err)
	}
	want := []string{
		"40755 dev", "40755 proc", "40755 sys", "40755 newroot", "20600 dev/console", "100755 init",
		"40755 modules", "100644 modules/01-virtio_blk.ko", "100644 modules/02-failover.ko", "100644 modules/03-net_failover.ko",
		"100644 modules/04-virtio_net.ko", "100644 modules/05-virtio_rng.ko",
		"40755 modules/vsock", "100644 modules/vsock/01-vsock.ko", "100644 modules/vsock/02-common.ko",
		"100644 modules/vsock/03-vmw_vsock_virtio_transport.ko", "100644 modules/vsock/04-vsock_loopback.ko", "0 TRAILER!!!",
	}
	for i, program := range []string{"first", "other", "the last"} {
		check(t, os.WriteFile(agent, []byte(program), 0o700), os.Chtimes(agent, time.Time{}, time.Unix(int64(i), 0)))
		path, err := img.Initramfs(agent)
		again, againErr := img.Initramfs(agent)
		check(t, err, againErr)
		if entries, init := listCpio(t, path); !slices.Equal(entries, want) || init != program || again != path {
			t.Errorf("%s, then %s: init %q, entries %q", path, again, init, entries)
		}
	}
}

func BenchmarkEnsureCached(b *testing.B) {
	a, c := newArchive(b, "amd64"), newCache(b, b.TempDir())
	_, _, err := a.ensure(c)
	check(b, err)
	for b.Loop() {
		img, err := Ensure(b.Context(), c, Options{Arch: a.arch, Mirror: a.url})
		check(b, err)
		img.Release()
	}
}
