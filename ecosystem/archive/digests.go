package archive

import (
	"crypto/sha1" //nolint:gosec // old lockfiles and some registries have no other digest
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"
	"io"
	"slices"
	"strings"
)

// Digests are the checksums of one tarball, the strongest first, each written as "sha512-BASE64".
type Digests []string

// Match reports whether the tarball matches an integrity string. Only the strongest
// algorithm that the string names is compared.
func (d Digests) Match(integrity string) bool {
	for _, digest := range d {
		if algorithm, _, _ := strings.Cut(digest, "-"); strings.Contains(integrity, algorithm+"-") {
			return slices.Contains(strings.Fields(integrity), digest)
		}
	}
	return false
}

// algorithms has the strongest first.
var algorithms = []struct {
	prefix string
	hash   func() hash.Hash
}{{"sha512-", sha512.New}, {"sha256-", sha256.New}, {"sha1-", sha1.New}}

// Digest copies r to w, and returns the digests of what it has read.
func Digest(w io.Writer, r io.Reader) (digests Digests, size int64, err error) {
	var hashes []hash.Hash
	for _, algorithm := range algorithms {
		hashes = append(hashes, algorithm.hash())
		w = io.MultiWriter(w, hashes[len(hashes)-1])
	}
	size, err = io.Copy(w, r)
	for i, algorithm := range algorithms {
		digests = append(digests, algorithm.prefix+base64.StdEncoding.EncodeToString(hashes[i].Sum(nil)))
	}
	return digests, size, err
}

// Verifier is like [Digests.Match], but computes only the digest that it needs. Write the
// tarball to w, and then call matches.
func Verifier(integrity string) (w io.Writer, matches func() bool) {
	for _, algorithm := range algorithms {
		if strings.Contains(integrity, algorithm.prefix) {
			sum := algorithm.hash()
			return sum, func() bool {
				return Digests{algorithm.prefix + base64.StdEncoding.EncodeToString(sum.Sum(nil))}.Match(integrity)
			}
		}
	}
	return io.Discard, func() bool { return false }
}
