package project

import (
	"os"
	"path/filepath"
	"strings"
)

// HoldsProjects reports whether dir is a folder of projects, and not one itself:
// it has a git repository in it, or a manifest below it and none of its own.
func HoldsProjects(dir string) bool {
	const deepest, most = 3, 1000
	markers, depth := []string{".git"}, 1
	if f := (folder{path: dir}); !f.has(manifests...) && !f.has(workspaceFiles...) {
		markers, depth = append(append(markers, ConfigFile), manifests...), deepest
	}
	seen := 0
	for level := []string{dir}; depth > 0; depth-- {
		var next []string
		for _, parent := range level {
			for _, entry := range firstEntries(parent, most) {
				if name := entry.Name(); !entry.IsDir() || name == "node_modules" || strings.HasPrefix(name, ".") {
					continue
				}
				path := filepath.Join(parent, entry.Name())
				if (folder{path: path}).has(markers...) {
					return true
				}
				if seen++; seen == most {
					return false
				}
				next = append(next, path)
			}
		}
		level = next
	}
	return false
}

func firstEntries(dir string, most int) []os.DirEntry {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(most)
	return entries
}
