//go:build linux

package image_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/vmm/image/debian"
	"github.com/fend-dev/fend/vmm/image/debian/debiantest"
)

// trustingBin returns a folder of fend's programs that trust key in place of Debian's keys.
func trustingBin(t *testing.T, key *openpgp.Entity) string {
	t.Helper()
	dir := t.TempDir()
	var public bytes.Buffer
	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	harness.Check(t, err)
	harness.Check(t, key.Serialize(armored))
	harness.Check(t, armored.Close())
	replace := map[string]string{}
	pinned, _ := filepath.Glob(harness.Repo + "/vmm/image/debian/keys/*.asc")
	for _, path := range pinned {
		replace[path] = dir + "/key.asc"
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	harness.Check(t, os.WriteFile(dir+"/key.asc", public.Bytes(), 0o644))
	harness.Check(t, os.WriteFile(dir+"/overlay.json", overlay, 0o644))
	t.Setenv("GOFLAGS", "-overlay="+dir+"/overlay.json")
	harness.Check(t, harness.BuildProgram(dir+"/fend-helper", "./cmd/fend-helper", runtime.GOARCH, ""))
	harness.Start(t, exec.Command("cp", harness.Bin+"/fend", harness.Bin+"/fend-agent-linux-"+runtime.GOARCH, dir)).Wait(t).Expect(t, 0)
	return dir
}

// A mirror serves parts of the suite's image as packages, so that the images built of them boot.
type mirror struct {
	url string
	key *openpgp.Entity
	// layer is the folder of the suite's image.
	layer string

	mu    sync.Mutex
	files map[string][]byte
	date  time.Time
	// stalled, unless nil, hears of each request for a package, which then gets no answer.
	stalled chan struct{}
}

func newMirror(t *testing.T, key *openpgp.Entity) *mirror {
	t.Helper()
	m := &mirror{key: key, layer: layersOf(t, harness.Cache, imageName)[0], files: map[string][]byte{}, date: time.Now().Add(-time.Hour)}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL + "/debian"

	packages := []debiantest.Package{{Name: "bash", Version: "1", Tar: m.userland(t)}}
	for line := range strings.Lines(read(t, m.layer+"/packages.txt")) {
		if name, _, _ := strings.Cut(line, " "); name != "bash" {
			packages = append(packages, debiantest.Package{Name: name, Version: "1"})
		}
	}
	m.publish(t, "/debian", debian.Codename, packages...)
	m.publish(t, "/debian", debian.UpdatesSuite)
	m.patch(t, "1", true)
	return m
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	data, ok := m.files[r.URL.Path]
	stalled := m.stalled
	m.mu.Unlock()
	switch {
	case !ok:
		http.NotFound(w, r)
	case stalled != nil && strings.Contains(r.URL.Path, "/pool/git_"):
		close(stalled)
		<-r.Context().Done()
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// stall holds up the next download of git, and returns a channel that is closed when it has begun.
func (m *mirror) stall(on bool) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stalled = nil; on {
		m.stalled = make(chan struct{})
	}
	return m.stalled
}

func (m *mirror) publish(t *testing.T, root, name string, packages ...debiantest.Package) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.date = m.date.Add(time.Second)
	text := debiantest.Suite{Root: root, Name: name, Arch: runtime.GOARCH, Date: m.date, Packages: packages}.Publish(t, m.files)
	m.files[root+"/dists/"+name+"/InRelease"] = debiantest.Sign(t, text, m.key)
}

// patch publishes security updates that write version to /etc/patch, with a kernel that boots or does not.
func (m *mirror) patch(t *testing.T, version string, boots bool) {
	m.publish(t, "/debian-security", debian.SecuritySuite,
		debiantest.Package{Name: "git", Version: "2." + version, Tar: tarOf(t, map[string]string{"etc/patch": version + "\n"})},
		debiantest.Package{Name: "linux-image-cloud-" + runtime.GOARCH, Version: "2." + version, Fields: "Depends: linux-image-" + version + "\n"},
		debiantest.Package{Name: "linux-image-" + version, Version: "2." + version, Tar: m.kernel(t, boots)})
}

func tarOf(t *testing.T, files map[string]string) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for name, content := range files {
		harness.Check(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := w.Write([]byte(content))
		harness.Check(t, err)
	}
	harness.Check(t, w.Close())
	return b.Bytes()
}

var needless = regexp.MustCompile(`^usr/(include|libexec|lib/(gcc|git-core|python.*)|share/(perl.*|doc|zoneinfo))$|/perl|\.a$|/(python3|git|.*-linux-gnu-.*|lib(.*san|icu.*)\.so.*)$`)

func (m *mirror) userland(t *testing.T) []byte {
	var b bytes.Buffer
	w, root := tar.NewWriter(&b), os.DirFS(m.layer+"/root")
	harness.Check(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if skip := needless.MatchString(name); err == nil && skip && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || skip || entry.IsDir() {
			return err
		}
		header, content := tar.Header{Name: name, Mode: 0o755}, ""
		if header.Linkname, err = fs.ReadLink(root, name); err == nil {
			header.Typeflag = tar.TypeSymlink
		} else {
			content = read(t, m.layer+"/root/"+name)
		}
		header.Size = int64(len(content))
		harness.Check(t, w.WriteHeader(&header))
		_, err = w.Write([]byte(content))
		return err
	}))
	harness.Check(t, w.Close())
	return b.Bytes()
}

// kernel packs the suite's kernel, with the modules of its initramfs. One that must not boot lacks the module for disks.
func (m *mirror) kernel(t *testing.T, boots bool) []byte {
	files := map[string]string{"boot/vmlinuz": read(t, m.layer+"/kernel")}
	archive := read(t, m.layer+"/modules.cpio")
	for at := 0; at < len(archive); {
		size, _ := strconv.ParseInt(archive[at+54:][:8], 16, 64)
		nameSize, _ := strconv.ParseInt(archive[at+94:][:8], 16, 64)
		_, module, isModule := strings.Cut(path.Base(archive[at+110:][:nameSize-1]), "-")
		at = (at + 110 + int(nameSize) + 3) &^ 3
		if isModule && (boots || module != "virtio_blk.ko") {
			files["usr/lib/modules/"+module+".xz"] = string(debiantest.Compress(t, []byte(archive[at:][:size])))
		}
		at = (at + int(size) + 3) &^ 3
	}
	for name := range strings.FieldsSeq(`virtio_pci virtio_blk virtio_net virtio_console virtio_rng fuse virtiofs ext4 erofs macvlan
		inet_diag tcp_diag udp_diag vsock vmw_vsock_virtio_transport vsock_loopback`) {
		if files["usr/lib/modules/"+name+".ko.xz"] == "" {
			files["usr/lib/modules/modules.builtin"] += name + ".ko\n"
		}
	}
	return tarOf(t, files)
}
