// Package gitrepo reads a git repository's files on the host. It never runs git, because a
// repository's configuration can make git run commands, and the host may have no git. Start
// at [Repo].
package gitrepo

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sort"
	"strings"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/textfile"
)

const (
	maxRefSize = 4096
	// maxScanned bounds the reading of packed-refs and of an index.
	maxScanned = 256 << 20
	maxListed  = 10_000
	maxSymrefs = 5
)

// A Repo is the absolute paths of a repository's folders. They differ in a linked worktree.
type Repo struct{ GitDir, CommonDir string }

func (r Repo) common() string { return cmp.Or(r.CommonDir, r.GitDir) }

// opener returns a function that opens files of dir, and none outside it.
func opener(dir string) func(string, int, fs.FileMode) (*os.File, error) {
	return func(rel string, flag int, mode fs.FileMode) (*os.File, error) {
		if dir == "" {
			return nil, fs.ErrNotExist
		}
		root, err := os.OpenRoot(dir + "/.") // with "/." a FIFO fails to open, instead of blocking
		if err != nil {
			return nil, err
		}
		defer root.Close()
		return root.OpenFile(rel, flag, mode)
	}
}

func list(dir, rel string) []string {
	folder, err := opener(dir)(rel, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(maxListed)
	return names
}

// Head returns the commit that is checked out, and the branch without "refs/heads/".
// Either is empty where there is none or it is not known, as with the reftable format.
func (r Repo) Head() (oid, branch string) {
	data, _ := textfile.LoadWith(opener(r.GitDir), "HEAD", maxRefSize)
	for range maxSymrefs {
		ref, symbolic := strings.CutPrefix(strings.TrimSpace(string(data)), "ref:")
		if !symbolic {
			if decodeID(ref) == nil {
				return "", branch
			}
			return strings.ToLower(ref), branch
		}
		ref = strings.TrimSpace(ref)
		if !strings.HasPrefix(ref, "refs/") || strings.Contains(ref, "/.") || strings.ContainsFunc(ref, unicode.IsControl) {
			return "", ""
		}
		branch = strings.TrimPrefix(ref, "refs/heads/")
		var err error
		if data, err = textfile.LoadWith(opener(r.common()), ref, maxRefSize); err != nil {
			data = r.packedRef(ref)
		}
	}
	return "", ""
}

func (r Repo) packedRef(ref string) []byte {
	file, err := textfile.OpenRegular(opener(r.common()), "packed-refs")
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(io.LimitReader(file, maxScanned)); lines.Scan(); {
		if oid, name, _ := bytes.Cut(lines.Bytes(), []byte(" ")); string(name) == ref {
			return oid
		}
	}
	return nil
}

// IsID reports whether oid is the whole name of an object.
func IsID(oid string) bool { return decodeID(oid) != nil }

// Lacks reports whether an object is known to be missing. That is never so in a repository
// that borrows objects from another.
func (r Repo) Lacks(oid string) bool {
	return !r.HadCommit(oid, time.Now().AddDate(1, 0, 0)) && !slices.Contains(list(r.common(), "objects/info"), "alternates")
}

// decodeID returns nil unless oid is a whole SHA-1 or SHA-256 hash.
func decodeID(oid string) []byte {
	id, err := hex.DecodeString(oid)
	if err != nil || len(id) != sha1.Size && len(id) != sha256.Size {
		return nil
	}
	return id
}

// hashObject returns the name of an object, in the hash that has size bytes.
func hashObject(size int, kind string, content []byte) []byte {
	h := sha1.New()
	if size == sha256.Size {
		h = sha256.New()
	}
	fmt.Fprintf(h, "%s %d\x00", kind, len(content))
	h.Write(content)
	return h.Sum(nil)
}

// HadCommit reports whether the repository had the object before the given time. It uses
// ctime, which a command cannot set back. Alternate object stores do not count.
func (r Repo) HadCommit(oid string, before time.Time) bool {
	id := decodeID(oid)
	if id == nil {
		return false
	}
	had := func(rel string, has func(*os.File) bool) bool {
		file, err := textfile.OpenRegular(opener(r.common()), rel)
		if err != nil {
			return false
		}
		defer file.Close()
		// Check the ctime after reading, so that a change during the read is noticed.
		var opened, named unix.Stat_t
		return has(file) && unix.Fstat(int(file.Fd()), &opened) == nil && time.Unix(opened.Ctim.Unix()).Before(before) &&
			unix.Lstat(r.common()+"/"+rel, &named) == nil && named.Ino == opened.Ino // a new symlink to an old file is not old
	}
	if had(fmt.Sprintf("objects/%x/%x", id[:1], id[1:]), func(*os.File) bool { return true }) {
		return true
	}
	for _, name := range list(r.common(), "objects/pack") {
		if strings.HasSuffix(name, ".idx") && had("objects/pack/"+name, func(index *os.File) bool { return packHas(index, id) }) {
			return true
		}
	}
	return false
}

// packHas searches a pack index of version 2: a header, 256 running counts by first byte, and the sorted names.
func packHas(index io.ReaderAt, id []byte) bool {
	const header = "\xfftOc\x00\x00\x00\x02"
	start := make([]byte, len(header)+256*4)
	if _, err := index.ReadAt(start, 0); err != nil || !bytes.HasPrefix(start, []byte(header)) {
		return false
	}
	name := make([]byte, len(id))
	_, found := sort.Find(int(binary.BigEndian.Uint32(start[len(start)-4:])), func(i int) int {
		if _, err := index.ReadAt(name, int64(len(start)+i*len(id))); err != nil {
			return -1
		}
		return bytes.Compare(id, name)
	})
	return found
}

// Indexed reports whether the index names a blob with this content, under any path.
func (r Repo) Indexed(content []byte) bool {
	ids := [][]byte{hashObject(sha1.Size, "blob", content), hashObject(sha256.Size, "blob", content)}
	names := []string{"index"}
	for _, name := range list(r.GitDir, ".") {
		if strings.HasPrefix(name, "sharedindex.") {
			names = append(names, name)
		}
	}
	limited := &io.LimitedReader{N: maxScanned}
	for _, name := range names {
		if file, err := textfile.OpenRegular(opener(r.GitDir), name); err == nil {
			limited.R = file
			found := containsAny(limited, ids)
			if file.Close(); found {
				return true
			}
		}
	}
	return false
}

func containsAny(r io.Reader, ids [][]byte) bool {
	const window = 64 << 10
	for buffer := bufio.NewReaderSize(r, window); ; {
		data, err := buffer.Peek(window)
		for _, id := range ids {
			if bytes.Contains(data, id) {
				return true
			}
		}
		if err != nil {
			return false
		}
		_, _ = buffer.Discard(window - sha256.Size) // a name may lie across two windows
	}
}
