// Package debian reads a Debian archive through its chain of trust: pinned keys
// sign a suite's InRelease, which has the digest of the package index, which has
// the digest of each package. Nothing is parsed or unpacked before it is verified.
package debian

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// The suites that the pinned keys sign: the release, and the fixes that come between its point releases.
const (
	Codename      = "trixie"
	UpdatesSuite  = Codename + "-updates"
	SecuritySuite = Codename + "-security"
)

// The keys are unchanged from the package debian-archive-keyring 2025.1.
//
//go:embed keys/*.asc
var keyFiles embed.FS

// Keys returns the pinned archive keys.
func Keys() (openpgp.EntityList, error) {
	names, err := fs.Glob(keyFiles, "keys/*.asc")
	if err != nil {
		return nil, err
	}
	var all openpgp.EntityList
	for _, name := range names {
		data, err := keyFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		all = append(all, keys...)
	}
	return all, nil
}

const (
	maxReleaseSize = 4 << 20
	dateLayout     = "Mon, 2 Jan 2006 15:04:05 MST"
)

var errExpired = errors.New("it has expired")

// A suite is a verified InRelease file.
type suite struct {
	name   string
	mirror *cache.Mirror
	fields map[string]string
	// date is when it was signed.
	date time.Time
}

func getRelease(ctx context.Context, mirror *cache.Mirror, name string) ([]byte, error) {
	return mirror.Get(ctx, "dists/"+name+"/InRelease", maxReleaseSize)
}

func (a Archive) verifySuite(data []byte, mirror *cache.Mirror, name string) (*suite, error) {
	fields, err := verifyRelease(data, name, a.Keys)
	if err != nil {
		err = fmt.Errorf("verify the InRelease of %s from %s: %w", name, mirror, err)
		return nil, hint.Wrap(err, "check this machine's clock, then %s", hint.Of(mirror.WithHint(err)))
	}
	date, _ := time.Parse(dateLayout, fields["Date"]) // With none, it is older than any other.
	if seen := a.NotBefore[name]; date.Before(seen) {
		return nil, mirror.WithHint(fmt.Errorf("the InRelease of %s from %s is dated %s, and fend has already used that of %s",
			name, mirror, date.Format(time.DateTime), seen.Format(time.DateTime)))
	}
	return &suite{name, mirror, fields, date}, nil
}

func verifyRelease(data []byte, name string, keys openpgp.KeyRing) (map[string]string, error) {
	block, _ := clearsign.Decode(data)
	if block == nil {
		return nil, errors.New("it is not signed")
	}
	if _, err := block.VerifySignature(keys, nil); err != nil {
		return nil, fmt.Errorf("it has no good signature by Debian: %w", err)
	}
	fields := map[string]string{}
	err := scanStanzas(bytes.NewReader(block.Plaintext), []string{"Codename", "Date", "Valid-Until", "Acquire-By-Hash", "SHA256"},
		func(stanza map[string]string) error {
			maps.Copy(fields, stanza)
			return nil
		})
	if err != nil {
		return nil, err
	}
	if fields["Codename"] != name {
		return nil, fmt.Errorf("it is for %q", fields["Codename"])
	}
	if text, ok := fields["Valid-Until"]; ok {
		until, err := time.Parse(dateLayout, text)
		if err != nil {
			return nil, fmt.Errorf("read Valid-Until: %w", err)
		}
		if time.Now().After(until) {
			return nil, fmt.Errorf("%w (valid until %s)", errExpired, until.Format(time.DateOnly))
		}
	}
	return fields, nil
}

// indexFiles returns the places to look for the suite's package index, best first.
func (s *suite) indexFiles(arch string) ([]cache.Remote, error) {
	dir := "main/binary-" + arch + "/"
	for line := range strings.Lines(s.fields["SHA256"]) {
		words := strings.Fields(line)
		if len(words) != 3 || words[2] != dir+"Packages.xz" {
			continue
		}
		size, err := strconv.ParseInt(words[1], 10, 64)
		if err != nil {
			return nil, fmt.Errorf("read the size of %s: %w", words[2], err)
		}
		byName := cache.Remote{Path: "dists/" + s.name + "/" + words[2], SHA256: words[0], Size: size}
		if s.fields["Acquire-By-Hash"] != "yes" {
			return []cache.Remote{byName}, nil
		}
		// The name by hash stays good while a mirror updates, but not every mirror serves it.
		byHash := byName
		byHash.Path = "dists/" + s.name + "/" + dir + "by-hash/SHA256/" + words[0]
		return []cache.Remote{byHash, byName}, nil
	}
	return nil, s.mirror.WithHint(fmt.Errorf("%s at %s has no packages for %s", s.name, s.mirror, arch))
}
