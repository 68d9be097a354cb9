package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// module is a sound module: each %s is the place where a case plants its fault.
var module = map[string]string{
	"go.mod":    "module example.test/m\n\ngo 1.26\n",
	"shared.go": "package m\n\nfunc twice(n int) int { return 2 * n }\n",
	"plain_darwin.go": `package m

import "syscall"

func queue() int { fd, _ := syscall.Kqueue(); %s; return fd }
`,
	"cgo_darwin.go": `package m

// #include <CoreFoundation/CoreFoundation.h>
import "C"

import "example.test/m/binding"

func now() int { binding.Store("name"); %s; return twice(int(C.CFAbsoluteTimeGetCurrent())) }
`,
	"intel_darwin_amd64.go": "package m\n\nfunc intel() { %s }\n",
	"binding/binding.go": `package binding

// #include <stdlib.h>
import "C"

func Store(name string) { C.free(nil) }
`,
}

func plant(t *testing.T, file, fault string) string {
	t.Helper()
	files := fstest.MapFS{}
	for name, text := range module {
		if name == file {
			text = strings.Replace(text, "%s", fault, 1)
		}
		files[name] = &fstest.MapFile{Data: []byte(strings.Replace(text, "%s", "", 1))}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestSoundCodePasses(t *testing.T) {
	for _, arch := range []string{"arm64", "amd64"} {
		if err := check(plant(t, "", ""), arch, "./..."); err != nil {
			t.Errorf("%s: %v", arch, err)
		}
	}
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	for name, c := range map[string]struct{ arch, file, fault, want string }{
		"wrong type in a darwin file": {"arm64", "plain_darwin.go", `fd = "three"`, "cannot use"},
		"call that only Linux has":    {"arm64", "plain_darwin.go", "syscall.Gettid()", "undefined: syscall.Gettid"},
		"wrong type in a cgo file":    {"arm64", "cgo_darwin.go", `twice("two")`, "cannot use"},
		"misuse of a cgo dependency":  {"arm64", "cgo_darwin.go", "binding.Store(1)", "cannot use"},
		"misspelt name in a cgo file": {"arm64", "cgo_darwin.go", `binding.Stor("")`, "undefined: binding.Stor"},
		"syntax error in a cgo file":  {"arm64", "cgo_darwin.go", "twice(", "expected"},
		"fault on Intel alone":        {"amd64", "intel_darwin_amd64.go", "twice()", "not enough arguments"},
	} {
		t.Run(name, func(t *testing.T) {
			err := check(plant(t, c.file, c.fault), c.arch, ".")
			if err == nil || !strings.Contains(err.Error(), c.file) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q in %s", err, c.want, c.file)
			}
		})
	}
}

func TestCheckingNothingFails(t *testing.T) {
	if err := check(plant(t, "", ""), "arm64", "example.test/m/absent/..."); err == nil {
		t.Error("a pattern that matches no package passed")
	}
}
