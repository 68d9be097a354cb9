// Package userconfig reads the user's own configuration of npm, pnpm, yarn, bun, pip
// and uv on the host: their registries, their tokens, and the settings that the sandbox
// gets. Start with [LoadNpm]. A file that the project can change is ignored, since a
// sandboxed command could have written it.
package userconfig

import "github.com/fend-dev/fend/internal/facts"

// Notices tell the user which settings have no effect. They are safe to print.
type Notices []facts.Fact

func (n *Notices) add(fact facts.Fact) { *n = append(*n, fact) }
