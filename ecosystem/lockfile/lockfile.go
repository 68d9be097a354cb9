// Package lockfile lists the registry packages in the lockfiles of npm, pnpm,
// yarn, bun, uv, Poetry and pip. Start with [Find] or [FindPython], or with
// [ParseFresh] for bytes. A lockfile is hostile input, and one that does not
// parse is an error, never "no packages".
package lockfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

const (
	// MaxSize is the size of the largest lockfile that is read.
	MaxSize = 100 << 20
	// maxValues bounds memory, as a parser keeps far more for a value than its
	// bytes. A real lockfile of MaxSize holds fewer.
	maxValues = 5_000_000
)

// ErrNone means that there is no lockfile.
var ErrNone = errors.New("no lockfile")

// Manager is the package manager that writes a lockfile.
type Manager string

// The managers. Yarn is version 1, and Berry every later one.
const (
	Npm   Manager = "npm"
	Pnpm  Manager = "pnpm"
	Yarn  Manager = "yarn"
	Berry Manager = "berry"
	Bun   Manager = "bun"

	Uv     Manager = "uv"
	Poetry Manager = "poetry"
	Pip    Manager = "pip"
)

// Program returns the command that runs m.
func (m Manager) Program() string {
	if m == Berry {
		return string(Yarn)
	}
	return string(m)
}

// File is what a lockfile holds.
type File struct {
	// Path is relative to the project's root.
	Path    string
	Manager Manager
	// Packages is sorted and distinct. Workspace, link, file, git and URL
	// packages are not among them.
	Packages []Package
	// Details has what a JavaScript lockfile says about each of them.
	Details Details
	// Unpinned describes the lines of a requirements.txt that cannot be audited,
	// as in "requirements.txt:3: flask>=2". Each is safe to print.
	Unpinned []string
}

type format struct {
	name    string
	manager Manager
	parse   func(text string, details Details) ([]Package, error)
}

const binaryBun = "bun.lockb"

var formats = []format{
	{"npm-shrinkwrap.json", Npm, parseNpm},
	{"package-lock.json", Npm, parseNpm},
	{"pnpm-lock.yaml", Pnpm, parsePnpm},
	{"yarn.lock", Yarn, parseYarn},
	{"bun.lock", Bun, parseBun},
	{binaryBun, Bun, parseBun},
}

var pythonFormats = []format{
	{"uv.lock", Uv, parseUv},
	{"poetry.lock", Poetry, parsePoetry},
	{requirementsFile, Pip, nil}, // It includes other files: see readRequirements.
}

// IsName reports whether a file of that name is one of the JavaScript lockfiles.
func IsName(name string) bool {
	return slices.ContainsFunc(formats, func(f format) bool { return f.name == name })
}

// Find reads every JavaScript lockfile of the nearest folder that has one, from subdir
// upward to root. It reads them all, because which one is used depends on the tool and its
// version. With none, the error wraps [ErrNone]. If some cannot be read, it returns the
// others, and an error that can be passed to [ErrorFor].
func Find(root, subdir string) ([]File, error) { return find(formats, root, subdir) }

// FindPython is [Find] for Python's files. The two are separate so that a
// broken file of one ecosystem never stands in the way of the other.
func FindPython(root, subdir string) ([]File, error) { return find(pythonFormats, root, subdir) }

func find(formats []format, root, subdir string) ([]File, error) {
	for dir := path.Clean(subdir); ; dir = path.Dir(dir) {
		var files []File
		var failures unreadable
		for _, f := range formats {
			if f.name == binaryBun && len(files) > 0 && files[len(files)-1].Manager == Bun {
				continue // bun itself prefers the text
			}
			file, err := Read(root, path.Join(dir, f.name))
			if err == nil {
				files = append(files, file)
			} else if !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, failure{f.manager, err})
			}
		}
		if len(failures) > 0 {
			return files, failures
		}
		if len(files) > 0 {
			return files, nil
		}
		if dir == path.Dir(dir) {
			return nil, hint.Wrap(fmt.Errorf("%w in %s", ErrNone, safetext.Line(path.Join(root, subdir), 300)),
				facts.InstallOnce)
		}
	}
}

type failure struct {
	manager Manager
	err     error
}

// unreadable has an error for each lockfile that could not be read, and shows the first.
type unreadable []failure

func (u unreadable) Error() string { return u[0].err.Error() }
func (u unreadable) Unwrap() error { return u[0].err }

// ErrorFor returns the part of an error of [Find] that is about a lockfile which program uses, or nil.
func ErrorFor(program string, err error) error {
	failures, _ := errors.AsType[unreadable](err)
	for _, f := range failures {
		if f.manager.Program() == program {
			return f.err
		}
	}
	return nil
}

// Read parses the lockfile rel of the project at root. A missing one is [fs.ErrNotExist].
func Read(root, rel string) (File, error) {
	if path.Base(rel) == requirementsFile {
		return readRequirements(root, rel)
	}
	if sizeOf(root, rel) > MaxSize {
		return File{}, tooLarge(rel)
	}
	data, err := project.ReadFile(root, rel, MaxSize)
	if err != nil {
		return File{}, err
	}
	return parse(rel, data, func() bool {
		manifest, _ := project.ReadManifest(root, path.Join(path.Dir(rel), project.ManifestFile))
		return manifest.At("workspaces") != nil
	})
}

// sizeOf returns 0 if it fails. The read that follows reports the error.
func sizeOf(root, rel string) int64 {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return 0
	}
	defer dir.Close()
	info, err := dir.Stat(rel)
	if err != nil {
		return 0
	}
	return info.Size()
}

func tooLarge(rel string) error {
	return hint.Wrap(fmt.Errorf("%s is too large: the limit is %d MB", safetext.Line(rel, 300), MaxSize>>20), "check that it is really a lockfile")
}

// ParseFresh reads data that a package manager has just written, and so cannot
// be truncated, in the format that the last element of rel names.
func ParseFresh(rel string, data []byte) (File, error) {
	return parse(rel, data, func() bool { return true })
}

func parse(rel string, data []byte, mayLackEntries func() bool) (File, error) {
	shown := safetext.Line(rel, 300)
	formats := slices.Concat(formats, pythonFormats)
	i := slices.IndexFunc(formats, func(f format) bool { return f.name == path.Base(rel) && f.parse != nil })
	switch {
	case i < 0:
		return File{}, fmt.Errorf("%s is not the name of a lockfile", shown)
	case len(data) > MaxSize:
		return File{}, tooLarge(rel)
	case formats[i].name == binaryBun || strings.Contains(string(data[:min(len(data), 64)]), "\nbun-lockfile-format-v"):
		return File{}, hint.Wrap(fmt.Errorf("%s is in bun's binary format, which fend cannot read", shown),
			"%s", facts.ConvertLockfile("bun.lock", "bun install --save-text-lockfile --frozen-lockfile --lockfile-only"))
	}
	f := formats[i]
	text, err := textfile.Decode(data)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", shown, err)
	}
	if err := checkConflictMarkers(shown, text); err != nil {
		return File{}, err
	}
	if f.manager == Yarn && isBerry(text) {
		f.manager, f.parse = Berry, parseBerry
	}
	var packages []Package
	details := Details{}
	if err = checkSize(text); err == nil {
		packages, err = f.parse(text, details)
	}
	// A package may depend on a workspace, for which yarn 1 writes no entry.
	if _, missing := errors.AsType[missingEntryError](err); missing && f.manager == Yarn && mayLackEntries() {
		err = nil
	}
	if err != nil {
		verb := "install"
		if f.manager == Uv || f.manager == Poetry {
			verb = "lock"
		}
		return File{}, hint.Wrap(fmt.Errorf("%s: %s", shown, safetext.Line(err.Error(), 400)),
			"%s", facts.RestoreLockfile(f.manager.Program(), verb))
	}
	return File{Path: rel, Manager: f.manager, Packages: Distinct(packages), Details: details}, nil
}

func checkConflictMarkers(shown, text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch line[:min(len(line), 7)] {
		case "<<<<<<<", "|||||||", "=======", ">>>>>>>":
			return hint.Wrap(fmt.Errorf("%s: line %d is a merge conflict marker", shown, number), "resolve the conflict, then try again")
		}
	}
	return nil
}

func checkSize(text string) error {
	if strings.TrimSpace(text) == "" {
		return truncated("it is empty")
	}
	values := 0
	for _, separator := range []string{"\n", ",", "[", "{", "- ", "? ", "\u0085", "\u2028", "\u2029"} {
		values += strings.Count(text, separator)
	}
	// A line of indented JSON that ends in a separator is one value.
	if values-strings.Count(text, ",\n")-strings.Count(text, "{\n") > maxValues {
		return fmt.Errorf("the file holds more than %d values", maxValues)
	}
	return nil
}

func truncated(format string, args ...any) error {
	return fmt.Errorf("the file is truncated: "+format, args...)
}
