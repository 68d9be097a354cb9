// Package debiantest makes the files of a made-up Debian archive.
package debiantest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/ulikunitz/xz"
)

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// NewKey returns a key to sign an archive with.
func NewKey(t testing.TB) *openpgp.Entity {
	key, err := openpgp.NewEntity("Archive", "", "archive@example.test", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)
	return key
}

// Compress returns data as xz.
func Compress(t testing.TB, data []byte) []byte {
	var b bytes.Buffer
	w, err := xz.WriterConfig{DictCap: 1 << 12}.NewWriter(&b)
	check(t, err)
	_, err = w.Write(data)
	check(t, err, w.Close())
	return b.Bytes()
}

// A Package has its files as a tar archive, which may be xz. Fields are more lines for the index.
type Package struct {
	Name, Version, Fields string
	Tar                   []byte
}

func (p Package) deb() []byte {
	deb := []byte("!<arch>\n")
	member := func(name string, data []byte) {
		deb = fmt.Appendf(deb, "%-48s%-10d`\n%s%s", name, len(data), data, "\n"[:len(data)%2])
	}
	member("debian-binary", []byte("2.0\n"))
	member("control.tar", []byte(p.Name))
	if bytes.HasPrefix(p.Tar, []byte("\xfd7zXZ")) {
		member("data.tar.xz", p.Tar)
	} else {
		member("data.tar", p.Tar)
	}
	return deb
}

// A Suite is served below the path Root.
type Suite struct {
	Root, Name, Arch string
	Date             time.Time
	Packages         []Package
}

// Publish puts the suite's packages and index in files, by path, and returns the text for its InRelease.
func (s Suite) Publish(t testing.TB, files map[string][]byte) string {
	var list []byte
	for _, p := range s.Packages {
		deb, file := p.deb(), "pool/"+p.Name+"_"+p.Version+".deb"
		files[s.Root+"/"+file] = deb
		list = fmt.Appendf(list, "Package: %s\nVersion: %s\n%sDescription: one\n two\nFilename: %s\nSize: %d\nSHA256: %x\n\n",
			p.Name, p.Version, p.Fields, file, len(deb), sha256.Sum256(deb))
	}
	index, dir := Compress(t, list), "main/binary-"+s.Arch
	digest := sha256.Sum256(index)
	files[fmt.Sprintf("%s/dists/%s/%s/Packages.xz", s.Root, s.Name, dir)] = index
	files[fmt.Sprintf("%s/dists/%s/%s/by-hash/SHA256/%x", s.Root, s.Name, dir, digest)] = index
	return fmt.Sprintf("Codename: %s\nDate: %s\nAcquire-By-Hash: yes\nSHA256:\n %x %d %s/Packages.xz\n",
		s.Name, s.Date.UTC().Format(time.RFC1123), digest, len(index), dir)
}

// Sign returns text as an InRelease file.
func Sign(t testing.TB, text string, signers ...*openpgp.Entity) []byte {
	var keys []*packet.PrivateKey
	for _, signer := range signers {
		keys = append(keys, signer.PrivateKey)
	}
	var b bytes.Buffer
	w, err := clearsign.EncodeMulti(&b, keys, nil)
	check(t, err)
	_, err = w.Write([]byte(text))
	check(t, err, w.Close())
	return append(b.Bytes(), '\n')
}
