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
	maxListed = 2000
	// These are in bytes.
	maxFileHead, maxPerFolder = 256 << 10, 4 << 20
)

// envFiles reads the env files in the project's root and in subdir. It skips any that it cannot read.
func envFiles(root, subdir string) (files []envvars.File) {
	for _, dir := range slices.Compact([]string{path.Clean(filepath.ToSlash(subdir)), "."}) {
		size := 0
		for _, name := range envFileNames(filepath.Join(root, dir)) {
			if size >= maxPerFolder {
				break
			}
			if head, err := project.ReadHead(root, path.Join(dir, name), maxFileHead); err == nil {
				size += len(head)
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
	return slices.Compact(names)
}
