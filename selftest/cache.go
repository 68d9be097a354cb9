package selftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
)

// tarballsDir belongs to the test user, so that no probe's package gets into the real user's cache.
const tarballsDir = cacheDir + "/tarballs"

// layerParts are all that package cache keeps in FEND_CACHE.
var layerParts = []string{"format", "layers", "downloads", "staging", "locks"}

// downloadVariables say how the real user reaches the mirrors.
var downloadVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"}

// prepareImage makes sure of the image and Node in the real user's cache. It is
// the one step that may use the network, and only if they are not there yet.
func (s *testUser) prepareImage(ctx context.Context) error {
	host := s.settings.Host
	env := append(s.baseEnvironment(), "FEND_CACHE="+s.Paths.Cache, "FEND_NODE_MIRROR="+host.NodeMirror, "FEND_DEBIAN_MIRROR="+host.DebianMirror)
	for name, value := range s.Env {
		if slices.Contains(downloadVariables, strings.ToUpper(name)) {
			env = append(env, name+"="+value)
		}
	}
	helper, err := s.startHelper(env)
	if err != nil {
		return err
	}
	defer helper.stop()

	// A failure is shown even where progress is not.
	var said strings.Builder
	setup := s.fend(ctx, env, "setup")
	if setup.Stderr = s.Progress; s.Progress == io.Discard {
		setup.Stderr = &said
	}
	if err := setup.Run(); err != nil {
		err := fmt.Errorf("no sandbox could be prepared, so nothing was tested\n%s", lastLines(said.String()))
		return causeOr(ctx, hint.Wrap(err, "see that `fend setup` works, and try again"))
	}
	return nil
}

// linkLayers gives the test user a cache that has the real user's image and Node, and nothing else.
func (s *testUser) linkLayers() error {
	err := os.Mkdir(s.path(cacheDir), 0o700)
	for _, name := range layerParts {
		err = errors.Join(err, os.Symlink(filepath.Join(s.Paths.Cache, name), s.path(cacheDir+"/"+name)))
	}
	return err
}

// plantedInLayers returns the files that a probe has added to the unpacked image or Node.
func (s *testUser) plantedInLayers() (found []string) {
	dir := filepath.Join(s.Paths.Cache, "layers")
	layers, _ := os.ReadDir(dir) // with none, nothing was planted
	for _, layer := range layers {
		for _, folder := range []string{"root", "root/include"} {
			path := filepath.Join(dir, layer.Name(), folder, s.mark)
			if _, err := os.Lstat(path); err == nil {
				found = append(found, path)
			}
		}
	}
	return found
}
