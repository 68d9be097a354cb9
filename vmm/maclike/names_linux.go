package maclike

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// fold returns the form of a name that APFS compares. It does not reuse protect.Fold, so
// that the simulation can reveal that function's mistakes.
func fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(name)))
}

// spelling returns the entry of dir that name stands for, or name if there is none.
func (q *quirks) spelling(dir uint64, name string) string {
	header := fuse.InHeader{NodeId: dir}
	var entry fuse.EntryOut
	if q.RawFileSystem.Lookup(nil, &header, name, &entry).Ok() && entry.NodeId != 0 {
		q.RawFileSystem.Forget(entry.NodeId, 1)
		return name
	}
	var folder fuse.OpenOut
	if !q.RawFileSystem.OpenDir(nil, &fuse.OpenIn{InHeader: header}, &folder).Ok() {
		return name
	}
	defer q.RawFileSystem.ReleaseDir(&fuse.ReleaseIn{InHeader: header, Fh: folder.Fh})
	buf, want := make([]byte, 16<<10), fold(name)
	for offset := uint64(0); ; {
		list := fuse.NewDirEntryList(buf, offset)
		status := q.ReadDir(nil, &fuse.ReadIn{InHeader: header, Fh: folder.Fh, Offset: offset, Size: uint32(len(buf))}, list)
		if !status.Ok() || len(list.Bytes()) == 0 {
			return name
		}
		for _, other := range namesIn(list.Bytes()) {
			if fold(other) == want {
				return other
			}
		}
		offset = list.Offset
	}
}

// namesIn parses a series of the kernel's struct fuse_dirent.
func namesIn(records []byte) (names []string) {
	const lengthAt, nameAt = 16, 24
	for len(records) > 0 {
		end := nameAt + int(binary.NativeEndian.Uint32(records[lengthAt:]))
		names = append(names, string(records[nameAt:end]))
		records = records[(end+7)&^7:]
	}
	return names
}

func (q *quirks) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.RawFileSystem.Unlink(cancel, in, q.spelling(in.NodeId, name))
}

func (q *quirks) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.RawFileSystem.Rmdir(cancel, in, q.spelling(in.NodeId, name))
}

func (q *quirks) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	from, to := q.spelling(in.NodeId, oldName), q.spelling(in.Newdir, newName)
	if in.NodeId == in.Newdir && from == to {
		to = newName // only the spelling changes
	}
	return q.RawFileSystem.Rename(cancel, in, from, to)
}
