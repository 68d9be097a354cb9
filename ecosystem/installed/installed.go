// Package installed knows where package managers keep their caches and the packages that
// they have installed, and finds and deletes those in a sandbox. Only a program inside the
// sandbox can reach a VM's disk, so a Python script does the work there.
package installed

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/programs"
)

//go:embed installed.py
var script string

// Caches returns the package managers' caches, relative to the home folder.
func Caches() []string {
	return programs.Collect(func(p programs.Program) string { return p.Downloads })
}

// A Sandbox is where the packages are.
type Sandbox struct {
	// Home, Project and Temp are absolute paths inside it. Project may be empty.
	Home, Project, Temp string
	// Run returns the output of a program that it runs there, which is hostile input.
	Run func(ctx context.Context, argv []string) ([]byte, error)
	// OtherHomes, unless nil, returns the sandbox as it looks with each of its other
	// homes. Those have no Project, whose symlinks could lead the script into the home.
	OtherHomes func() []Sandbox
}

func (s Sandbox) everyHome() []*Sandbox {
	all := []*Sandbox{&s}
	if s.OtherHomes != nil {
		for _, other := range s.OtherHomes() {
			all = append(all, &other)
		}
	}
	return all
}

// A Copy is an installed package.
type Copy struct {
	Package lockfile.Package
	// Path is its folder, its .dist-info folder, or yarn's zip file of it.
	Path string
	// Private is true if the package may not have come from a registry. Its name is then not sent to OSV.
	Private bool

	in *Sandbox
}

func (s Sandbox) run(ctx context.Context, action string, paths ...string) ([]byte, error) {
	// With -I and -S, Python loads nothing that a command could have written.
	return s.Run(ctx, append([]string{"/usr/bin/python3", "-I", "-S", "-c", script, action}, paths...))
}

// List returns the copies in the home folders, the temporary folders and the project.
func (s Sandbox) List(ctx context.Context) (copies []Copy, _ error) {
	for _, in := range s.everyHome() {
		found, err := in.list(ctx)
		if err != nil {
			return nil, err
		}
		copies = append(copies, found...)
	}
	return copies, nil
}

func (s *Sandbox) list(ctx context.Context) (copies []Copy, _ error) {
	printed, err := s.run(ctx, "list", append([]string{s.Home, s.Temp, s.Project}, s.cachePaths()...)...)
	if err != nil {
		return nil, err
	}
	for lines := json.NewDecoder(bytes.NewReader(printed)); ; {
		var line struct {
			Name, Version, Path string
			Python, Private     bool
		}
		if err := lines.Decode(&line); errors.Is(err, io.EOF) {
			return copies, nil
		} else if err != nil {
			return nil, fmt.Errorf("its list of packages is not valid: %w", err)
		}
		release := lockfile.Package{Name: line.Name, Version: line.Version}
		if line.Python {
			release.Name, release.Ecosystem = lockfile.NormalizePyPI(line.Name), lockfile.PyPI
		}
		copies = append(copies, Copy{release, line.Path, line.Private, s})
	}
}

func (s Sandbox) cachePaths() (paths []string) {
	for _, cache := range Caches() {
		paths = append(paths, path.Join(s.Home, cache))
	}
	return paths
}

// EmptyCaches reports whether there was any cache to empty.
func (s Sandbox) EmptyCaches(ctx context.Context) (found bool, _ error) {
	for _, in := range s.everyHome() {
		printed, err := in.run(ctx, "empty", append(in.cachePaths(), path.Join(in.Temp, "bunx-*"))...)
		if found = found || len(printed) > 0; err != nil {
			return found, err
		}
	}
	return found, nil
}

// Remove deletes copies that [Sandbox.List] has found.
func (s Sandbox) Remove(ctx context.Context, copies []Copy) error {
	paths := map[*Sandbox][]string{}
	for _, c := range copies {
		paths[c.in] = append(paths[c.in], c.Path)
	}
	for in, own := range paths {
		if _, err := in.run(ctx, "remove", own...); err != nil {
			return err
		}
	}
	return nil
}
