//go:build linux

package boot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A module is a kernel module. Its load may be called repeatedly, and from any goroutine.
type module struct {
	name string
	load func() error
}

// modules are in the image's order, in which each follows those it depends on.
// They may be loaded in any order, and several at once.
type modules []module

// openModules opens the module files in dirs now, so that they can still be loaded after the
// root has changed.
func openModules(insert func(*os.File) error, dirs ...string) (modules, error) {
	var all modules
	for _, dir := range dirs {
		paths, err := filepath.Glob(dir + "/*.ko")
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			_, name, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".ko"), "-")
			earlier := all
			all = append(all, module{name, sync.OnceValue(func() error {
				defer file.Close()
				return earlier.insertAfter(file, insert)
			})})
			_ = os.Remove(path) // only to give its memory back
		}
	}
	return all, nil
}

// insertAfter loads file. If that fails for a missing symbol, it loads all of m and tries again.
func (m modules) insertAfter(file *os.File, insert func(*os.File) error) error {
	err := insert(file)
	if errors.Is(err, unix.ENOENT) { // a symbol is missing
		if err := m.loadAll(); err != nil {
			return err
		}
		err = insert(file)
	}
	// ENODEV is a driver for a CPU feature or a device that this VM lacks.
	if err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("load the kernel's module %s: %w", filepath.Base(file.Name()), err)
	}
	return nil
}

func insertModule(file *os.File) error { return unix.FinitModule(int(file.Fd()), "", 0) }

// load loads the named modules. A name with no file is built into the kernel, and is skipped.
func (m modules) load(names ...string) error {
	return slices.DeleteFunc(slices.Clone(m), func(one module) bool { return !slices.Contains(names, one.name) }).loadAll()
}

func (m modules) loadAll() error {
	for _, one := range m {
		if err := one.load(); err != nil {
			return err
		}
	}
	return nil
}
