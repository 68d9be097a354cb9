package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"path"
	"strings"
)

const (
	// HeadSize is how much of a file [IsTarball] needs.
	HeadSize = 4096

	maxUnpacked = 2 << 30
	maxManifest = 1 << 20
	// A server may compress a .tgz once more for the transfer.
	maxLayers = 2
)

// unzipped returns r without its layers of gzip.
func unzipped(r io.Reader) io.Reader {
	for range maxLayers {
		buffered := bufio.NewReader(r)
		if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" {
			return buffered
		}
		inner, err := gzip.NewReader(buffered)
		if err != nil {
			return buffered
		}
		r = io.LimitReader(inner, maxUnpacked)
	}
	return r
}

// IsTarball reports whether head is the start of a tar file, compressed or not.
func IsTarball(head []byte) bool {
	const magicAt, magic = 257, "ustar"
	header := make([]byte, magicAt+len(magic))
	_, err := io.ReadFull(unzipped(bytes.NewReader(head)), header)
	return err == nil && string(header[magicAt:]) == magic
}

// FromContent identifies an npm tarball by its own package.json. It reads no further than that.
func FromContent(r io.Reader) (Release, bool) {
	files := tar.NewReader(unzipped(r))
	for {
		header, err := files.Next()
		if err != nil {
			return Release{}, false
		}
		// Package managers drop the first folder, whatever its name.
		if _, inside, _ := strings.Cut(header.Name, "/"); path.Clean(inside) == "package.json" {
			return fromManifest(io.LimitReader(files, maxManifest))
		}
	}
}

func fromManifest(r io.Reader) (Release, bool) {
	text, err := io.ReadAll(r)
	// A struct would also take "Name", which npm ignores.
	var manifest map[string]any
	if err != nil || json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &manifest) != nil {
		return Release{}, false
	}
	name, _ := manifest["name"].(string)
	version, _ := manifest["version"].(string)
	// npm cleans a version in the same way before it publishes.
	version, _, _ = strings.Cut(strings.TrimLeft(strings.TrimSpace(version), "=v"), "+")
	if name == "" || !isNpmVersion.MatchString(version) {
		return Release{}, false
	}
	return Release{Name: name, Version: version}, true
}
