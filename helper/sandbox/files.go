package sandbox

import (
	"bytes"
	"slices"

	"github.com/fend-dev/fend/api/guest"
)

// rootsEnv makes the programs that bring their own roots trust the gateway's CA.
// The others read the image's /etc/ssl/certs/ca-certificates.crt, a link to the same file.
var rootsEnv = []string{
	"NODE_EXTRA_CA_CERTS=" + guest.FilesDir + "/" + guest.ExtraRootsFile, // Node and bun
	"SSL_CERT_FILE=" + guest.FilesDir + "/" + guest.RootsFile,            // httpx, uv, and other builds of OpenSSL
	"REQUESTS_CA_BUNDLE=" + guest.FilesDir + "/" + guest.RootsFile,       // requests
}

// changedFiles returns the files of req that the guest lacks, and counts them as sent.
func (in *instance) changedFiles(req Request, tools *toolset) map[string][]byte {
	roots, extra := req.Upstream.Roots(in.roots)
	wanted := map[string][]byte{
		guest.RootsFile: in.withCA(guest.RootsFile, roots), guest.ExtraRootsFile: in.withCA(guest.ExtraRootsFile, extra),
		guest.NpmrcFile: req.Config.Npmrc(),
	}
	req.Needs.AddSettings(wanted, req.Config.Registry, tools.node.DefaultRegistry)
	changed := map[string][]byte{}
	for name, content := range wanted {
		if had, ok := in.files[name]; !ok || !bytes.Equal(had, content) {
			changed[name] = content
		}
	}
	in.files = wanted
	return changed
}

// withCA returns a file of root certificates with the gateway's CA first, because bun 1.2.0 reads only
// the first. The file is large and seldom changes, so the copy that was last sent is reused if it is
// the same.
func (in *instance) withCA(name string, roots []byte) []byte {
	if rest, ok := bytes.CutSuffix(in.files[name], roots); ok && bytes.Equal(rest, in.network.CA()) {
		return in.files[name]
	}
	return slices.Concat(in.network.CA(), roots)
}
