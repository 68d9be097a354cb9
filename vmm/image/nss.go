package image

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/fend-dev/fend/vmm/cache/fstree"
	"github.com/fend-dev/fend/vmm/image/debian"
)

// Chromium asks the NSS library which roots the system has added, and NSS has its
// roots built into one module. p11-kit has a module to take that one's place, which
// reads /etc/ssl/certs/ca-certificates.crt, and so finds the gateway's CA. That also
// serves a Chromium that Playwright or Puppeteer downloads, which uses the image's NSS.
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
