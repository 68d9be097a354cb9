package upstream

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/textfile"
)

const maxBundleSize = 8 << 20

// rootFiles are the files that add roots, in the order of rootFileNames.
type rootFiles [3]string

var rootFileNames = rootFiles{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "npm's cafile"}

// rootStore is where an operating system keeps its roots.
type rootStore struct {
	// files change when the roots do.
	files []string
	// read returns the roots that came with the system, and those added to it, as DER.
	read func() (public, added [][]byte)
	// pool, unless nil, returns the system's own verifier.
	pool func() (*x509.CertPool, error)
}

// rootSet is the host's roots at one time.
type rootSet struct {
	stamps map[string]os.FileInfo
	named  [][]byte
	system func() (public, added [][]byte)
	pool   func() *x509.CertPool

	mu                sync.Mutex
	image, all, extra []byte
}

func loadRoots(store rootStore, files rootFiles) (*rootSet, []facts.Fact) {
	set := &rootSet{stamps: map[string]os.FileInfo{}, system: sync.OnceValues(store.read)}
	for _, path := range slices.Concat(store.files, files[:]) {
		if filepath.IsAbs(path) {
			set.stamps[path], _ = os.Stat(path)
		}
	}
	var notices []facts.Fact
	for i, path := range files {
		if path == "" {
			continue
		}
		certs, err := readBundle(path)
		if err != nil {
			notices = append(notices, facts.RootsUnreadable{Setting: rootFileNames[i], Path: path, Err: err})
		}
		set.named = append(set.named, certs...)
	}
	set.pool = sync.OnceValue(func() *x509.CertPool {
		if store.pool != nil {
			if pool, err := store.pool(); err == nil {
				return addTo(pool, set.named)
			}
		}
		public, added := set.system()
		return addTo(x509.NewCertPool(), slices.Concat(public, added, set.named))
	})
	return set, notices
}

func addTo(pool *x509.CertPool, certs [][]byte) *x509.CertPool {
	pool.AppendCertsFromPEM(encode(certs, nil))
	return pool
}

// current reports whether the files are still as they were read.
func (s *rootSet) current() bool {
	for path, then := range s.stamps {
		now, _ := os.Stat(path)
		if (now == nil) != (then == nil) {
			return false
		}
		if now != nil && (!os.SameFile(now, then) || now.Size() != then.Size() || now.Mode() != then.Mode() || !now.ModTime().Equal(then.ModTime())) {
			return false
		}
	}
	return true
}

// Roots returns the CA roots that the host trusts, as PEM for a guest, without duplicates or
// anything but certificates. imageRoots are the guest image's, and are used if the host
// lists no public roots. extra is the part of all that imageRoots lacks. The caller must not
// modify any of the three slices.
func (u *Upstream) Roots(imageRoots []byte) (all, extra []byte) {
	s := u.roots
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil || !bytes.Equal(s.image, imageRoots) {
		image := certificates(imageRoots)
		public, added := s.system()
		if len(public) == 0 {
			public = image
		}
		certs := slices.Concat(public, added, s.named)
		s.image, s.all, s.extra = imageRoots, encode(certs, nil), encode(certs, image)
	}
	return s.all, s.extra
}

// RootPool returns the roots against which the host verifies a server.
func (u *Upstream) RootPool() *x509.CertPool { return u.roots.pool() }

func readBundle(path string) ([][]byte, error) {
	if !filepath.IsAbs(path) {
		return nil, errors.New("not an absolute path")
	}
	data, err := textfile.Load(path, maxBundleSize)
	if err != nil {
		return nil, err
	}
	// The comments of a bundle may be in any encoding, which does its PEM no harm.
	if text, err := textfile.Decode(data); err == nil {
		data = []byte(text)
	}
	certs := certificates(data)
	if len(certs) == 0 {
		return nil, errors.New("it holds no certificate in PEM")
	}
	return certs, nil
}

// certificates returns the DER of each certificate in PEM text. It checks the ASN.1
// structure as well as the label, so that a mislabelled private key never reaches the guest.
// It does not parse further, since OpenSSL accepts some old roots that Go rejects.
func certificates(text []byte) [][]byte {
	var certs [][]byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		var shape struct {
			Body, Algorithm asn1.RawValue
			Signature       asn1.BitString
		}
		trailing, err := asn1.Unmarshal(block.Bytes, &shape)
		if block.Type == "CERTIFICATE" && err == nil && len(trailing) == 0 && shape.Body.IsCompound {
			certs = append(certs, block.Bytes)
		}
	}
	return certs
}

// encode writes each of certs that is not among except, once.
func encode(certs, except [][]byte) []byte {
	seen := map[string]bool{}
	for _, der := range except {
		seen[string(der)] = true
	}
	var text []byte
	for _, der := range certs {
		if !seen[string(der)] {
			seen[string(der)] = true
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
		}
	}
	return slices.Clip(text)
}
