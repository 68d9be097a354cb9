package variables

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fend-dev/fend/internal/dotenv"
	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/project"
)

// Each command pays for the search, in a folder that may be hostile.
const (
	maxListed   = 2000
	maxFiles    = 16
	maxFileHead = 256 << 10
)

// envFiles reads the env files in the project's root and in subdir. It skips any that it cannot read.
func envFiles(root, subdir string) (files []envvars.File) {
	for _, dir := range slices.Compact([]string{path.Clean(filepath.ToSlash(subdir)), "."}) {
		for _, name := range envFileNames(filepath.Join(root, dir)) {
			if head, err := project.ReadHead(root, path.Join(dir, name), maxFileHead); err == nil {
				files = append(files, envvars.File{Path: path.Join(dir, name), Values: dotenv.ParseLoosely(head)})
			}
		}
	}
	return files
}

func envFileNames(dir string) []string {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(maxListed)
	if len(names) == maxListed {
		names = append(names, ".env", ".env.local")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !envvars.IsLoaded(name) })
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), maxFiles)]
}
