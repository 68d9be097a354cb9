package runtimes

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fend-dev/fend/vmm/cache"
)

const (
	testRegistry = "https://registry.example.test/"
	testIndex    = `[
		{"version": "v25.1.0", "lts": false, "files": ["linux-x64"]},
		{"version": "v24.10.0", "lts": "Krypton", "files": ["linux-x64", "linux-arm64"]},
		{"version": "v24.9.0", "lts": "Krypton", "files": ["linux-x64"]},
		{"version": "v22.3.0", "lts": "Jod", "files": ["osx-x64-tar"]},
		{"version": "v22.2.0", "lts": "Jod", "files": ["linux-x64"]},
		{"version": "v20.12.0", "lts": "Iron", "files": ["linux-x64"]},
		{"version": "v20.11.1", "lts": "Iron", "files": ["linux-x64"]},
		{"version": "v99.0.0/../x", "lts": "Hostile", "files": ["linux-x64"]}
	]`
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// installation returns the files of a Node, with some that must stay out of an overlay.
func installation(version, program string) map[string]string {
	parts := strings.Split(version, ".")
	return map[string]string{
		nodeProgram:            program,
		headersDir + "/node.h": "",
		headersDir + "/node_version.h": fmt.Sprintf("#define NODE_MAJOR_VERSION %s\n#define NODE_MINOR_VERSION %s\n#define NODE_PATCH_VERSION %s\n"+
			"#define NODE_VERSION_LTS_CODENAME \"Iron\"\n#define NODE_VERSION_IS_RELEASE 1\n", parts[0], parts[1], parts[2]),
		commands["npm"]: "",
		commands["npx"]: "",
		npmDir + "/node_modules/node-gyp/package.json": "",
		npmDir + "/" + registryFiles[0]:                "registry: new Definition('registry', {\n    default: '" + testRegistry + "',",

		"bin/other-tool":                      "canary",
		"etc/npmrc":                           "canary",
		"include/other.h":                     "canary",
		"lib/node_modules/npm-other/index.js": "canary",
		npmDir + "/npmrc":                     "canary",
		npmDir + "/node_modules/x/.npmrc":     "canary",
	}
}

// A testMirror is laid out like the official download site.
type testMirror struct {
	url      string
	requests atomic.Int64
	// editFiles and editSums, if set, change what it serves.
	editFiles func(files map[string]string)
	editSums  func(sums string) string
}

func newMirror(t *testing.T) *testMirror {
	m := &testMirror{}
	mux := http.NewServeMux()
	mux.HandleFunc("/dist/index.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, testIndex) })
	mux.HandleFunc("/dist/{version}/SHASUMS256.txt", func(w http.ResponseWriter, r *http.Request) {
		var sums strings.Builder
		for _, platform := range []string{"linux-arm64", "linux-x64"} {
			name := "node-" + r.PathValue("version") + "-" + platform + ".tar.gz"
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(m.tarball(t, name)), name)
		}
		if m.editSums != nil {
			fmt.Fprint(w, m.editSums(sums.String()))
			return
		}
		fmt.Fprint(w, sums.String())
	})
	mux.HandleFunc("/dist/{version}/{file}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(m.tarball(t, r.PathValue("file")))
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL + "/dist"
	return m
}

// tarball returns a release whose node holds the archive's own name.
func (m *testMirror) tarball(t *testing.T, name string) []byte {
	top := strings.TrimSuffix(name, ".tar.gz")
	files := installation(strings.Split(top, "-")[1][1:], top)
	if m.editFiles != nil {
		m.editFiles(files)
	}
	var b bytes.Buffer
	zipped := gzip.NewWriter(&b)
	w := tar.NewWriter(zipped)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		err := w.WriteHeader(&tar.Header{Name: top + "/" + file, Mode: 0o755, Size: int64(len(files[file]))})
		if _, writeErr := w.Write([]byte(files[file])); err != nil || writeErr != nil {
			t.Error(err, writeErr)
		}
	}
	if err := errors.Join(w.Close(), zipped.Close()); err != nil {
		t.Error(err)
	}
	return b.Bytes()
}

func (m *testMirror) ensure(t *testing.T, c *cache.Cache, opts NodeOptions) (*Node, error) {
	opts.Mirror, opts.Arch = m.url, cmp.Or(opts.Arch, "amd64")
	node, err := EnsureNode(t.Context(), c, opts)
	if err == nil {
		t.Cleanup(node.Release)
	}
	return node, err
}

func newCache(t *testing.T) *cache.Cache {
	c, err := cache.Open(t.TempDir())
	check(t, err)
	return c
}

// contents returns each file of an overlay, and "->target" for each symlink.
func contents(t *testing.T, node *Node) map[string]string {
	t.Helper()
	dir, err := node.Dir(t.Context(), nil)
	check(t, err)
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			files[name] = "->" + target
			return nil
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

// install writes files under a new prefix, and returns a symlink to its node from elsewhere.
func install(t *testing.T, files map[string]string) (link, prefix string) {
	t.Helper()
	prefix = t.TempDir()
	for name, content := range files {
		path := filepath.Join(prefix, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
	}
	link = filepath.Join(t.TempDir(), "node")
	check(t, os.Symlink(filepath.Join(prefix, nodeProgram), link))
	return link, prefix
}

// A testProgram is an ELF file that imports one symbol of one version from one library.
type testProgram struct {
	machine                  elf.Machine
	loader, library, version string
}

var portable = testProgram{elf.EM_X86_64, "/lib64/ld-linux-x86-64.so.2", "libc.so.6", "GLIBC_2.28"}

func (p testProgram) bytes(t *testing.T) string {
	const headerSize, segmentSize, sectionSize, sectionCount = 64, 56, 64, 6
	const start = headerSize + segmentSize + sectionCount*sectionSize
	names := "\x00" + p.loader + "\x00" + p.library + "\x00" + p.version + "\x00"
	at := func(s string) uint32 { return uint32(strings.Index(names, "\x00"+s+"\x00") + 1) }

	var data, file bytes.Buffer
	sections := []elf.Section64{{}}
	add := func(kind elf.SectionType, values ...any) {
		offset := data.Len()
		for _, v := range values {
			check(t, binary.Write(&data, binary.LittleEndian, v))
		}
		sections = append(sections, elf.Section64{Type: uint32(kind), Off: uint64(start + offset), Size: uint64(data.Len() - offset), Link: 1})
	}
	const versionIndex = 2
	add(elf.SHT_STRTAB, []byte(names))
	add(elf.SHT_DYNAMIC, elf.Dyn64{Tag: int64(elf.DT_NEEDED), Val: uint64(at(p.library))})
	add(elf.SHT_DYNSYM, []elf.Sym64{{}, {Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC)}})
	add(elf.SHT_GNU_VERSYM, []uint16{0, versionIndex})
	add(elf.SHT_GNU_VERNEED, []uint16{1, 1}, []uint32{at(p.library), 16, 0, 0}, []uint16{0, versionIndex}, []uint32{at(p.version), 0})
	for _, v := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Machine: uint16(p.machine),
			Phoff: headerSize, Phentsize: segmentSize, Phnum: 1,
			Shoff: headerSize + segmentSize, Shentsize: sectionSize, Shnum: sectionCount, Shstrndx: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_INTERP), Off: start + 1, Filesz: uint64(len(p.loader) + 1)},
		sections,
	} {
		check(t, binary.Write(&file, binary.LittleEndian, v))
	}
	return file.String() + data.String()
}
