package fix

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

const (
	journalFile   = "audit-fix.json"
	journalLock   = "audit-fix.lock"
	journalFormat = 1
)

// Journal keeps a project's files as they were before a fix, out of the
// sandbox's reach, and beyond the life of the process that made the edits.
type Journal struct {
	root, path string
	lock       *flock.Flock
	// edited are the files as the fix leaves them, and lockfiles are as they were before it.
	edited, lockfiles []savedFile
}

type journalContent struct {
	Format int         `json:"format"`
	Files  []savedFile `json:"files"`
	// Chosen are the releases that the fix upgrades to.
	Chosen []chosenRelease `json:"chosen,omitempty"`
}

type chosenRelease struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type savedFile struct {
	Path    string      `json:"path"`
	Mode    fs.FileMode `json:"mode"`
	Content []byte      `json:"content"`
	Absent  bool        `json:"absent,omitempty"`
}

// OpenJournal locks the journal of the project at root. The journal is in stateDir.
func OpenJournal(root, stateDir string) (*Journal, error) {
	j := &Journal{root: root, path: filepath.Join(stateDir, journalFile), lock: flock.New(filepath.Join(stateDir, journalLock))}
	if locked, err := j.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, hint.Wrap(errors.New("another fix is under way in this project"), "let it finish")
	}
	if _, err := readJournal(j.path); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// Close lets another fix begin.
func (j *Journal) Close() error { return j.lock.Close() }

// Chosen returns the releases that the fix under way in a project upgrades to.
// They are installed however young they are.
func Chosen(stateDir string) (releases []lockfile.Package) {
	content, _ := readJournal(filepath.Join(stateDir, journalFile)) // the fix itself reports a bad journal
	for _, release := range content.Chosen {
		releases = append(releases, lockfile.Package{Name: release.Name, Version: release.Version})
	}
	return releases
}

func readJournal(file string) (content journalContent, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return content, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &content)
	}
	if content.Format > journalFormat {
		return journalContent{}, hint.Wrap(fmt.Errorf("%s has format %d, and this fend knows only %d", file, content.Format, journalFormat), "upgrade fend")
	}
	if err != nil {
		return journalContent{}, hint.Wrap(fmt.Errorf("read %s: %w", file, err), "delete the file")
	}
	return content, nil
}

// Apply saves the lockfiles and manifests of p, and makes the edits, or none of them.
func (j *Journal) Apply(p *Project, edits []Edit) error {
	manifests := p.manifests
	if p.overridesFile.Path != manifests[0].Path {
		manifests = append(slices.Clone(manifests), p.overridesFile)
	}
	editsOf := map[string][]Edit{}
	var chosen []chosenRelease
	for _, e := range edits {
		editsOf[e.File], chosen = append(editsOf[e.File], e), append(chosen, chosenRelease{e.name, e.version})
	}
	var saved, edited []savedFile
	for i, m := range manifests {
		own := editsOf[m.Path]
		if len(own) == 0 && i > 0 {
			continue
		}
		file, err := j.save(m.Path)
		if errors.Is(err, fs.ErrNotExist) && i > 0 {
			file = savedFile{Path: m.Path, Mode: saved[0].Mode, Absent: true}
		} else if err != nil {
			return err
		}
		if !bytes.Equal(file.Content, m.Data) {
			return hint.Wrap(fmt.Errorf("%s changed while you were reading, so nothing was fixed", safetext.Path(m.Path)), "run the command again")
		}
		text, err := m.withEdits(own)
		if err != nil {
			return err
		}
		saved, edited = append(saved, file), append(edited, savedFile{Path: m.Path, Mode: file.Mode, Content: text})
	}
	for _, rel := range p.lockfiles {
		file, err := j.save(rel)
		if err != nil {
			return err
		}
		saved = append(saved, file)
	}
	lockfiles := saved[len(edited):]
	if p.Manager == lockfile.Npm {
		// With --package-lock-only, npm also records the new versions as installed, so the next
		// install would keep the old ones. Without that record, npm reads node_modules itself.
		record := savedFile{Path: path.Join(p.Dir, "node_modules/.package-lock.json"), Absent: true}
		saved, edited = append(saved, record), append(edited, record)
	}
	data, err := json.Marshal(journalContent{journalFormat, saved, chosen})
	if err == nil {
		err = atomicfile.Write(j.path, data)
	}
	if err != nil {
		return err
	}
	j.edited, j.lockfiles = edited, lockfiles
	if err := j.writeAll(edited); err != nil {
		return errors.Join(hint.Wrap(err, "check that you may write to the folder"), j.Undo())
	}
	return nil
}

// save reads a file for the journal. It refuses a symlink, which the sandbox could point at
// a file that it may not write.
func (j *Journal) save(rel string) (savedFile, error) {
	content, err := project.ReadFile(j.root, rel, lockfile.MaxSize)
	if err != nil {
		return savedFile{}, err
	}
	info, err := os.Lstat(filepath.Join(j.root, rel))
	if err != nil {
		return savedFile{}, err
	}
	if !info.Mode().IsRegular() || info.Mode().Perm()&0o200 == 0 {
		return savedFile{}, hint.Wrap(fmt.Errorf("%s is a link or is read-only, so nothing was fixed", safetext.Path(rel)), "make it a plain file that you may write")
	}
	if textfile.IsUTF16(content) {
		// npm would refuse such a manifest, and pass over such a lockfile to resolve every package anew.
		return savedFile{}, hint.Wrap(fmt.Errorf("%s is in UTF-16, which package managers cannot read, so nothing was fixed", safetext.Path(rel)), "save it as UTF-8")
	}
	return savedFile{Path: rel, Mode: info.Mode().Perm(), Content: content}, nil
}

// Keep finishes a fix that worked. Package managers reformat what they write, so it writes
// the edited manifests again, and restores the lockfiles' byte order mark and line endings.
func (j *Journal) Keep() error {
	files := slices.Clone(j.edited)
	for _, before := range j.lockfiles {
		// One that is gone, or has become a link, is left as it is.
		if now, err := j.save(before.Path); err == nil {
			now.Content = textfile.SavedLike(now.Content, before.Content)
			files = append(files, now)
		}
	}
	if err := j.writeAll(files); err != nil {
		return err
	}
	return os.Remove(j.path)
}

// Undo puts back every byte of the last fix that was not kept.
func (j *Journal) Undo() error {
	saved, err := readJournal(j.path)
	if err != nil || saved.Files == nil {
		return err
	}
	if err := j.writeAll(saved.Files); err != nil {
		return hint.Wrap(fmt.Errorf("the files could not be put back: %w", err), "restore them from version control; %s has them too, in base64", j.path)
	}
	return os.Remove(j.path)
}

func (j *Journal) writeAll(files []savedFile) error {
	root, err := os.OpenRoot(j.root)
	if err != nil {
		return err
	}
	defer root.Close()
	var errs []error
	for _, file := range files {
		info, err := root.Lstat(file.Path)
		if file.Absent {
			if err == nil {
				errs = append(errs, root.Remove(file.Path))
			}
			continue
		}
		if err == nil && info.Mode() == file.Mode {
			if now, err := project.ReadFile(j.root, file.Path, lockfile.MaxSize); err == nil && bytes.Equal(now, file.Content) {
				continue
			}
		}
		if err := replace(root, file); err != nil {
			errs = append(errs, fmt.Errorf("write %s: %s", safetext.Path(file.Path), safetext.Path(err.Error())))
		}
	}
	return errors.Join(errs...)
}

// replace renames a new file into place, and so never writes through a link.
func replace(root *os.Root, file savedFile) error {
	temporary := path.Join(path.Dir(file.Path), ".fend-fix-"+rand.Text())
	out, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(file.Content)
	if err = errors.Join(err, out.Chmod(file.Mode), out.Sync(), out.Close()); err == nil {
		err = root.Rename(temporary, file.Path)
	}
	if err != nil {
		return errors.Join(err, root.Remove(temporary))
	}
	return nil
}
