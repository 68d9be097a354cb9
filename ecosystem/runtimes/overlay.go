package runtimes

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// Paths in an installation of Node, and in the overlay.
const (
	nodeProgram = "bin/node"
	headersDir  = "include/node"
	npmDir      = "lib/node_modules/npm"
	corepackDir = "lib/node_modules/corepack"
)

var ownDirs = []string{headersDir, npmDir, corepackDir}

// commands maps each name in bin to its script, which an older or newer Node may lack.
var commands = map[string]string{
	"npm":      npmDir + "/bin/npm-cli.js",
	"npx":      npmDir + "/bin/npx-cli.js",
	"corepack": corepackDir + "/dist/corepack.js",
}

// belongsInOverlay reports whether a file is part of Node itself. The user's global packages
// are not, and neither is an npmrc, which may hold a token.
func belongsInOverlay(name string) bool {
	if base := path.Base(name); strings.HasPrefix(base, "npmrc") && path.Dir(name) == npmDir || strings.HasPrefix(base, ".npmrc") {
		return false
	}
	return name == nodeProgram || slices.ContainsFunc(ownDirs, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
}

// finish checks an overlay, links its commands, and labels it with its npm's defaults.
func finish(d *cache.Draft) error {
	for _, name := range []string{nodeProgram, headersDir + "/node.h", commands["npm"]} {
		if _, err := fs.Stat(d.Tree, name); err != nil {
			return hint.Wrap(fmt.Errorf("this Node has no %s", name), "use another version of Node")
		}
	}
	for command, script := range commands {
		if _, err := fs.Stat(d.Tree, script); err != nil {
			continue
		}
		if err := d.Tree.Symlink("../"+script, "bin/"+command); err != nil {
			return err
		}
	}
	registry, err := defaultRegistry(d.Tree)
	d.Labels[labelRegistry] = registry
	if setsOldGypVariable(d.Tree) {
		d.Labels[labelOldGyp] = "yes"
	}
	return err
}

// registryFiles have npm's defaults, in its versions from 9 on, 7 to 9, and up to 7.
var registryFiles = []string{
	"node_modules/@npmcli/config/lib/definitions/definitions.js",
	"lib/utils/config/definitions.js",
	"lib/utils/config.js",
	"lib/config/defaults.js",
}

// registryDefault matches the first field of the setting's definition, or else its entry in a table of defaults.
var registryDefault = regexp.MustCompile(`(?:\(['"]registry['"],\s*\{\s*default|(?m:^)\s*registry):\s*['"](https?://[^'"\s]+)['"]`)

func defaultRegistry(overlay fs.FS) (string, error) {
	for _, name := range registryFiles {
		source, _ := fs.ReadFile(overlay, npmDir+"/"+name)
		if m := registryDefault.FindSubmatch(source); m != nil {
			return string(m[1]), nil
		}
	}
	return "", hint.Wrap(errors.New("cannot find the default registry in this Node's npm"), "upgrade fend, or use another version of Node")
}

// setsOldGypVariable reports whether to set npm_config_nodedir, the only
// variable that an older node-gyp reads. Some versions of npm warn of it at
// every command, and then it is set only if their own node-gyp needs it.
func setsOldGypVariable(overlay fs.FS) bool {
	config, _ := fs.ReadFile(overlay, npmDir+"/node_modules/@npmcli/config/lib/index.js")
	gyp, _ := fs.ReadFile(overlay, npmDir+"/node_modules/node-gyp/lib/node-gyp.js")
	warns := bytes.Contains(config, []byte("checkUnknown")) && !bytes.Contains(config, []byte("'nodedir'"))
	return !warns || !bytes.Contains(gyp, []byte("npm_package_config_node_gyp_"))
}
