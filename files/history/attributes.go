package history

import (
	"maps"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// maxAttributes bounds one file's extended attributes, in bytes, since they go into the journal.
const maxAttributes = 64 << 10

// attributes are a file's extended attributes, such as a Mac's Finder tags and quarantine flag.
type attributes map[string][]byte

// attributesOf returns those that can be read and that fit. It leaves out Linux's security
// attributes, which the system assigns, and which can give a program privileges.
func attributesOf(file *os.File) attributes {
	fd := int(file.Fd())
	if size, err := unix.Flistxattr(fd, nil); err != nil || size == 0 {
		return nil
	}
	found, free := attributes{}, make([]byte, maxAttributes)
	size, err := unix.Flistxattr(fd, free)
	if err != nil {
		return nil
	}
	names, free := string(free[:size]), free[size:]
	for name := range strings.SplitSeq(names, "\x00") {
		if name == "" || strings.HasPrefix(name, "security.") {
			continue
		}
		// A Mac cuts a resource fork short without an error, so a value that fills the buffer is left out.
		if size, err := unix.Fgetxattr(fd, name, free); err == nil && size < len(free) {
			found[name] = append([]byte{}, free[:size]...)
			free = free[size:]
		}
	}
	return found
}

// attributesFor returns the attributes for v, which is about to replace now. Those of now
// win, because the user may have set them since v was saved.
func (s dirEntry) attributesFor(now, v Version) attributes {
	merged := attributes{}
	if v.Stored != nil {
		maps.Copy(merged, v.Stored.Attributes)
	}
	if now.IsRegular() {
		if file, err := s.open(now.Stamp, os.O_RDONLY); err == nil {
			defer file.Close()
			maps.Copy(merged, attributesOf(file))
		}
	}
	return merged
}

func (a attributes) setOn(file *os.File) {
	for name, value := range a {
		_ = unix.Fsetxattr(int(file.Fd()), name, value, 0) // the system keeps some for itself, and the contents matter more
	}
}
