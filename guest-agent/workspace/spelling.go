//go:build linux

package workspace

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A Mac treats names that differ only in letter case or Unicode form as the same name. The
// filter keeps its records of a path under one spelling, and converts each request's path to
// that spelling first.

// spellings maps folded paths to the spelling in use, for some paths and the folders above them.
type spellings map[string]string

func (s spellings) add(rel string) {
	for ; rel != "."; rel = path.Dir(rel) {
		s[protect.Fold(rel)] = rel
	}
}

// respell returns rel as this view spells its overrides, its rewritten files and the folders above them.
func (s *store) respell(rel string) string {
	if !s.folds {
		return rel
	}
	for end := 1; end <= len(rel); end++ {
		if end < len(rel) && rel[end] != '/' {
			continue
		}
		folded := protect.Fold(rel[:end])
		known, ok := s.fixed[folded]
		if !ok {
			known, ok = s.overlay.spelling(rel[:end], folded)
		}
		if !ok {
			break
		}
		if s.sameOnHost(known, rel[:end]) {
			rel, end = known+rel[end:], len(known)
		}
	}
	return rel
}

// spelling returns the overlay's spelling of an override, or of a folder above one. An exact
// match wins, because a held rename from "a" to "A" leaves an override for each.
func (o *overlay) spelling(rel, folded string) (known string, ok bool) {
	if o == nil {
		return "", false
	}
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, known := range []string{rel, o.spelled[folded]} {
		if o.overrides[known] != nil || o.below[known] > 0 {
			return known, true
		}
	}
	return "", false
}

// sameOnHost reports whether two paths name the same entry on the host, or would once it
// exists. If it cannot tell, it reports true.
func (s *store) sameOnHost(a, b string) bool {
	if a == b || protect.Fold(a) != protect.Fold(b) {
		return a == b
	}
	var found []identity
	for _, rel := range []string{a, b} {
		s.trackLookup(rel)
		fd, err := openBeneath(s.root, rel, unix.O_PATH, 0)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESTALE) {
			continue
		} else if err != nil {
			return true
		}
		st, err := stat(fd, "")
		if closeFD(fd); err != nil {
			return true
		}
		if st.Nlink > 1 && kindOf(&st) != unix.S_IFDIR && s.folds {
			st.Ino = 0 // the share may number a hard link anew for each name
		}
		found = append(found, identify(&st))
	}
	return len(found) == 0 && s.folds || len(found) == 2 && found[0] == found[1]
}

// cutFolded reports whether rel is dir or lies below it, comparing names as the host does,
// and returns the rest of rel.
func (s *store) cutFolded(rel, dir string) (rest string, ok bool) {
	top := rel
	for depth := strings.Count(dir, "/"); strings.Count(top, "/") > depth; {
		top = path.Dir(top)
	}
	return rel[len(top):], s.sameOnHost(top, dir)
}

// hostSpelling returns the path of a new override as the host's folders list it,
// so that the user is asked about the file that they know. The caller holds o.adding.
func (f *filter) hostSpelling(o *overlay, rel string) string {
	if !f.store.folds || rel == "." {
		return rel
	}
	if known, _ := o.spelling(rel, protect.Fold(rel)); known == rel {
		return rel
	}
	dir, base := f.hostSpelling(o, path.Dir(rel)), path.Base(rel)
	rel = join(dir, base)
	if _, _, inside := o.find(rel); inside || o.listed[rel] {
		return rel
	}
	if _, err := f.store.stat(rel); err != nil {
		return rel
	}
	entries, _ := f.store.list(dir) // else the command's spelling serves
	o.listed = map[string]bool{}
	for _, entry := range entries {
		o.listed[join(dir, entry.Name)] = true
	}
	for other := range o.listed {
		if !o.listed[rel] && f.store.sameOnHost(other, rel) {
			return other
		}
	}
	return rel
}
