// Package userconfig reads the user's own configuration of npm, pnpm, yarn, bun, pip
// and uv on the host: their registries, their tokens, and the settings that the sandbox
// gets. Start with [LoadNpm]. A file that the project can change never counts as the user's.
package userconfig

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
)

const maxFileSize = 256 * units.KB

// Notices tell the user of settings that have no effect. They are safe to print.
type Notices []facts.Fact

func (n *Notices) add(fact facts.Fact) { *n = append(*n, fact) }

func shown(text string) string { return safetext.Line(text, 300) }

// readHostFile returns nothing for a file that does not exist.
func readHostFile(path string) ([]byte, error) {
	data, err := textfile.Load(path, maxFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Wrap(fmt.Errorf("read %s: %w", shown(path), err), "make it a text file that you may read, or remove it")
	}
	return data, nil
}

func readHostText(path string) (string, error) {
	data, err := readHostFile(path)
	if err != nil {
		return "", err
	}
	return decodeText(path, data)
}

func decodeText(path string, data []byte) (string, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", shown(path), err)
	}
	return text, nil
}
