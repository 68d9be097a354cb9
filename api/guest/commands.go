package guest

import "strings"

// FendCommands are the subcommands of the host's fend. No installed tool may have a program
// with one of these names. The sandbox's own fend supports only a few of them.
var FendCommands = strings.Fields(`audit changes clean completion daemon doctor help hook init log net off on run run-from-shim
	secret selftest setup status stop tool trust ui undo vars version`)

// Agents are the coding agents that the host's fend runs by name.
var Agents = []string{"claude", "codex", "gemini"}
