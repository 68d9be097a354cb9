package fstree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

const maxEntries = 500_000

// A Batch is an archive that has been read and not yet added. The two steps are separate so
// that archives can be read concurrently, and added in a fixed order.
type Batch []entry

type entry struct {
	name string
	node *node
}

// ReadTar spools the files of a tar archive. place maps each name in it to a
// name in the tree, or to "" to leave it out. Hard links become copies, and
// devices and pipes are left out.
func (t *Tree) ReadTar(r io.Reader, place func(name string) string) (Batch, error) {
	var batch Batch
	files := map[string]*node{}
	archive := tar.NewReader(r)
	for len(batch) < maxEntries {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return batch, nil
		}
		if err != nil {
			return nil, err
		}
		source := trimName(header.Name)
		if source == "" || source == "." {
			continue
		}
		if !validName(source) {
			return nil, fmt.Errorf("%q is not a path inside the archive", header.Name)
		}
		name := place(source)
		if name == "" {
			continue
		}
		var n *node
		switch header.Typeflag {
		case tar.TypeDir:
			n = newDir(0o755)
		case tar.TypeSymlink:
			if len(header.Linkname) > maxPath {
				return nil, fmt.Errorf("the target of the link %q is too long", source)
			}
			n = newSymlink(header.Linkname)
		case tar.TypeLink:
			if n = files[trimName(header.Linkname)]; n == nil {
				return nil, fmt.Errorf("%q is a hard link to %q, which is missing", source, header.Linkname)
			}
			if _, err := t.reserve(n.size); err != nil { // a hard link becomes a full copy in the image
				return nil, err
			}
		case tar.TypeReg:
			if n, err = t.store(fs.FileMode(header.Mode&0o777), header.Size, archive); err != nil {
				return nil, fmt.Errorf("store %q: %w", source, err)
			}
			files[source] = n
		default:
			continue
		}
		batch = append(batch, entry{name, n})
	}
	return nil, fmt.Errorf("the archive has more than %d entries", maxEntries)
}

func trimName(name string) string {
	if name == "/" {
		return name
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "./"), "/")
}

// Add puts a batch in the tree. Its files replace earlier ones of the same
// name; a folder that exists stays, with all that it holds.
func (t *Tree) Add(batch Batch) error {
	for _, e := range batch {
		if old := t.find(e.name); old != nil && old.mode.IsDir() {
			continue
		}
		if err := t.put(e.name, e.node); err != nil {
			return err
		}
	}
	return nil
}
