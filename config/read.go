package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

// readProjectFile returns nothing for a file that does not exist.
func readProjectFile(root, name string) ([]byte, error) {
	data, err := project.ReadFile(root, name, textfile.MaxSettingsSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func readProjectText(root, name string) (string, error) {
	data, err := readProjectFile(root, name)
	if err != nil {
		return "", err
	}
	return textfile.DecodeFile(filepath.Join(root, name), data)
}

// checkName fails if one of fend's own files exists only under a wrong name, such as config.toml.txt,
// because its restrictions would silently not apply. A wrong name that a sandbox can create only gets
// a notice, or a command could keep `fend net` from working.
func (c *Config) checkName(dir, name string) error {
	found := textfile.FindMisnamed(dir, name)
	for _, file := range found {
		if !file.Shadowed && (name == userFile || strings.EqualFold(filepath.Base(file.Path), name)) {
			return file.Err()
		}
	}
	if len(found) > 0 {
		c.notice(facts.Misnamed{File: found[0], Shadowed: true})
	}
	// The Finder will not give a file a name that starts with a dot. This one could be another program's.
	if dotless, ok := strings.CutPrefix(name, "."); ok && exists(filepath.Join(dir, dotless)) && !exists(filepath.Join(dir, name)) {
		c.notice(facts.Misnamed{File: textfile.Misnamed{Path: dotless, Meant: name}})
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
