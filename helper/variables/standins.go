package variables

import (
	"path"
	"path/filepath"
	"slices"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/network/registry"
	"github.com/fend-dev/fend/project"
)

// StandIns returns a dummy value for each variable from which the project's settings read a registry's
// credentials, since package managers fail if one is not set. A variable that the settings use for CA
// roots points to the sandbox's roots, which include the gateway's. No value comes from the caller. If the
// command is given a real value, that must replace the dummy.
func StandIns(c Command) environ.Env {
	standIns, files := environ.Env{}, references(c)
	for _, file := range files {
		value := ""
		if file.AlwaysAuth {
			value = registry.DummyToken
			if len(file.Logins) == 0 { // The token is in a line, or in a file, that the sandbox does not see.
				standIns[settings.AlwaysAuthVariable] = value
			}
		}
		for _, name := range file.Logins {
			if envvars.IsName(name) && !envvars.IsSystem(name) && standIns[name] == "" {
				standIns[name] = value
			}
		}
	}
	// An empty registry would be the default one, which may have a stranger's package of the same name.
	for _, file := range files {
		for _, name := range file.Others {
			delete(standIns, name)
		}
	}
	if len(standIns) > 0 && !c.Install {
		keepEnvFilesInForce(standIns, c)
	}
	for _, file := range files {
		for _, name := range file.CAFiles {
			standIns[name] = guest.FilesDir + "/" + guest.RootsFile
		}
	}
	return standIns
}

// keepEnvFilesInForce keeps a dummy value from hiding the value in an env file. Programs that load such a
// file do not override a variable that is already set.
func keepEnvFilesInForce(standIns environ.Env, c Command) {
	files := envFiles(c.Project.Root, c.Project.Subdir)
	for name := range standIns {
		i := slices.IndexFunc(files, func(file envvars.File) bool { _, sets := file.Values[name]; return sets })
		if _, callerHas := c.Env[name]; i >= 0 && callerHas && !c.DeniesReads {
			standIns[name] = files[i].Values[name]
		} else if i >= 0 {
			delete(standIns, name) // as on the host, or to keep the file's value unread
		}
	}
}

// references reads the settings from the command's folder, and from one that its flags name, up to the root.
func references(c Command) (found []settings.References) {
	subdir := filepath.ToSlash(c.Project.Subdir)
	var seen []string
	for _, dir := range []string{path.Clean(subdir), path.Join(subdir, install.Dir(c.Argv))} {
		for ; filepath.IsLocal(dir) && !slices.Contains(seen, dir); dir = path.Dir(dir) {
			seen = append(seen, dir)
			for _, name := range settings.ReferringFiles {
				if head, err := project.ReadHead(c.Project.Root, path.Join(dir, name), maxFileHead); err == nil {
					text, _ := textfile.DecodeLoosely(head)
					found = append(found, settings.FindReferences(text))
				}
			}
		}
	}
	return found
}
