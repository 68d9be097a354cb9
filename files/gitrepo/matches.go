package gitrepo

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/files/protect"
)

// A File is what is at a path. A symlink's Content is its target.
type File struct {
	Mode    fs.FileMode
	Content []byte
	Missing bool
}

// The modes of a tree's entries.
const (
	modeTree      = "40000"
	modeSubmodule = "160000"
	modeSymlink   = "120000"
	modePlain     = "100644"
	modeProgram   = "100755"
)

const maxDepth = 128

// Matches returns the paths that are exactly as the commit oid has them. Paths
// start at the repository's top level. A missing file matches wherever the commit
// has none, which says nothing of whether git ever tracked it.
//
// catFile returns what `git cat-file --batch` prints for the names. It is called
// once and is not trusted: an object counts only if its hash leads back to oid.
func Matches(oid string, files map[string]File, catFile func(names []string) ([]byte, error)) map[string]bool {
	matches, id := map[string]bool{}, decodeID(oid)
	if id == nil || len(files) == 0 {
		return matches
	}
	names := map[string]bool{oid: true, oid + "^{tree}": true}
	var paths []string
	for rel := range files {
		if !canBeTracked(rel) {
			continue
		}
		paths = append(paths, rel)
		for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
			if !strings.ContainsAny(dir, "\r\n\x00") {
				names[oid+":"+dir] = true
			}
		}
	}
	output, err := catFile(slices.Sorted(maps.Keys(names)))
	if err != nil {
		return matches
	}
	store := readBatch(output, len(id))
	firstLine, _, _ := bytes.Cut(store.commits[string(id)], []byte("\n"))
	top, ok := strings.CutPrefix(string(firstLine), "tree ")
	for _, rel := range paths {
		if ok && store.matches(string(decodeID(top)), rel, files[rel]) {
			matches[rel] = true
		}
	}
	return matches
}

func canBeTracked(rel string) bool {
	names := strings.Split(protect.Fold(rel), "/")
	return len(names) <= maxDepth && !slices.ContainsFunc(names, func(name string) bool {
		return name == "" || name == "." || name == ".." || name == ".git"
	})
}

// objects holds git objects by the hash that fend computed, not by the name that the guest gave.
type objects struct {
	hashSize       int
	commits, trees map[string][]byte
	parsed         map[string]*tree
}

func readBatch(output []byte, hashSize int) objects {
	o := objects{hashSize, map[string][]byte{}, map[string][]byte{}, map[string]*tree{}}
	for len(output) > 0 {
		var line []byte
		line, output, _ = bytes.Cut(output, []byte("\n"))
		_, header, _ := strings.Cut(string(line), " ")
		kind, count, _ := strings.Cut(header, " ")
		size, err := strconv.Atoi(count)
		if err != nil || size < 0 || size > len(output) {
			continue // such as "NAME missing"
		}
		switch content := output[:size]; kind {
		case "commit":
			o.commits[string(hashObject(hashSize, kind, content))] = content
		case "tree":
			o.trees[string(hashObject(hashSize, kind, content))] = content
		}
		output = output[size:]
	}
	return o
}

type treeEntry struct{ mode, id string }

type tree struct {
	entries map[string]treeEntry
	folded  map[string]bool
}

// tree returns nil if the object is not there, or is malformed.
func (o objects) tree(id string) *tree {
	data, ok := o.trees[id]
	if t, done := o.parsed[id]; done || !ok {
		return t
	}
	o.parsed[id] = nil
	t := &tree{map[string]treeEntry{}, map[string]bool{}}
	for text := string(data); text != ""; {
		head, rest, _ := strings.Cut(text, "\x00")
		mode, name, _ := strings.Cut(head, " ")
		if _, twice := t.entries[name]; twice || len(rest) < o.hashSize {
			return nil
		}
		t.entries[name], t.folded[protect.Fold(name)] = treeEntry{strings.TrimLeft(mode, "0"), rest[:o.hashSize]}, true
		text = rest[o.hashSize:]
	}
	o.parsed[id] = t
	return t
}

func (o objects) matches(top, rel string, file File) bool {
	entry := treeEntry{modeTree, top}
	for name := range strings.SplitSeq(rel, "/") {
		if entry.mode != modeTree {
			return file.Missing && entry.mode != modeSubmodule
		}
		t := o.tree(entry.id)
		if t == nil {
			return false
		}
		var ok bool
		if entry, ok = t.entries[name]; !ok {
			// On a case-insensitive disk, deleting "readme" would delete the commit's "README".
			return file.Missing && !t.folded[protect.Fold(name)]
		}
	}
	mode := modePlain
	switch {
	case file.Missing:
		return false
	case file.Mode.IsDir():
		return entry.mode == modeTree
	case file.Mode.Type() == fs.ModeSymlink:
		mode = modeSymlink
	case file.Mode != file.Mode.Perm():
		return false
	case file.Mode&0o100 != 0:
		mode = modeProgram
	}
	return entry.mode == mode && entry.id == string(hashObject(o.hashSize, "blob", file.Content))
}
