package image

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/fend-dev/fend/vmm/cache/fstree"
	"github.com/fend-dev/fend/vmm/image/debian"
)

// Chromium gets the system's CA certificates from the NSS library, which has them compiled
// into one module. p11-kit has a replacement for that module, which reads
// /etc/ssl/certs/ca-certificates.crt, and so finds the gateway's CA. This also works for a
// Chromium that Playwright or Puppeteer downloads, since it uses the image's NSS.
const (
	nssPackage    = "libnss3"
	p11KitPackage = "p11-kit-modules"
)

// resolveWithNSSRoots resolves names, and adds p11-kit if they need NSS.
func resolveWithNSSRoots(index *debian.Index, names []string) ([]*debian.Package, error) {
	all, err := index.Resolve(names, omitted)
	if err != nil || !slices.ContainsFunc(all, func(p *debian.Package) bool { return p.Name == nssPackage }) {
		return all, err
	}
	return index.Resolve(append(names, p11KitPackage), omitted)
}

// replaceNSSRoots puts p11-kit's module in the place of NSS's own, if the tree has that.
func replaceNSSRoots(tree *fstree.Tree) error {
	modules, err := fs.Glob(tree, "usr/lib/*/libnssckbi.so")
	for _, module := range modules {
		err = errors.Join(err, tree.Symlink("pkcs11/p11-kit-trust.so", module))
	}
	return err
}
