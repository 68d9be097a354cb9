package cache

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A layer that passed verification is not read again for verifiedLife, unless one of its
// files is written to.
const (
	verifiedFile = "verified"
	verifiedLife = time.Hour
	// settleTime allows for a volume whose timestamps are whole seconds, where a second write
	// may not change them.
	settleTime = time.Second
)

// fingerprint returns a digest that changes with any write to the layer's files or its
// folder. It is nil if a file is unreadable, or changed too recently to be sure of that.
func (l *Layer) fingerprint(m manifest) []byte {
	digest, settled := sha256.New(), time.Now().Add(-settleTime).UnixNano()
	fmt.Fprintf(digest, "%q %d %q %q\n", m.Name, m.Revision, m.Labels, m.BuiltLabels)
	names := slices.Sorted(maps.Keys(m.Sizes))
	if exists(l.File(unpackedDir)) {
		names = append(names, unpackedDir)
	}
	for _, name := range names {
		err := filepath.WalkDir(l.File(name), func(path string, _ fs.DirEntry, err error) error {
			var st unix.Stat_t
			if err := errors.Join(err, unix.Lstat(path, &st)); err != nil {
				return err
			}
			if st.Ctim.Nano() > settled {
				return errors.New("it has just changed")
			}
			_, err = fmt.Fprintln(digest, st.Ino, st.Size, st.Ctim.Nano())
			return err
		})
		if err != nil {
			return nil
		}
	}
	return digest.Sum(nil)
}

func (l *Layer) wasVerified(fingerprint []byte) bool {
	noted, _ := os.ReadFile(l.File(verifiedFile))
	return fingerprint != nil && bytes.Equal(noted, fingerprint) && usedWithin(l.File(verifiedFile), verifiedLife)
}

// noteVerified records a passed verification. It ignores errors: the next check is then only slower.
func (l *Layer) noteVerified(fingerprint []byte) {
	if fingerprint != nil {
		_ = os.WriteFile(l.File(verifiedFile), fingerprint, 0o644)
	}
}
