package lockfile

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

const (
	requirementsFile = "requirements.txt"

	// These limits cover a requirements.txt together with all that it includes.
	maxRequirementsFiles = 100
	maxRequirementsSize  = 16 << 20
	maxRequirements      = 50_000
)

// The syntax of pip's requirements files, and of a requirement (PEP 508).
var (
	pipComment = regexp.MustCompile(`(^|\s)#.*`)
	pipOption  = regexp.MustCompile(`^(--[a-z]|-[cCefir])`)
	// pip takes any unambiguous start of a long option.
	pipInclude = regexp.MustCompile(`(?:^|\s)(?:(-r|--requirem[a-z]*)|-c|--cons[a-z]*)[\s=]*("[^"]*"|'[^']*'|\S*)`)
	// pipLocation matches a URL, a path or an archive, and "name @ URL".
	pipLocation    = regexp.MustCompile(`(?i)^(\.|[^\s<>=!;]*[/\\]|file:|[\w.-]+\s*(\[[^\]]*\])?\s*@\s*(\.|\S*[:/])|[^\s=]+\.(whl|zip|tgz|tar|tar\.\w+)(\[.*\])?$)`)
	pipRequirement = regexp.MustCompile(`^([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)\s*(?:\[[\w\s,.-]*\])?\s*(?:\((.*)\)|(.*))$`)
	pipSpecifier   = regexp.MustCompile(`^(===|[=~!<>]=|[<>])\s*[vV]?([0-9][\w.!+*-]*)$`)
	pipMarker      = regexp.MustCompile(`^(\s|[()]|[\w.]+|[<>=!~]+|"[^"]*"|'[^']*')*$`)
	pipOptionStart = regexp.MustCompile(`\s-`)
)

// requirements collects a requirements.txt and the files that it includes.
type requirements struct {
	root        string
	seen        map[include]bool
	size, count int
	packages    []Package
	// pinned holds the names that have one version on every platform.
	pinned map[string]bool
	open   []openRequirement
}

// include is a file of requirements, or of constraints, which limit versions and install nothing.
type include struct {
	path        string
	constraints bool
}

// An openRequirement is a line that does not say which release it installs. Its name may be empty.
type openRequirement struct{ name, description string }

func readRequirements(root, rel string) (File, error) {
	r := requirements{root: root, seen: map[include]bool{}, pinned: map[string]bool{}}
	if err := r.read(include{path: rel}); err != nil {
		return File{}, err
	}
	file := File{Path: rel, Manager: Pip, Packages: Distinct(r.packages)}
	for _, open := range r.open {
		if !r.pinned[open.name] {
			file.Unpinned = append(file.Unpinned, open.description)
		}
	}
	return file, nil
}

func (r *requirements) read(file include) error {
	if r.seen[file] {
		return nil
	}
	r.seen[file] = true
	data, err := project.ReadFile(r.root, file.path, maxRequirementsSize)
	if err != nil {
		return err
	}
	r.size += len(data)
	shown := safetext.Line(file.path, 300)
	// A file may declare another encoding, which only its comments can need.
	text, err := textfile.DecodeLoosely(data)
	if err != nil {
		return fmt.Errorf("%s: %w", shown, err)
	}
	if err := checkConflictMarkers(shown, text); err != nil {
		return err
	}
	for number, line := range logicalLines(text) {
		if r.count++; r.count > maxRequirements || r.size > maxRequirementsSize || len(r.seen) > maxRequirementsFiles {
			return hint.Wrap(fmt.Errorf("%s is too large: with what it includes, the limits are %d files, %d requirements and %d MB",
				shown, maxRequirementsFiles, maxRequirements, maxRequirementsSize>>20), "check that it is really a list of requirements")
		}
		place := fmt.Sprintf("%s:%d", shown, number)
		if pipOption.MatchString(line) {
			err = r.addIncludes(file, place, line)
		} else {
			err = r.addRequirement(file, place, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// logicalLines joins continued lines and drops comments. It gives each result the number of its first line.
func logicalLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		number, first := 0, 1
		for line := range strings.SplitSeq(text+"\n", "\n") {
			number++
			if strings.HasPrefix(strings.TrimSpace(line), "#") {
				line = "" // A comment is never continued.
			}
			line, continued := strings.CutSuffix(strings.TrimRight(line, " \t"), `\`)
			if joined.WriteString(line); continued {
				continue
			}
			if whole := strings.TrimSpace(pipComment.ReplaceAllString(joined.String(), "")); whole != "" && !yield(first, whole) {
				return
			}
			joined.Reset()
			first = number + 1
		}
	}
}

// addIncludes follows -r and -c. No other option adds a package from an index.
func (r *requirements) addIncludes(from include, place, line string) error {
	for _, match := range pipInclude.FindAllStringSubmatch(line, maxRequirementsFiles) {
		name := strings.Trim(match[2], `"'`)
		file := include{path: path.Join(path.Dir(from.path), name), constraints: match[1] == ""}
		if strings.Contains(name, ":") || strings.Contains(name, "${") || path.IsAbs(name) || !filepath.IsLocal(file.path) {
			// The name is not shown, as a URL may hold a password.
			r.open = append(r.open, openRequirement{description: place + ": a file outside the project"})
			continue
		}
		if err := r.read(file); errors.Is(err, fs.ErrNotExist) {
			// Not wrapped: callers take fs.ErrNotExist to mean that there is no requirements.txt.
			return hint.Wrap(fmt.Errorf("%s includes %s, which does not exist", place, safetext.Line(file.path, 300)), "correct the name, or remove the line")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *requirements) addRequirement(from include, place, line string) error {
	if options := pipOptionStart.FindStringIndex(line); options != nil {
		line = line[:options[0]] // such as --hash
	}
	line, marker, _ := strings.Cut(line, ";")
	if line = strings.TrimSpace(line); pipLocation.MatchString(line) {
		return nil
	}
	if strings.Contains(line, "${") {
		r.open = append(r.open, openRequirement{description: place + ": a line with a variable"})
		return nil
	}
	release, ok := parseRequirement(line)
	switch {
	case !ok || !pipMarker.MatchString(marker) || marker != "" && !strings.ContainsAny(marker, `"'`):
		// The line is not quoted, as an included file may be one with secrets.
		why := ""
		if odd := textfile.Oddity(line + marker); odd != "" {
			why = ": it holds " + odd
		}
		return hint.Wrap(fmt.Errorf("%s is not a requirement%s", place, why), "write one package on each line, like `requests==2.32.3`")
	case release.Version != "":
		r.packages = append(r.packages, release)
		r.pinned[release.Name] = r.pinned[release.Name] || marker == ""
	case !from.constraints:
		r.open = append(r.open, openRequirement{release.Name, place + ": " + safetext.Line(line, 100)})
	}
	return nil
}

// parseRequirement reads "name[extras] specifiers". The version is empty unless the specifiers allow only one.
func parseRequirement(text string) (release Package, ok bool) {
	match := pipRequirement.FindStringSubmatch(text)
	if match == nil {
		return Package{}, false
	}
	release = Package{Name: NormalizePyPI(match[1]), Ecosystem: PyPI}
	for specifier := range strings.FieldsFuncSeq(match[2]+match[3], func(r rune) bool { return r == ',' }) {
		parts := pipSpecifier.FindStringSubmatch(strings.TrimSpace(specifier))
		if parts == nil {
			return Package{}, false
		}
		if strings.HasPrefix(parts[1], "==") && !strings.Contains(parts[2], "*") {
			release.Version = parts[2]
		}
	}
	return release, true
}
