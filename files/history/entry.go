// Package history keeps what commands have done to a project's folder: the old
// contents of what they changed, for undo, and the changes that are held for the
// user. Start with [Keeper.Open].
//
// All that a sandbox sends is hostile, and so is the folder: a command may be
// rearranging it meanwhile. Nothing here goes through a symlink.
package history

import (
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A State is what has become of a change.
type State string

// The states, as the API spells them. An entry with none has turned out to change nothing.
const (
	Held      State = "held"
	Applied   State = "applied"
	Discarded State = "discarded"
	Undone    State = "undone"
)

// A Name is a path from the project's root. It need not be UTF-8, so JSON gets it with Go's escapes.
type Name string

// MarshalText implements [encoding.TextMarshaler].
func (n Name) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(n))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Name) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = Name(name)
	return err
}

// maxPath is the longest path, and the longest target of a symlink, that Linux takes.
const maxPath = 4096

func (n Name) valid() bool {
	return len(n) <= maxPath && !strings.ContainsRune(string(n), 0) && fs.ValidPath(strings.ToValidUTF8(string(n), "?"))
}

// Within reports whether n is dir or lies below it.
func (n Name) Within(dir Name) bool {
	return dir == "." || n == dir || strings.HasPrefix(string(n), string(dir)+"/")
}

// A Stamp is enough to tell that a file has changed. The zero value is no file.
// A folder has only a mode, since its size and time follow its entries.
type Stamp struct {
	// Mode is as in stat.
	Mode uint32 `json:"mode,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Modified is Unix time in nanoseconds.
	Modified int64 `json:"modified,omitempty"`
}

func (s Stamp) kind() uint32 { return s.Mode & unix.S_IFMT }

// Exists reports whether there is a file at all.
func (s Stamp) Exists() bool { return s.Mode != 0 }

// IsFolder reports whether the file is one.
func (s Stamp) IsFolder() bool { return s.kind() == unix.S_IFDIR }

// IsRegular reports whether the file is an ordinary one.
func (s Stamp) IsRegular() bool { return s.kind() == unix.S_IFREG }

// IsSymlink reports whether the file is one. Its target counts as its contents.
func (s Stamp) IsSymlink() bool { return s.kind() == unix.S_IFLNK }

func (s Stamp) hasContents() bool { return s.IsRegular() || s.IsSymlink() }

// sameMode leaves out the permissions of a symlink, which differ between systems and mean nothing.
func (s Stamp) sameMode(other Stamp) bool {
	return s.Mode == other.Mode || s.IsSymlink() && other.IsSymlink()
}

// FileMode returns the mode as package fs has it.
func (s Stamp) FileMode() fs.FileMode {
	mode := fs.FileMode(s.Mode) & fs.ModePerm
	for bit, flag := range map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky} {
		if s.Mode&bit != 0 {
			mode |= flag
		}
	}
	switch {
	case s.IsFolder():
		mode |= fs.ModeDir
	case s.IsSymlink():
		mode |= fs.ModeSymlink
	}
	return mode
}

// A Version is a file at one time.
type Version struct {
	Stamp
	// Inode is set for a file with several hard links, which undo keeps.
	Inode uint64 `json:"inode,omitempty"`
	// Sum is the SHA-256 of the contents, if that is known.
	Sum string `json:"sum,omitempty"`
	// Stored says where the record has the contents, if it has them.
	Stored *Location `json:"stored,omitempty"`
}

// available reports whether the version could be put in place.
func (v Version) available() bool { return !v.hasContents() || v.Stored != nil }

// An Entry is one command's change to one path. A path has a second one if
// somebody else changed the file between two of the command's changes.
type Entry struct {
	// N numbers a record's entries in the order of their first change.
	N      int     `json:"n"`
	Path   Name    `json:"path"`
	State  State   `json:"state,omitempty"`
	Reason string  `json:"reason,omitempty"`
	Before Version `json:"before,omitzero"`
	After  Version `json:"after,omitzero"`
	// Tokens says that the command saw the file without its tokens, so After is a patch to Before.
	Tokens protect.TokenFile `json:"tokens,omitempty"`
	// From is set for what undo does not cover, such as node_modules, if a rename took it along.
	From Name `json:"from,omitempty"`
	// Pending says that the file was saved, and that the sandbox has not yet said how it left it.
	Pending bool `json:"pending,omitempty"`
	// Repeated says that this is the path's second entry.
	Repeated bool `json:"repeated,omitempty"`
}

// Change returns "added", "modified" or "deleted".
func (e *Entry) Change() string {
	switch {
	case !e.Before.Exists():
		return "added"
	case !e.After.Exists():
		return "deleted"
	}
	return "modified"
}

// IsFolder reports whether the entry is about one.
func (e *Entry) IsFolder() bool {
	return e.After.IsFolder() || !e.After.Exists() && e.Before.IsFolder()
}

// shown is false of bookkeeping, and of what is not known to have changed. A sum
// tells a change that has kept the file's size and time.
func (e *Entry) shown() bool {
	return e.State != "" && e.From == "" && (e.State != Applied || e.Before.Stamp != e.After.Stamp || e.After.Sum != "")
}
