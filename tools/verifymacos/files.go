package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

var fileSteps = []step{
	{name: "host edits", needs: booted, run: checkHostEdits},
	{name: "guard", needs: booted, run: checkGuard},
	{name: "undo", needs: booted, run: checkUndo},
	{name: "clones", needs: booted, macOnly: "APFS", run: checkClones},
	{name: "locks", needs: booted, run: checkLocks},
	{name: "sqlite", needs: booted, run: checkSQLite},
	{name: "install", needs: booted, limit: 20 * time.Minute, run: checkInstall},
	{name: "node_modules", needs: "install", run: checkCopy},
	{name: "sources", needs: booted, limit: 10 * time.Minute, run: checkSources},
	{name: "descriptors", needs: "sources", macOnly: "Apple's file server", limit: 10 * time.Minute, run: checkDescriptors},
}

// seesEdits writes a file on the host again and again, and reads it in the sandbox at once.
func (u *user) seesEdits(ctx context.Context, name string) error {
	for i := range 10 {
		if err := errors.Join(u.write(map[string]string{name: strconv.Itoa(i)}), u.prints(ctx, strconv.Itoa(i), "cat", name)); err != nil {
			return err
		}
	}
	return nil
}

func checkHostEdits(ctx context.Context, u *user) (string, error) {
	return "each command reads the host's last edit", u.seesEdits(ctx, "edited")
}

func checkGuard(ctx context.Context, u *user) (string, error) {
	defer os.RemoveAll(u.path(".git")) //nolint:errcheck // the whole folder goes later
	if err := u.write(map[string]string{".git/hooks/kept": "", "private/key": "the host's", "node_modules/.kept": ""}); err != nil {
		return "", err
	}
	const script = `mkdir -p .GIT/Hooks; echo x > .GIT/Hooks/x; cat PRIVATE/key; echo 1 > ordinary; echo 2 > .envrc`
	out, err := u.fend(ctx, "sh", "-c", script)
	switch {
	case err != nil:
		return "", err
	case u.exists(".git/hooks/x") || u.exists(".GIT/Hooks/x") || u.exists(".envrc"):
		return "", errors.New("a protected file has reached the host unasked")
	case out != "":
		return "", errors.New("PRIVATE/key has reached the host's private/key")
	}
	return ".GIT/Hooks and PRIVATE lead nowhere, and a held change lands when applied", inOrder(
		func() error { return u.has("ordinary", "1\n") },
		func() error { return errorOf(u.fend(ctx, "changes", "apply", "-y", "--", ".envrc")) },
		func() error { return u.has(".envrc", "2\n") },
	)
}

var (
	// large is past the size up to which undo copies a file.
	large   = strings.Repeat("a line of text\n", 1<<16)
	longAgo = time.Unix(1_700_000_000, 123_456_789)
)

func (u *user) writeOld(name string) error {
	return errors.Join(u.write(map[string]string{name: large}), os.Chtimes(u.path(name), longAgo, longAgo))
}

func checkUndo(ctx context.Context, u *user) (string, error) {
	return "contents, times and a deleted file come back", inOrder(
		func() error {
			return errors.Join(u.writeOld("changed"), u.write(map[string]string{"deleted": "1", "Renamed": "2"}))
		},
		func() error {
			return errorOf(u.fend(ctx, "sh", "-c", "echo new > changed; rm deleted; mv Renamed renamed; mkdir added"))
		},
		func() error {
			return errors.Join(u.has("changed", "new\n"), u.write(map[string]string{"added/.DS_Store": ""}))
		},
		func() error { return errorOf(u.fend(ctx, "undo", "-y")) },
		func() error {
			return errors.Join(u.has("changed", large), u.has("deleted", "1"), u.has("Renamed", "2"))
		},
		func() error {
			if info, err := os.Stat(u.path("changed")); err != nil || !info.ModTime().Equal(longAgo) || u.exists("added") {
				return errors.New("undo has left a new time, or a new folder")
			}
			return nil
		},
	)
}

func checkClones(ctx context.Context, u *user) (string, error) {
	return "undo saves a clone, also of a compressed file", inOrder(
		func() error { return u.writeOld("cloned") },
		func() error { return errorOf(u.run(ctx, "ditto", "--hfsCompression", "cloned", "compressed")) },
		func() error { return errorOf(u.fend(ctx, "rm", "cloned", "compressed")) },
		func() error {
			// A clone has its source's time, and a copy has today's.
			if countFiles(u.fendHome(), func(info fs.FileInfo) bool { return info.ModTime().Unix() == longAgo.Unix() }) == 0 {
				return errors.New("the old contents were copied, and not cloned")
			}
			return nil
		},
		func() error { return errorOf(u.fend(ctx, "undo", "-y")) },
		func() error { return errors.Join(u.has("cloned", large), u.has("compressed", large)) },
	)
}

func countFiles(dir string, counts func(fs.FileInfo) bool) (n int) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && counts(info) {
			n++
		}
		return nil
	}) // what cannot be read does not count
	return n
}

func checkInstall(ctx context.Context, u *user) (string, error) {
	packages := map[string]string{}
	for i := range u.files / filesPerPackage {
		packages[fmt.Sprint("package-", i)] = "1.0.0"
	}
	manifest, err := json.Marshal(map[string]any{"dependencies": packages})
	bare, files := u.folder, map[string]string{"package.json": string(manifest)}
	bare.dir = filepath.Join(u.root, "bare")
	if err := errors.Join(err, u.write(files), bare.write(files)); err != nil {
		return "", err
	}
	want := len(packages) * filesPerPackage
	if _, err := u.compare(ctx, fmt.Sprintf("npm install, %d files", want), 1, bare, nil, "npm", "install"); err != nil {
		return "", err
	}
	got := countFiles(u.path("node_modules"), func(info fs.FileInfo) bool { return !strings.HasPrefix(info.Name(), ".") })
	if got != want {
		return "", fmt.Errorf("the host's copy has %d of %d files", got, want)
	}
	return fmt.Sprintf("%d packages, and the host's copy is whole", len(packages)), nil
}

func checkCopy(ctx context.Context, u *user) (string, error) {
	if err := u.seesEdits(ctx, "node_modules/package-0/edited"); err != nil {
		return "", err
	}
	if !u.exists("NODE_MODULES") {
		return "each command reads the host's last edit; this disk tells a from A", nil
	}
	_, said, err := u.capture(ctx, u.program, "touch", "node_modules/a", "node_modules/A")
	if err == nil && !strings.Contains(said, "copy lacks") {
		err = fmt.Errorf("fend did not say that the host's copy lacks one of a and A%s", lastLines(said))
	}
	return "each command reads the host's last edit, and names that clash are reported", err
}

const readSources = "find src -type f -exec cat {} + | wc -l"

func checkSources(ctx context.Context, u *user) (string, error) {
	files := map[string]string{}
	for i := range u.files / 2 {
		files[fmt.Sprintf("src/%d/%d.js", i/filesPerPackage, i)] = "export {}\n"
	}
	if err := u.write(files); err != nil {
		return "", err
	}
	got, err := u.compare(ctx, fmt.Sprintf("Reading %d source files", len(files)), 1, u.folder, nil, "sh", "-c", readSources)
	if err == nil && got != strconv.Itoa(len(files)) {
		err = fmt.Errorf("read %s of %d files", got, len(files))
	}
	return "read " + got + " files of the project", err
}

// checkDescriptors counts the whole system's, since Apple's file server is nobody's child.
func checkDescriptors(ctx context.Context, u *user) (string, error) {
	// otherPrograms is room for what those open meanwhile.
	const otherPrograms = 1000
	var failure error
	sysctl := func(name string) int {
		out, err := u.run(ctx, "sysctl", "-n", name)
		n, notNumber := strconv.Atoi(out)
		failure = errors.Join(failure, err, notNumber)
		return n
	}
	if _, err := u.fend(ctx, "stop"); err != nil {
		return "", err
	}
	limit, before := sysctl("kern.maxfiles"), sysctl("kern.num_files")
	_, err := u.fend(ctx, "sh", "-c", readSources)
	busy, after := sysctl("kern.num_files"), 0
	if err := errors.Join(failure, err, errorOf(u.fend(ctx, "stop"))); err != nil {
		return "", err
	}
	err = await(ctx, 30*time.Second, "the count to fall back", func() bool {
		after = sysctl("kern.num_files")
		return after < before+otherPrograms
	})
	counts := fmt.Sprintf("%d open before, %d after reading the sources, %d after `fend stop`; the system allows %d", before, busy, after, limit)
	if err == nil && busy-before > limit/4+otherPrograms {
		err = errors.New("one sandbox holds more than its quarter")
	}
	if err = errors.Join(failure, err); err != nil {
		return "", fmt.Errorf("%w: %s", err, counts)
	}
	return counts, nil
}
