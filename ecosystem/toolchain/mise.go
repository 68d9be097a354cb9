package toolchain

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/project"
)

const (
	maxMiseFile      = units.MB
	maxMiseFragments = 32
)

// miseStems are the names of mise's files without ".toml", the strongest first.
var miseStems = []string{".mise", "mise", ".mise/config", "mise/config", ".config/mise", ".config/mise/mise", ".config/mise/config"}

type miseFile struct {
	name, lockfile string
	values         settings.Values
}

// readMise returns the files that mise would load in dir, the strongest first.
func (f *files) readMise(dir string) (found []miseFile) {
	add := func(name, lockfile string) {
		if values := f.toml(name); values != nil {
			found = append(found, miseFile{name, lockfile, values})
		}
	}
	// Every command pays for this search, and few projects have any of the folders.
	hasFolder := map[string]bool{".": true}
	for _, folder := range []string{".mise", "mise", ".config", ".config/mise"} {
		hasFolder[folder] = hasFolder[path.Dir(folder)] && f.exists(path.Join(dir, folder))
	}
	local, shared := []string{".local"}, []string{""}
	for env := range strings.FieldsFuncSeq(f.miseEnv, func(r rune) bool { return r == ',' }) {
		local, shared = slices.Insert(local, 0, "."+env+".local"), slices.Insert(shared, 0, "."+env)
	}
	for _, suffix := range slices.Concat(local, shared) {
		for _, stem := range miseStems {
			if hasFolder[path.Dir(stem)] {
				add(path.Join(dir, stem+suffix+".toml"), path.Join(dir, path.Dir(stem), "mise"+suffix+".lock"))
			}
		}
	}
	for _, folder := range []string{".mise", "mise", ".config/mise"} {
		if hasFolder[folder] {
			for _, name := range f.miseFragments(path.Join(dir, folder, "conf.d")) {
				add(name, path.Join(dir, folder, "mise.lock"))
			}
		}
	}
	return found
}

func (f *files) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(f.root, name))
	return err == nil
}

// miseFragments lists the files of a conf.d, of which a later name wins.
func (f *files) miseFragments(dir string) (names []string) {
	root, err := os.OpenRoot(f.root)
	if err != nil {
		return nil
	}
	defer root.Close()
	folder, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	listed, _ := folder.Readdirnames(maxMiseFragments)
	slices.Sort(listed)
	for _, name := range slices.Backward(listed) {
		if path.Ext(name) == ".toml" {
			names = append(names, path.Join(dir, name))
		}
	}
	return names
}

// toml returns nil for a file that is missing or broken. The command may be the editor that mends it.
func (f *files) toml(name string) settings.Values {
	if !f.exists(name) {
		return nil
	}
	data, err := project.ReadFile(f.root, name, maxMiseFile)
	var values settings.Values
	if err == nil {
		var text string
		if text, err = textfile.DecodeLoosely(data); err == nil {
			values, err = settings.TOML.Parse(text)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", shown(name), err)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.notice(facts.VersionFileUnreadable{Err: err})
	}
	return values
}

// mise returns the version that the folder's files of mise give for the tool with one of names.
func (f *files) mise(dir folder, names ...string) (versionSpec, error) {
	for _, file := range dir.mise() {
		key, entries := miseTool(file.values, names)
		if key == "" {
			continue
		}
		request := miseRequest(entries)
		if locked := lockedVersion(f.toml(file.lockfile), names, request); locked != "" {
			return versionSpec{locked, shown(file.lockfile)}, nil
		}
		for _, table := range []string{"tool_alias", "alias"} {
			request = cmp.Or(versionText(project.Fields(file.values).At(table, key, "versions", request)), request)
		}
		if request = strings.TrimPrefix(request, "prefix:"); request == "" || strings.ContainsAny(request, ":{") {
			err := fmt.Errorf("%s gives %s as %q, which is no version that fend can work out", shown(file.name), shown(key), shown(request))
			return versionSpec{}, hint.Wrap(err, `write a version such as "22" there, or name one in .nvmrc or in package.json's packageManager`)
		}
		return versionSpec{request, shown(file.name)}, nil
	}
	return versionSpec{}, nil
}

// miseKeys are the names that a tool has with a backend, where that is more than "core:" or "npm:".
var miseKeys = map[string]string{
	"aqua:pnpm/pnpm": "pnpm", "github:pnpm/pnpm": "pnpm", "npm:@pnpm/exe": "pnpm", "aqua:oven-sh/bun": "bun",
	"aqua:yarnpkg/berry": "yarn", "npm:@yarnpkg/cli-dist": "yarn", "aqua:nodejs/node": "node", "aqua:npm/cli": "npm",
}

// miseTool finds a tool under [tools]. Of several entries, mise puts the first on the PATH.
func miseTool(values settings.Values, names []string) (key string, entries []any) {
	tools, _ := values["tools"].(settings.Values)
	for _, key := range slices.Sorted(maps.Keys(tools)) {
		name := strings.ToLower(versionText(key))
		if !slices.Contains(names, cmp.Or(miseKeys[name], strings.TrimPrefix(strings.TrimPrefix(name, "core:"), "npm:"))) {
			continue
		}
		entries, isList := tools[key].([]any)
		if !isList {
			entries = []any{tools[key]}
		}
		if len(entries) > 0 {
			return key, entries
		}
	}
	return "", nil
}

// miseRequest returns the first entry as mise would write it in one string, such as "22" or "ref:main".
func miseRequest(entries []any) string {
	if whole, ok := entries[0].(int64); ok {
		return fmt.Sprint(whole)
	}
	table, _ := entries[0].(settings.Values)
	for _, kind := range []string{"prefix", "ref", "path"} {
		if text := versionText(table[kind]); text != "" {
			return kind + ":" + text
		}
	}
	return cmp.Or(versionText(entries[0]), versionText(table["version"]))
}

// lockedVersion returns what a mise.lock has resolved request to, or "".
func lockedVersion(lockfile settings.Values, names []string, request string) string {
	_, entries := miseTool(lockfile, names)
	for _, entry := range entries {
		table, _ := entry.(settings.Values)
		version := versionText(table["version"])
		specifiers, listed := table["specifiers"].([]any)
		// Older lockfiles do not say which request an entry is for.
		fits := strings.HasPrefix(version+".", strings.TrimPrefix(request, "prefix:")+".") || request == "latest" || request == "lts"
		if slices.Contains(specifiers, any(request)) || !listed && fits {
			return version
		}
	}
	return ""
}
