// Package toolchain works out which Node and which package managers a project
// and a command ask for, and writes the settings that those need in a sandbox.
// Start with [Read].
package toolchain

import (
	"cmp"
	"slices"

	"github.com/fend-dev/fend/ecosystem/cmdline"
	"github.com/fend-dev/fend/ecosystem/programs"

	"github.com/fend-dev/fend/ecosystem/userconfig"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/optional"
	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/project"
)

// Needs is what a command needs of its sandbox.
type Needs struct {
	// Node is for [runtimes.NodeOptions.Want], and NodeSource the place that
	// asks for it. Both are empty if any Node will do.
	Node, NodeSource string
	// Tools has each package manager at most once.
	Tools []Tool
	// Notices are for the user, and safe to print.
	Notices []facts.Fact
	// VirtualEnv is nil unless the caller has activated one in the project.
	VirtualEnv *VirtualEnv
	// Host is the platform of the user's editor, and is the caller's to set.
	Host optional.Platform

	pip userconfig.Pip
	// pipBroken means that pip's configuration could not be read, so the user's index is unknown.
	pipBroken bool
	user      userSettings
	pnp       bool
}

// A Tool is a package manager that the project or the command asks for.
type Tool struct {
	runtimes.ToolWant
	// Source is the place that asks for it, or empty if only a command did.
	Source string
	// Required says that the command runs it. Any other is there so that a
	// later command, or a script, finds it without a restart.
	Required bool
}

// Read looks at the project's files from the caller's folder up to the root,
// which may be empty. With no argv, all that the project asks for is required.
func Read(p project.Project, cfg *config.Config, env environ.Env, argv []string) (Needs, error) {
	files := openFiles(p)
	files.miseEnv = env["MISE_ENV"]
	if err := files.checkNames(); err != nil {
		return Needs{}, err
	}
	node, err := files.node(cfg)
	typed := cmdline.Commands(argv)
	virtualEnv, virtualEnvErr := files.virtualEnv(env, typed)
	n := Needs{Node: node.text, NodeSource: node.source, Notices: files.notices, VirtualEnv: virtualEnv}
	if err := cmp.Or(err, virtualEnvErr); err != nil {
		return n, err
	}
	for _, name := range programs.JavaScriptManagers() {
		runs := slices.ContainsFunc(typed, func(words []string) bool { return programs.Of(words[0]).Name == name })
		tool, err := files.tool(name, cfg)
		switch tool.Required = runs || argv == nil; {
		case err != nil && tool.Required:
			return n, err
		case name == runtimes.Npm && tool.Versions == "": // Node's own will do
		case err == nil && (runs || tool.Source != ""):
			n.Tools = append(n.Tools, tool)
		}
	}
	if slices.ContainsFunc(typed, installsGlobally) {
		n.Notices = append(n.Notices, facts.GlobalInstall{})
	}
	if n.pip, err = userconfig.LoadPip(env, p.Root); err != nil && slices.ContainsFunc(typed, usesPythonIndex) {
		return n, err
	}
	n.pipBroken = err != nil
	err = n.readUserSettings(env, p.Root, typed)
	n.pnp = n.usesPnP(files)
	return n, err
}

// Keep adds the tools that a sandbox already has, so that the next sandbox has them too.
// Otherwise, alternating between two package managers would restart it each time.
func (n *Needs) Keep(tools []*runtimes.Tool) {
	for _, has := range tools {
		if has.Program != runtimes.Npm && !slices.ContainsFunc(n.Tools, func(t Tool) bool { return t.Name == has.Program }) {
			n.Tools = append(slices.Clip(n.Tools), Tool{ToolWant: runtimes.ToolWant{Name: has.Program, Versions: has.Version}})
		}
	}
}
