package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/project"
)

const maxFileSize = 256 * units.KB

// readHostFile returns nothing for a file that does not exist.
func readHostFile(path string) ([]byte, error) {
	data, err := textfile.Load(path, maxFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Wrap(fmt.Errorf("read %s: %w", shown(path), err), "make it a text file that you may read, or remove it")
	}
	return data, nil
}

// readProjectFile returns nothing for a file that does not exist.
func readProjectFile(root, name string) ([]byte, error) {
	data, err := project.ReadFile(root, name, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func readHostText(path string) (string, error) {
	data, err := readHostFile(path)
	if err != nil {
		return "", err
	}
	return decodeText(path, data)
}

func readProjectText(root, name string) (string, error) {
	data, err := readProjectFile(root, name)
	if err != nil {
		return "", err
	}
	return decodeText(filepath.Join(root, name), data)
}

func decodeText(path string, data []byte) (string, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", shown(path), err)
	}
	return text, nil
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
