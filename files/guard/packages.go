package guard

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/project"
)

// PackageFolders returns the project's outermost node_modules that are at its root or beside a package.json.
func (g *Guard) PackageFolders() []string { return g.scanned.packages }

// IsSecretFile returns a test for hard links to files that an install may not read in full.
// pnpm hard-links every file of a local package into node_modules, including its .env.
func (g *Guard) IsSecretFile() func(*unix.Stat_t) bool {
	inodes := sync.OnceValue(g.linkedSecrets)
	return func(st *unix.Stat_t) bool { return inodes()[st.Ino] }
}

// linkedSecrets returns the inode numbers of the secret files that have several hard links.
func (g *Guard) linkedSecrets() map[uint64]bool {
	found := map[uint64]bool{}
	root, err := os.OpenRoot(g.cmd.Root)
	if err != nil {
		return found
	}
	defer root.Close()
	policy := protect.New(&control.Guard{Install: true, DenyRead: g.Rules.GetDenyRead(), Protected: g.Rules.GetProtected(), GitConfigs: g.Rules.GetGitConfigs()})
	isSecret := func(rel string, content func() ([]byte, error)) bool {
		return policy.Read(rel, content) != nil || policy.Redacts(protect.Change{Path: rel})
	}
	q := queue{later: []string{"."}}
	for range maxScanFolders {
		dir, ok := q.pop()
		if !ok {
			break
		}
		entries, _ := readFolder(root, dir, maxFolderEntries)
		for _, entry := range entries {
			rel := path.Join(dir, entry.Name())
			if entry.IsDir() && !skipped(rel) {
				q.later = append(q.later, rel)
			}
			if !entry.Type().IsRegular() || !isSecret(rel, func() ([]byte, error) { return nil, fs.ErrInvalid }) {
				continue
			}
			var st unix.Stat_t
			if unix.Lstat(filepath.Join(g.cmd.Root, rel), &st) == nil && st.Nlink > 1 &&
				isSecret(rel, func() ([]byte, error) { return project.ReadFile(g.cmd.Root, rel, maxSettingsFile) }) {
				found[st.Ino] = true
			}
		}
	}
	return found
}
