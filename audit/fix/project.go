package fix

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/project"
)

// Project is a folder with a lockfile, and the manifests that belong to it.
type Project struct {
	// Dir is relative to the project's root.
	Dir     string
	Manager lockfile.Manager
	// Obstacle, if set, says why the project cannot be edited. [Project.Upgrades] still works.
	Obstacle error

	root      string
	lockfiles []string
	// manifests starts with that of Dir, unless there is an Obstacle.
	manifests []manifest
	// overridesFile is the file that holds the overrides, in the object at overrideKeys.
	overridesFile manifest
	overrideKeys  []string
	// These are by a package's real name.
	versions                map[string][]string
	dependencies, overrides map[string][]dependency
	// latestCache has the answers of [Project.latest].
	latestCache map[[2]string]string
}

// A manifest is a package.json, or pnpm's settings.
type manifest struct{ project.Manifest }

// A dependency is a value of a manifest that asks a registry for a package.
type dependency struct {
	file string
	keys []string
	// wanted is spec without its alias.
	name, spec, wanted string
}

// Open reads the manifests that go with files, as [lockfile.Find] returned them.
func Open(root string, files []lockfile.File) *Project {
	p := &Project{
		Dir: path.Dir(files[0].Path), Manager: files[0].Manager, root: root, latestCache: map[[2]string]string{},
		versions: map[string][]string{}, dependencies: map[string][]dependency{}, overrides: map[string][]dependency{},
	}
	var packages []lockfile.Package
	for _, file := range files {
		p.lockfiles, packages = append(p.lockfiles, file.Path), append(packages, file.Packages...)
	}
	for _, release := range lockfile.Distinct(packages) {
		p.versions[release.Name] = append(p.versions[release.Name], release.Version)
	}
	top, err := readManifest(root, path.Join(p.Dir, project.ManifestFile))
	if err != nil {
		p.Obstacle = err
		return p
	}
	unclear := p.chooseManager(files, top)
	workspaceList := top
	p.overridesFile = top
	if name := programs.Of(p.Manager.Program()).WorkspaceFile; name != "" {
		workspaceList, err = readWorkspaceFile(root, path.Join(p.Dir, name))
	}
	var inWorkspaceFile bool
	if p.overrideKeys, inWorkspaceFile = p.Manager.OverridesAt(top.Fields, workspaceList.Fields); inWorkspaceFile {
		p.overridesFile = workspaceList
	}
	members, searchErr := p.workspaces(workspaceList)
	p.manifests, p.Obstacle = append([]manifest{top}, members...), cmp.Or(unclear, err, searchErr)
	for _, m := range p.manifests {
		// peerDependencies are left alone: narrowing them would affect the package's users.
		for _, kind := range []string{"dependencies", "devDependencies", "optionalDependencies"} {
			m.collect(p.dependencies, []string{kind})
		}
	}
	p.overridesFile.collect(p.overrides, p.overrideKeys)
	return p
}

func (p *Project) chooseManager(files []lockfile.File, top manifest) error {
	pinned := top.Text("packageManager")
	if i := slices.IndexFunc(files, func(f lockfile.File) bool { return strings.HasPrefix(pinned, f.Manager.Program()+"@") }); i >= 0 {
		p.Manager = files[i].Manager
	} else if slices.ContainsFunc(files, func(f lockfile.File) bool { return f.Manager != p.Manager }) {
		return hint.Wrap(fmt.Errorf("%s belong to different package managers, so it is not clear which to run", safetext.Path(strings.Join(p.lockfiles, " and "))),
			`delete the lockfile that you do not use, or set "packageManager" in package.json`)
	}
	return nil
}

// Unlocked returns the names that a manifest asks a registry for, and no lockfile has.
func (p *Project) Unlocked() []string {
	members := map[string]bool{}
	for _, m := range p.manifests {
		members[m.Text("name")] = true
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.dependencies)), func(name string) bool { return members[name] || p.versions[name] != nil })
}

func readManifest(root, rel string) (manifest, error) {
	m, err := project.ReadManifest(root, rel)
	if err == nil && m.Fields == nil {
		err = hint.Wrap(fmt.Errorf("%s is empty", safetext.Path(rel)), "restore it from version control")
	}
	return manifest{m}, err
}

// collect adds the members of the object at keys.
func (m manifest) collect(into map[string][]dependency, keys []string) {
	specs, _ := m.At(keys...).(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(specs)) {
		spec, isText := specs[key].(string)
		// An override's key may have a range, and its value may point at a dependency.
		folder := strings.TrimPrefix(key, "**/")
		if i := strings.LastIndexByte(folder, '@'); i > 0 {
			folder = folder[:i]
		}
		if name, wanted, ok := lockfile.Unalias(folder, spec); ok && isText && !strings.HasPrefix(spec, "$") {
			into[name] = append(into[name], dependency{m.Path, append(slices.Clone(keys), key), name, spec, wanted})
		}
	}
}
