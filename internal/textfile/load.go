package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/units"
)

// ReadAll reads r to its end, and fails if that takes more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is larger than %d bytes", limit)
	}
	return data, nil
}

// Load returns the bytes of the regular file at path, at most limit of them.
// It never waits on a pipe or a device. /dev/null, by which tools are told to
// use no file, is empty. The error does not repeat the path.
func Load(path string, limit int64) ([]byte, error) {
	if path == os.DevNull {
		return nil, nil
	}
	return LoadWith(os.OpenFile, path, limit)
}

// LoadWith is [Load] for a file that open opens, such as [os.Root.OpenFile].
func LoadWith(open func(string, int, fs.FileMode) (*os.File, error), name string, limit int64) ([]byte, error) {
	file, err := OpenRegular(open, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file, limit)
}

// OpenRegular opens a file as [LoadWith] does, for reading a part of it.
func OpenRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) (*os.File, error) {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("not a regular file")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// MaxSettingsSize is the size of the largest settings file that fend reads.
const MaxSettingsSize = 256 * units.KB

// LoadSettings is [Load] for one of the user's own settings files. A file that does not
// exist is empty, and an error names the path.
func LoadSettings(path string) ([]byte, error) {
	data, err := Load(path, MaxSettingsSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Wrap(fmt.Errorf("read %s: %w", safetext.Path(path), err), "make it a text file that you may read, or remove it")
	}
	return data, nil
}

// LoadSettingsText is [LoadSettings] followed by [DecodeFile].
func LoadSettingsText(path string) (string, error) {
	data, err := LoadSettings(path)
	if err != nil {
		return "", err
	}
	return DecodeFile(path, data)
}

// DecodeFile is [Decode] with the file's path in its error.
func DecodeFile(path string, data []byte) (string, error) {
	text, err := Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", safetext.Path(path), err)
	}
	return text, nil
}
