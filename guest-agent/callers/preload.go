//go:build linux

package callers

import (
	"bytes"
	_ "embed"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/fend-dev/fend/api/guest"
)

//go:embed preload.js
var preload []byte

// preloadFile is below a node_modules, so that coverage tools and transpilers skip it.
const preloadFile = guest.FilesDir + "/node_modules/fend/preload.js"

// Install writes the preload, and makes the mount point of its notes.
func Install() error {
	return errors.Join(os.Mkdir(guest.CallersDir, 0o755), os.MkdirAll(path.Dir(preloadFile), 0o755), os.WriteFile(preloadFile, preload, 0o644))
}

// WithPreload returns env with the preload first in NODE_OPTIONS. An empty
// NODE_OPTIONS stays so, which is how a user turns the preload off.
func WithPreload(env, argv [][]byte) [][]byte {
	const name, option = "NODE_OPTIONS=", "--require=" + preloadFile
	i := slices.IndexFunc(env, func(pair []byte) bool { return bytes.HasPrefix(pair, []byte(name)) })
	switch {
	case slices.ContainsFunc(argv, limitsNode):
	case i < 0:
		return append(env, []byte(name+option))
	case len(env[i]) > len(name) && !limitsNode(env[i]) && !bytes.Contains(env[i], []byte(option)):
		env[i] = append([]byte(name+option+" "), env[i][len(name):]...)
	}
	return env
}

// limitsNode reports whether text turns on Node's permission model, under which
// Node may not read the preload, and would not start.
func limitsNode(text []byte) bool {
	return bytes.Contains(text, []byte("--permission")) || bytes.Contains(text, []byte("--experimental-permission"))
}
