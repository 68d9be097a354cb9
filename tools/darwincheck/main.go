// Darwincheck type-checks packages as a Mac compiles them, cgo files included,
// on any host and without a C compiler.
//
// Usage:
//
//	go run ./tools/darwincheck PACKAGE...
//
// It cannot see C or Objective-C, linking, any C.name, or the misuse of a value
// derived from one.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	for _, arch := range []string{"arm64", "amd64"} {
		if err := check(".", arch, os.Args[1:]...); err != nil {
			fmt.Fprintf(os.Stderr, "darwin/%s:\n%v\n", arch, err)
			os.Exit(1)
		}
	}
}

// listed is a package as `go list -json` describes it.
type listed struct {
	ImportPath, Dir   string
	GoFiles, CgoFiles []string
	ImportMap         map[string]string
	DepOnly           bool
}

// list returns the packages and all they import, each after its imports.
func list(dir, arch string, patterns []string) ([]listed, error) {
	cmd := exec.Command("go", append([]string{"list", "-deps", "-json=ImportPath,Dir,GoFiles,CgoFiles,ImportMap,DepOnly"}, patterns...)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOOS=darwin", "GOARCH="+arch, "CGO_ENABLED=1")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	var packages []listed
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("read the output of go list: %w", err)
		}
		packages = append(packages, p)
	}
	if len(packages) == 0 {
		return nil, fmt.Errorf("no package matches %q", patterns)
	}
	return packages, nil
}

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

// check returns the errors in the packages that match patterns. Their
// dependencies only lend declarations: errors there come from the faked C.
func check(dir, arch string, patterns ...string) error {
	packages, err := list(dir, arch, patterns)
	if err != nil {
		return err
	}
	fset := token.NewFileSet()
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	var faults []error
	for _, p := range packages {
		if checked[p.ImportPath] != nil {
			continue
		}
		report := func(err error) {
			// A dependency's constant that comes from C has no type here.
			if strings.Contains(err.Error(), "constant unknown with invalid type") {
				return
			}
			if !p.DepOnly {
				faults = append(faults, err)
			}
		}
		var files []*ast.File
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
			file, err := parser.ParseFile(fset, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			files = append(files, file)
		}
		config := types.Config{
			FakeImportC:      true,
			IgnoreFuncBodies: p.DepOnly,
			Sizes:            types.SizesFor("gc", arch),
			Error:            report,
			Importer: importer(func(path string) (*types.Package, error) {
				if vendored, ok := p.ImportMap[path]; ok {
					path = vendored
				}
				if checked[path] == nil {
					return nil, fmt.Errorf("go list did not list %s", path)
				}
				return checked[path], nil
			}),
		}
		checked[p.ImportPath], _ = config.Check(p.ImportPath, fset, files, nil) // report has seen every error
	}
	return errors.Join(faults...)
}
