package toolchain

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/project"
)

// defaultPnpm is for a project that names no version. Later versions ignore settings that
// many projects still have, and fail an install over a script that is not approved.
const defaultPnpm = "10"

// tool returns what the project asks of one package manager. Its Source is empty if that is nothing.
func (f *files) tool(name string, cfg *config.Config) (Tool, error) {
	tool := f.fromLockfile(name)
	declared, err := f.declared(name, cfg)
	if err != nil || declared.source == "" {
		return tool, err
	}
	tool.Source = declared.source
	if versions, hash, _ := strings.Cut(declared.text, "+"); !slices.Contains([]string{"", "latest", "system", "bundled"}, strings.ToLower(versions)) {
		if strings.Contains(versions, ":") {
			err := fmt.Errorf("%s gives a URL for %s, which fend takes only from your registry", declared.source, name)
			return tool, hint.Wrap(err, "write a version in its place")
		}
		tool.Prefer = cmp.Or(tool.Prefer, tool.Versions)
		tool.Versions, tool.Hash = strings.TrimLeft(versions, "vV"), hash
	}
	return tool, nil
}

func (f *files) declared(name string, cfg *config.Config) (versionSpec, error) {
	var configured versionSpec
	if name == runtimes.Bun {
		configured = setting("runtime.bun", cfg.Bun, cfg.BunLayer)
	}
	if configured.source != "" && cfg.BunLayer == config.LayerProject {
		return configured, nil
	}
	pin, err := f.nearest(
		func(dir folder) (versionSpec, error) {
			field := dir.manifest.versionSpec("packageManager")
			if tool, version, _ := strings.Cut(field.text, "@"); strings.EqualFold(strings.TrimSpace(tool), name) {
				return versionSpec{strings.TrimSpace(version), field.source}, nil
			}
			return versionSpec{}, nil
		},
		func(dir folder) (versionSpec, error) {
			return dir.manifest.devEngine("packageManager", name).onlyIf(isPin), nil
		},
		func(dir folder) (versionSpec, error) {
			return dir.manifest.devEngine("runtime", name).onlyIf(isPin), nil
		},
		func(dir folder) (versionSpec, error) { return f.mise(dir, name) },
		func(dir folder) (versionSpec, error) { return f.toolVersions(dir, name) },
		func(dir folder) (versionSpec, error) { return f.volta(dir.manifest, name) },
	)
	// engines.npm says what a project supports, and Node's own npm only warns of it.
	if pin.source != "" || err != nil || name == runtimes.Npm {
		return pin, err
	}
	supported, err := f.nearest(func(dir folder) (versionSpec, error) {
		// Projects write "yarn": "please use npm" there.
		return dir.manifest.versionSpec("engines", name).onlyIf(rangeStart.MatchString).onlyIf(runtimes.IsRange), nil
	})
	return cmp.Or(supported, configured), err
}

var rangeStart = regexp.MustCompile(`^[\^~<>=vV ]*\d`)

// isPin allows for a hash after the version.
func isPin(text string) bool {
	versions, _, _ := strings.Cut(text, "+")
	return runtimes.IsRange(versions) || strings.Contains(versions, "://")
}

// A markerFile shows which package manager a project uses.
type markerFile struct {
	file string
	// read returns the versions that can use a file that starts with head, and the ones to prefer.
	read func(head string) (versions, prefer string)
}

func always(versions, prefer string) func(string) (string, string) {
	return func(string) (string, string) { return versions, prefer }
}

var markerFiles = map[string][]markerFile{
	runtimes.Pnpm: {{"pnpm-lock.yaml", pnpmFor}, {"pnpm-workspace.yaml", always("", defaultPnpm)}},
	runtimes.Yarn: {{"yarn.lock", yarnFor}, {".yarnrc.yml", always(">=2", "")}},
	runtimes.Bun:  {{"bun.lock", bunFor}, {"bun.lockb", always("", "")}},
}

// headSize is enough to reach the format version in every kind of lockfile.
const headSize = 2048

func (f *files) fromLockfile(name string) Tool {
	tool := Tool{ToolWant: runtimes.ToolWant{Name: name, Prefer: map[string]string{runtimes.Pnpm: defaultPnpm, runtimes.Yarn: "1"}[name]}}
	for _, dir := range f.folders {
		for _, s := range markerFiles[name] {
			file := path.Join(dir.path, s.file)
			// The package manager itself reports a file that cannot be read.
			head, err := project.ReadHead(f.root, file, headSize)
			if errors.Is(err, fs.ErrNotExist) || err == nil && len(head) == 0 {
				continue
			}
			tool.Source = shown(file)
			tool.Versions, tool.Prefer = s.read(asciiOf(head))
			return tool
		}
	}
	return tool
}

// asciiOf keeps only the ASCII characters, so that UTF-8 and UTF-16 give the same text,
// wherever the file was cut.
func asciiOf(head []byte) string {
	return strings.Map(func(r rune) rune {
		if r == 0 || r == '\r' || r > '~' {
			return -1
		}
		return r
	}, string(head))
}

var (
	lockfileVersion = regexp.MustCompile(`(?m)^[\s{]*"?lockfileVersion"?:\s*['"]?(\d+(?:\.\d+)?)`)
	berryVersion    = regexp.MustCompile(`(?m)^"?__metadata"?:\s+version:\s*(\d+)`)
)

func formatIn(head string, field *regexp.Regexp) (format float64, found bool) {
	m := field.FindStringSubmatch(head)
	if m == nil {
		return 0, false
	}
	format, err := strconv.ParseFloat(m[1], 64)
	return format, err == nil
}

// pnpmFor keeps to the versions that also write the format, so that an install does not convert the file.
func pnpmFor(head string) (versions, prefer string) {
	switch format, found := formatIn(head, lockfileVersion); {
	case !found:
		return "", defaultPnpm
	case format > 9 || strings.HasPrefix(head, "---"): // two documents
		return ">=11", ""
	case format == 9:
		return ">=9", defaultPnpm
	case format >= 6:
		return "8", ""
	case format >= 5.4:
		return "7", ""
	}
	return "6", ""
}

func yarnFor(head string) (versions, prefer string) {
	switch format, berry := formatIn(head, berryVersion); {
	case !berry:
		return "1", "1"
	case format <= 4:
		return "2", ""
	case format <= 6:
		return "3", ""
	case format <= 8:
		return ">=4", ">=4 <4.14" // later ones convert the file, which an immutable install refuses
	case format == 9:
		return ">=4.14", "4.14"
	}
	return ">4.14", ""
}

func bunFor(head string) (versions, prefer string) {
	if format, _ := formatIn(head, lockfileVersion); format >= 2 {
		return ">=1.5", ""
	}
	return ">=1.2", ""
}
