package runtimes

import (
	"encoding/json"
	"io/fs"

	"github.com/fend-dev/fend/vmm/cache"
)

// HasNpm reports whether the npm that came with this Node is one that want asks for.
// Only a tarball can be checked against a hash.
func (n *Node) HasNpm(want ToolWant) bool {
	var manifest struct{ Version string }
	err := n.Read(func(layer fs.FS) error {
		data, _ := fs.ReadFile(layer, npmDir+"/package.json")
		return json.Unmarshal(data, &manifest)
	})
	return err == nil && want.Hash == "" && inRange(want.Versions, manifest.Version)
}

// finishNpm adds no commands: the layer hides the folder of Node's npm, to which Node's own links lead.
func finishNpm(d *cache.Draft) error {
	if setsOldGypVariable(d.Tree) {
		d.Labels[labelOldGyp] = "yes"
	}
	if err := makeExecutable(d, commands["npm"]); err != nil {
		return err
	}
	return makeExecutable(d, commands["npx"])
}
