package helper

import (
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/helper/audit"
	"github.com/fend-dev/fend/helper/audit/osv"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/upstream"
)

// advisoriesDir is the folder of the cache that holds OSV's records.
const advisoriesDir = "advisories"

// auditor takes private scopes from the user's own npm configuration alone, so
// that no cloned project can exempt a package.
func (s *server) auditor(c caller, cfg *config.Config) (*audit.Auditor, error) {
	network, err := upstream.For(c.env, cfg.Registry.CAFile)
	if err != nil {
		return nil, err
	}
	auditor := &audit.Auditor{OSV: osv.Client{URL: cfg.Host.OSVURL, HTTP: network.Client(), CacheDir: filepath.Join(s.paths.Cache, advisoriesDir)}}
	for scope, registry := range cfg.Registry.Scopes {
		if strings.TrimRight(registry, "/") != strings.TrimRight(s.defaultRegistry(), "/") {
			auditor.PrivateScopes = append(auditor.PrivateScopes, scope)
		}
	}
	return auditor, nil
}
