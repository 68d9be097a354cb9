package runtimes

import (
	_ "embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// programsDir links to the tools' own programs, which the launchers in bin run.
const programsDir = "libexec"

const yarnPluginFile = "etc/fend-yarn-plugin.js"

//go:embed yarnplugin.js
var yarnPlugin []byte

// launcher returns the script that starts one of the tool's commands. The
// settings are here, and not in every command's environment, since npm warns of
// those that it does not know.
func (t *Tool) launcher(command string) string {
	var script strings.Builder
	script.WriteString("#!/bin/sh\n")
	export := func(name, value string) { fmt.Fprintf(&script, "export %s=\"${%[1]s-%s}\"\n", name, value) }
	switch t.Program {
	case Pnpm:
		prefix := "npm_config_"
		if atLeast(t.Version, "11") {
			prefix = "pnpm_config_"
			export(prefix+"npmrc_auth_file", guest.FilesDir+"/"+guest.NpmrcFile)
			export(prefix+"pm_on_fail", "ignore")
		} else {
			export(prefix+"manage_package_manager_versions", "false")
		}
		// Left alone, pnpm keeps its store on the project's volume, which is the project.
		export(prefix+"store_dir", guest.Home+"/.local/share/pnpm/store")
		export(prefix+"global_bin_dir", guest.Home+"/.local/bin")
		export(prefix+"update_notifier", "false")
	case Yarn:
		export("YARN_PLUGINS", guest.RuntimeDir+"/"+yarnPluginFile) // yarn 1 may start a later one
	case Bun:
		// Bun reads no global npmrc, and a bunfig.toml would win over the project's
		// .npmrc. With this variable it reads one that no other tool does.
		export("XDG_CONFIG_HOME", guest.Home+"/.config")
		fmt.Fprintf(&script, `[ -e "$XDG_CONFIG_HOME/.npmrc" ] || { mkdir -p "$XDG_CONFIG_HOME" && ln -sf %s/%s "$XDG_CONFIG_HOME/.npmrc"; }`+"\n",
			guest.FilesDir, guest.NpmrcFile)
		export("BUN_INSTALL_BIN", guest.Home+"/.local/bin")
		export("DO_NOT_TRACK", "1")
	}
	script.WriteString(settings.LinkScript(t.Program))
	fmt.Fprintf(&script, "exec %s/%s/%s \"$@\"\n", guest.RuntimeDir, programsDir, command)
	return script.String()
}

// Launchers returns a script for each of the tool's commands, by its path below [guest.RuntimeDir].
func (t *Tool) Launchers() (map[string][]byte, error) {
	scripts := map[string][]byte{}
	if t.Program == Yarn {
		scripts[yarnPluginFile] = yarnPlugin
	}
	err := t.Read(func(layer fs.FS) error {
		programs, err := fs.ReadDir(layer, programsDir)
		for _, program := range programs {
			scripts["bin/"+program.Name()] = []byte(t.launcher(program.Name()))
		}
		return err
	})
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("read %s: %w", t.Title, err), facts.MendCache)
	}
	return scripts, nil
}

// Links returns the targets of the symlinks that go with Node, by their paths below
// [guest.RuntimeDir]. Yarn 1 looks for global settings there.
func Links() map[string]string {
	return map[string]string{"etc/npmrc": guest.FilesDir + "/" + guest.NpmrcFile, "etc/yarnrc": guest.FilesDir + "/" + settings.YarnClassicFile}
}
