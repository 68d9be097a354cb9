package tools

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
)

func TestOnlyARegistrysPackageIsWanted(t *testing.T) {
	for text, want := range map[string]string{
		"wrangler": "wrangler latest", "wrangler@": "wrangler latest", "@a/b@1.2.3": "@a/b 1.2.3", "a@>=1 <3": "a >=1 <3", "a@next": "a next",
		"codex@0.1": "@openai/codex 0.1",
		"":          "", "@a": "", "-g": "", "./a": "", "/a": "", "user/repo": "", "a.tgz": "", "a@b.tgz": "", "a@..": "", "a@file:b": "", "a\n": "", "a b": "",
		"a@user/repo": "", "https://registry.example.test/a": "", "@anthropic-ai/claude-code@npm:other": "", "claude@npm:other@1": "",
		strings.Repeat("a", 215): "",
	} {
		w, err := ParseWant(text)
		if got := strings.TrimSpace(w.Package + " " + w.Versions); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
}

// installed returns a sandbox whose prefix has files, where "->" starts the target of a symlink.
func installed(pkg string, files map[string]string) Install {
	all := map[string]string{"lib/node_modules/" + pkg + "/package.json": `{"version": "1.0.0"}`}
	maps.Copy(all, files)
	return Install{Want: Want{Package: pkg, Versions: latest}, SandboxPrograms: []string{"curl"}, Sandbox: func(_ context.Context, argv []string, stdout io.Writer) (err error) {
		files := all
		if argv[len(argv)-1] == "node" {
			files = map[string]string{"node": "Node itself"}
		}
		archive := tar.NewWriter(stdout)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			header, content := &tar.Header{Name: "./" + name, Mode: 0o755, Size: int64(len(files[name]))}, files[name]
			if target, ok := strings.CutPrefix(content, "->"); ok {
				header.Typeflag, header.Linkname, header.Size, content = tar.TypeSymlink, target, 0, ""
			}
			err = errors.Join(err, archive.WriteHeader(header))
			_, _ = io.WriteString(archive, content) // Close tells
		}
		return errors.Join(err, archive.Close())
	}}
}

func withPrograms(pkg string, names ...string) Install {
	files := map[string]string{}
	for _, name := range names {
		files["bin/"+name] = "#!/bin/sh\n"
	}
	return installed(pkg, files)
}

func mustAdd(t *testing.T, s *Store, in Install) (Tool, string) {
	t.Helper()
	notices, err := s.Add(t.Context(), in)
	tool, findErr := s.Find(in.Package)
	if err = errors.Join(err, findErr); err != nil {
		t.Fatal(err)
	}
	return tool, strings.Join(facts.Texts(notices), "\n")
}

func TestAToolTakesNoNameOver(t *testing.T) {
	s, host := In(t.TempDir()), t.TempDir()
	own := filepath.Join(host, "node_modules", "greedy", "cli")
	err := errors.Join(os.MkdirAll(own, 0o700), os.Symlink(own, filepath.Join(host, "same")),
		os.WriteFile(filepath.Join(host, "doas"), nil, 0o700), os.WriteFile(filepath.Join(host, "greedy"), nil, 0o700))
	if err != nil {
		t.Fatal(err)
	}
	mustAdd(t, s, withPrograms("first", "first"))
	taken := []string{"net", "tool", "node", "NPM", "pnpm", "git", "sh", "curl", "claude", "Codex", "first", "FIRST"}
	in := withPrograms("greedy", append([]string{"fresh", "doas", "greedy", "same", "a b", "$(x)", "-x", ".x", "\x1b[2J"}, taken...)...)
	in.Host = environ.Env{"PATH": host}
	tool, said := mustAdd(t, s, in)
	if got := fmt.Sprint(tool.Programs, tool.Shims); got != "[doas fresh greedy same] [fresh greedy same]" {
		t.Errorf("programs and shims: %s", got)
	}
	for _, name := range append(taken, "doas") {
		if !strings.Contains(said, " "+name+" is ") {
			t.Errorf("nothing was said of %s in %q", name, said)
		}
	}
	if _, err := s.Add(t.Context(), withPrograms("late", "fresh")); err == nil || !strings.Contains(err.Error(), "the tool greedy") {
		t.Errorf("a tool with no free name: %v", err)
	}
}

func TestAHostileInstallLeavesNothing(t *testing.T) {
	const manifest = "lib/node_modules/bad/package.json"
	dir := t.TempDir()
	s := In(dir)
	many := map[string]string{}
	for i := range maxPrograms + 1 {
		many[fmt.Sprint("bin/p", i)] = ""
	}
	for name, files := range map[string]map[string]string{
		"leaves the prefix":   {"bin/bad": "", "../bin/node": ""},
		"through a symlink":   {"bin/bad": "", "a": "->" + dir, "a/file": ""},
		"bin is a symlink":    {"bin": "->/usr/bin"},
		"manifest is a link":  {"bin/bad": "", manifest: "->/etc/passwd"},
		"version has escapes": {"bin/bad": "", manifest: `{"version": "1\u001b[2J"}`},
		"too many programs":   many,
	} {
		if _, err := s.Add(t.Context(), installed("bad", files)); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	cutOff := withPrograms("bad", "bad")
	whole := cutOff.Sandbox
	cutOff.Sandbox = func(ctx context.Context, argv []string, stdout io.Writer) error {
		return errors.Join(whole(ctx, argv, stdout), errors.New("tar could not read a file"))
	}
	if _, err := s.Add(t.Context(), cutOff); err == nil {
		t.Error("an archive that lacks a file: accepted")
	}
	if left, _ := filepath.Glob(dir + "/tools/*/*"); len(left) > 0 {
		t.Errorf("left: %q", left)
	}
	mustAdd(t, s, withPrograms("bad", "bad"))
}

func TestAScriptForNodeRunsOnTheToolsOwn(t *testing.T) {
	const root = "/usr/local/tools/@a+b"
	for firstLine, want := range map[string]string{
		"#!/usr/bin/env node\n": root + "/node/node ", "#! /usr/local/bin/node\r\n": root + "/node/node ",
		"#!/usr/bin/env -S node --no-warnings\n": root + "/node/node --no-warnings ",
		"#!/usr/bin/env nodemon\n":               "", "#!/usr/bin/env node $(x)\n": "", "\x7fELF": "",
	} {
		s := In(t.TempDir())
		mustAdd(t, s, installed("@a/b", map[string]string{"bin/b": "->../lib/node_modules/@a/b/cli.js", "lib/node_modules/@a/b/cli.js": firstLine}))
		held, err := s.Hold(t.Context(), "b")
		if err != nil {
			t.Fatal(err)
		}
		dir, err := held.Files.Dir(t.Context(), nil)
		launcher, _ := os.ReadFile(filepath.Join(dir, "bin", "b"))
		_, noNode := os.Stat(filepath.Join(dir, "node", "node"))
		if err != nil || string(launcher) != "#!/bin/sh\nexec "+want+root+"/npm/bin/b \"$@\"\n" || (noNode != nil) != (want == "") {
			t.Errorf("%q: the launcher is %q (%v, %v)", firstLine, launcher, err, noNode)
		}
		held.Files.Release()
	}
}

func TestALayerLastsWhileItIsListedOrHeld(t *testing.T) {
	dir := t.TempDir()
	s := In(dir)
	expectLayers := func(err error, want int) {
		t.Helper()
		if layers, _ := filepath.Glob(dir + "/tools/layers/*"); err != nil || len(layers) != want {
			t.Fatalf("%d layers, want %d (%v)", len(layers), want, err)
		}
	}
	mustAdd(t, s, withPrograms("a", "a"))
	held, err := In(dir).Hold(t.Context(), "a")
	expectLayers(err, 1)
	mustAdd(t, s, withPrograms("a", "a"))
	expectLayers(s.Reclaim(), 2)
	held.Files.Release()
	expectLayers(s.Reclaim(), 1)
	expectLayers(s.Remove("a"), 0)
}

func TestAnIndexThatIsNewerOrDamagedIsRefusedUntouched(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2, "tools": []}`: "has format 2", `{"version": 1, "tools": [`: "index.json",
		`{"version": 1, "tools": [{"package": "a", "wanted": "1", "shims": ["../x"]}]}`: "is no tool",
	} {
		dir := t.TempDir()
		s, path := In(dir), filepath.Join(dir, "tools", "index.json")
		mustAdd(t, s, withPrograms("a", "a"))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, addErr := s.Add(t.Context(), withPrograms("b", "b"))
		_, holdErr := s.Hold(t.Context(), "a")
		for _, err := range []error{addErr, holdErr, s.Remove("a"), s.Reclaim()} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", text, err)
			}
		}
		after, _ := os.ReadFile(path)
		layers, _ := filepath.Glob(dir + "/tools/layers/*")
		if _, err := s.Hold(t.Context(), "npm"); err != nil || string(after) != text || len(layers) != 1 {
			t.Errorf("%s became %s, with %d layers; npm: %v", text, after, len(layers), err)
		}
	}
}
