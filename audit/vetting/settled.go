package vetting

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/helper/project"
)

const (
	npmLockfile = "package-lock.json"
	// settledFile has its format's number in its name.
	settledFile = "settled-1.sha256"
)

// A Premise is all that decides what a plain `npm install` brings in. Once a
// rehearsal has found that the lockfile says it all, the same premise needs no other.
type Premise struct {
	// Locked are the packages of the lockfile.
	Locked []lockfile.Package

	digest []byte
	record string
}

// A Project is where a [Premise] is found, and where its record is kept.
type Project struct {
	Root, StateDir string
	// Npmrc is the user's settings, as the sandbox has them.
	Npmrc []byte
}

// Premise returns that of a plain install in the root, or nil where more files
// could matter, as with workspaces.
func (p Project) Premise(argv, env []string) *Premise {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q%q%q", argv, npmSettings(env), p.Npmrc)
	files := map[string][]byte{}
	for _, name := range []string{project.ManifestFile, npmLockfile, "npm-shrinkwrap.json", ".npmrc"} {
		content, err := project.ReadFile(p.Root, name, lockfile.MaxSize)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		files[name] = content
		fmt.Fprintf(hash, "%x", sha256.Sum256(content))
	}
	if len(files["npm-shrinkwrap.json"]) > 0 || reachesFurther(files[project.ManifestFile]) || reachesFurther(files[npmLockfile]) {
		return nil
	}
	locked, err := lockfile.ParseFresh(npmLockfile, files[npmLockfile])
	if err != nil {
		return nil
	}
	return &Premise{Locked: locked.Packages, digest: hash.Sum(nil), record: filepath.Join(p.StateDir, settledFile)}
}

// reachesFurther errs toward yes. An escape or UTF-16 could spell any of the words.
func reachesFurther(text []byte) bool {
	return slices.ContainsFunc([]string{`"workspaces"`, `"link"`, "file:", `\u00`, "\x00"}, func(word string) bool {
		return bytes.Contains(text, []byte(word))
	})
}

// npmSettings returns the variables of env that configure npm or Node.
func npmSettings(env []string) []string {
	settings := slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name := strings.ToLower(variable)
		return !strings.HasPrefix(name, "npm_") && !strings.HasPrefix(name, "node_")
	})
	slices.Sort(settings)
	return settings
}

// Settled reports whether the last rehearsal that changed nothing had this premise.
func (p *Premise) Settled() bool {
	recorded, _ := os.ReadFile(p.record)
	return bytes.Equal(recorded, p.digest)
}

// Rehearsed notes what a rehearsal found. after is the premise as it is by now.
func (p *Premise) Rehearsed(packages []lockfile.Package, after *Premise) {
	if after != nil && bytes.Equal(after.digest, p.digest) && slices.Equal(lockfile.Distinct(slices.Clone(packages)), p.Locked) {
		_ = os.WriteFile(p.record, p.digest, 0o600) // without it, the next install is rehearsed
	}
}
