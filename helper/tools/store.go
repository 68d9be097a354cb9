// Package tools keeps the command-line tools that every project can run. Each is
// an npm package, installed once and kept as a read-only layer. Start with [Store].
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/jsonstore"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/secrets/agents"
	"github.com/fend-dev/fend/vmm/cache"
)

var indexFile = jsonstore.File{Name: "index.json", Loss: "the tools that you have added"}

type index struct {
	jsonstore.Header
	Tools []Tool `json:"tools"`
}

// A Tool is one install of a package.
type Tool struct {
	Want
	Version string `json:"version"`
	// Programs are the names that run it after `fend`, and Shims those that also do so with the hook on.
	Programs []string `json:"programs"`
	Shims    []string `json:"shims"`
	// Layer is the name of its layer, which no other install has.
	Layer string `json:"layer"`
	// Packages are those that its install downloaded.
	Packages []lockfile.Package `json:"packages"`
}

// A Store is the tools of one FEND_HOME. Its methods may be called from any goroutine.
type Store struct {
	// dir has the index, and a cache of its own for the layers, which never expire.
	dir    string
	layers func() (*cache.Cache, error)

	// adding has the names of the layers that are not yet in the index.
	adding sync.Map

	mu sync.Mutex
	// tools is what the index held when it was last read, and is never changed in place.
	tools []Tool
	file  os.FileInfo
}

// In returns the store in a FEND_HOME.
func In(home string) *Store {
	dir := filepath.Join(home, api.ToolsDir)
	return &Store{dir: dir, layers: sync.OnceValues(func() (*cache.Cache, error) { return cache.Open(dir) })}
}

// List returns the tools, in the order of their packages' names.
func (s *Store) List() ([]Tool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.read()
}

// read costs one system call while the index is unchanged. The caller holds mu.
func (s *Store) read() ([]Tool, error) {
	file, err := os.Stat(filepath.Join(s.dir, indexFile.Name))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err == nil && atomicfile.Unchanged(file, s.file) {
		return s.tools, nil
	}
	var stored index
	if err := indexFile.Read(s.dir, &stored); err != nil {
		return nil, err
	}
	for _, t := range stored.Tools {
		if !t.isValid() || slices.ContainsFunc(slices.Concat(t.Programs, t.Shims), func(name string) bool { return !programName.MatchString(name) }) {
			return nil, indexFile.Damaged(s.dir, fmt.Errorf("the entry %q is no tool", safetext.Line(t.Package, maxWant)))
		}
	}
	s.tools, s.file = stored.Tools, file
	return s.tools, nil
}

// Find returns the tool that has a package or a program of that name.
func (s *Store) Find(name string) (Tool, error) {
	all, err := s.List()
	if err != nil {
		return Tool{}, err
	}
	i := slices.IndexFunc(all, func(t Tool) bool { return t.Package == name })
	if i < 0 {
		i = indexOfProgram(all, name)
	}
	if i < 0 {
		return Tool{}, hint.Wrap(fmt.Errorf("%q is not one of your tools", safetext.Line(name, maxWant)), facts.ListTools)
	}
	return all[i], nil
}

// Wants returns what to install for the words of `fend tool add`, or of `fend tool update`.
func (s *Store) Wants(words []string, update, allowScripts bool) (wants []Want, _ error) {
	all, err := s.List() // a damaged index is better met before the install than after
	if err != nil {
		return nil, err
	}
	if update && len(words) == 0 {
		for _, t := range all {
			wants = append(wants, t.Want)
		}
	}
	for _, word := range words {
		var t Tool
		if update {
			t, err = s.Find(word)
		} else if t.Want, err = ParseWant(word); err == nil {
			t.AllowScripts = allowScripts
		}
		if err != nil {
			return nil, err
		}
		wants = append(wants, t.Want)
	}
	return wants, nil
}

func indexOfProgram(all []Tool, program string) int {
	return slices.IndexFunc(all, func(t Tool) bool { return slices.Contains(t.Programs, program) })
}

// Held is a tool whose layer stays, even through an update, until it is released.
type Held struct {
	Tool
	Files *cache.Layer
}

// Hold returns the tool that has the program, or nil if none has.
func (s *Store) Hold(ctx context.Context, program string) (*Held, error) {
	// No tool has such a name, so a damaged index need not stop the command.
	if !programName.MatchString(program) || reservedBy(program) != 0 {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.read()
	i := indexOfProgram(all, program)
	// A tool may have got the name before fend knew the agent.
	if agent := agents.Named(program); i < 0 || agent != nil && agent.Package != all[i].Package {
		return nil, err
	}
	layers, err := s.layers()
	if err != nil {
		return nil, err
	}
	layer, err := layers.Find(ctx, all[i].Layer, layerRevision)
	if layer == nil && err == nil {
		err = hint.Wrap(fmt.Errorf("the files of the tool %s are missing or damaged", all[i].Package), "%s", facts.ReinstallTool(program))
	}
	if err != nil {
		return nil, err
	}
	return &Held{all[i], layer}, nil
}

// Remove takes a package's tool off the index. A command that is running it goes on.
func (s *Store) Remove(pkg string) error {
	return s.update(func(all []Tool) ([]Tool, error) { return without(all, pkg), nil })
}

func without(all []Tool, pkg string) []Tool {
	return slices.DeleteFunc(slices.Clone(all), func(t Tool) bool { return t.Package == pkg })
}

func (s *Store) update(change func([]Tool) ([]Tool, error)) error {
	s.mu.Lock()
	err := indexFile.Update(s.dir, func() (any, error) {
		all, err := s.read()
		if err == nil {
			all, err = change(all)
		}
		slices.SortFunc(all, func(a, b Tool) int { return strings.Compare(a.Package, b.Package) })
		return index{indexFile.Header(), all}, err
	})
	s.mu.Unlock()
	if err == nil {
		_ = s.Reclaim() // what is left goes at the next attempt
	}
	return err
}

// Reclaim deletes the layers that no tool has any more, once no sandbox holds them.
func (s *Store) Reclaim() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.read()
	if err != nil {
		return err
	}
	layers, err := s.layers()
	if err != nil {
		return err
	}
	return layers.Retain(func(layer cache.Info) bool {
		_, adding := s.adding.Load(layer.Name)
		return adding || slices.ContainsFunc(all, func(t Tool) bool { return t.Layer == layer.Name })
	})
}

// AgentWant returns what the first use of an agent adds.
func AgentWant(agent *agents.Agent) Want {
	return Want{Package: agent.Package, Versions: latest, Implicit: true}
}
