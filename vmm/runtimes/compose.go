package runtimes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/cache/fstree"
)

// programsDir links to the tools' own programs, which the launchers in bin run.
const programsDir = "libexec"

const (
	// composeRevision must grow with each change to what is added to the parts, other than to a launcher.
	composeRevision = 1
	composeSpace    = 900e6
)

var toolCommands = map[string]string{
	"pnpm": Pnpm, "pnpx": Pnpm, "pn": Pnpm, "pnx": Pnpm,
	"yarn": Yarn, "yarnpkg": Yarn,
	"bun": Bun, "bunx": Bun,
}

// ToolOf returns the package manager that a command such as pnpx belongs to, or "".
func ToolOf(command string) string { return toolCommands[command] }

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

// Compose returns one overlay with Node and the tools, since a guest mounts only one.
func Compose(ctx context.Context, c *cache.Cache, node *Node, tools []*Tool, report func(cache.Progress)) (*cache.Layer, error) {
	tools = slices.SortedFunc(slices.Values(tools), func(a, b *Tool) int { return strings.Compare(a.Program, b.Program) })
	parts, title, digest := []*cache.Layer{node.Layer}, "Node "+node.Version, sha256.New()
	fmt.Fprintln(digest, title, node.ID)
	for _, t := range tools {
		parts, title = append(parts, t.Layer), title+", "+t.Program+" "+t.Version
		fmt.Fprintln(digest, t.ID, t.launcher(t.Program))
	}
	return c.Ensure(ctx, cache.Recipe{
		Name: fmt.Sprintf("runtime-%x", digest.Sum(nil)[:12]), Revision: composeRevision, Title: title, Space: composeSpace,
		Build: func(ctx context.Context, d *cache.Draft) error {
			meter := cache.NewMeter(report, "Combining "+title, 0)
			for _, part := range parts {
				if err := d.Include(ctx, part, meter); err != nil {
					return err
				}
			}
			return addLaunchers(d.Tree, tools)
		},
	}, report)
}

func addLaunchers(tree *fstree.Tree, tools []*Tool) error {
	// Yarn 1 looks for global settings beside Node.
	errs := []error{
		tree.Symlink(guest.FilesDir+"/"+guest.NpmrcFile, "etc/npmrc"),
		tree.Symlink(guest.FilesDir+"/"+guest.YarnClassicFile, "etc/yarnrc"),
	}
	for _, t := range tools {
		for command, tool := range toolCommands {
			if _, err := fs.Stat(tree, programsDir+"/"+command); err == nil && tool == t.Program {
				script := t.launcher(command)
				errs = append(errs, tree.Copy("bin/"+command, 0o755, int64(len(script)), strings.NewReader(script)))
			}
		}
	}
	return errors.Join(errs...)
}
