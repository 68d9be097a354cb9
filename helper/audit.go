package helper

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/fix"
	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/network/upstream"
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

func (s *server) Audit(ctx context.Context, req *api.AuditRequest) (*api.AuditResponse, error) {
	leave, err := s.gate.enter(req.GetCaller().GetVersion())
	if err != nil {
		return nil, err
	}
	defer leave()
	done, err := s.auditProject(ctx, req)
	if err != nil {
		return nil, err
	}
	return done.response, nil
}

// A projectAudit is an audit of a caller's lockfiles.
type projectAudit struct {
	root     string
	rules    config.Audit
	findings []audit.Finding
	project  *fix.Project
	upgrades []fix.Upgrade
	response *api.AuditResponse
}

func (s *server) auditProject(ctx context.Context, req *api.AuditRequest) (*projectAudit, error) {
	c, cfg, err := s.projectConfig(req.GetCaller())
	if err != nil {
		return nil, err
	}
	files, err := lockfile.Find(c.Root, c.Subdir)
	if err != nil {
		return nil, err
	}
	auditor, err := s.auditor(c, cfg)
	if err != nil {
		return nil, err
	}
	auditor.OSV.Refresh = req.GetUpdateDb()
	response := &api.AuditResponse{}
	var packages []lockfile.Package
	for _, file := range files {
		response.Lockfiles, packages = append(response.Lockfiles, validText(file.Path)), append(packages, file.Packages...)
	}
	result, err := auditor.Check(ctx, packages)
	if err != nil {
		return nil, err
	}
	response.Report = result.Report()
	done := &projectAudit{root: c.Root, rules: cfg.Audit, findings: result.Findings, project: fix.Open(c.Root, files), response: response}
	done.upgrades = done.project.Upgrades(result.Findings)
	response.Unlocked = safetext.Line(strings.Join(done.project.Unlocked(), ", "), 200)
	for _, u := range done.upgrades {
		response.Upgrades = append(response.Upgrades, &api.Upgrade{
			Package: u.Package.Name, Version: u.Package.Version, Fixed: u.To, Direct: u.Direct, Breaking: u.Breaking, Prerelease: u.Prerelease,
		})
	}
	return done, nil
}
