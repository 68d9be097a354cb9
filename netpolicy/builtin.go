package netpolicy

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

//go:embed builtin.toml
var builtinFile string

// A BuiltinRule ships with fend.
type BuiltinRule struct {
	PathRule
	// Reason says which tool calls there, and what for.
	Reason string
}

// Builtins are rules for well-known downloads and telemetry. They keep mode ask from asking
// about every common tool in a project that has no rules of its own.
type Builtins struct {
	// Read are read-only rules. Block are blocked without a question or a notice.
	Read, Block []BuiltinRule
}

// HasBuiltins reports whether the built-in rules apply under p.
func (p Policy) HasBuiltins() bool { return p.Builtin && p.Mode == ModeAsk }

// BuiltinRules returns the built-in rules that apply under p. The caller must not change them.
func (p Policy) BuiltinRules() Builtins {
	if !p.HasBuiltins() {
		return Builtins{}
	}
	return builtins()
}

var builtins = sync.OnceValue(func() Builtins {
	type group struct {
		Reason string
		Rules  []string
	}
	var file struct{ Read, Block []group }
	if err := toml.NewDecoder(strings.NewReader(builtinFile)).DisallowUnknownFields().Decode(&file); err != nil {
		panic(fmt.Errorf("builtin.toml: %w", err))
	}
	flatten := func(groups []group) (all []BuiltinRule) {
		for _, g := range groups {
			rules, err := ParsePathRules(g.Rules)
			if err != nil {
				panic(fmt.Errorf("builtin.toml: %w", err))
			}
			for _, rule := range rules {
				all = append(all, BuiltinRule{rule, g.Reason})
			}
		}
		return all
	}
	return Builtins{Read: flatten(file.Read), Block: flatten(file.Block)}
})
