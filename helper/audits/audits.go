// Package audits serves `fend audit` and `fend audit --fix`: start with [Service.Audit] and
// [Service.Fix]. The audit of what a command downloads is in package vetting.
package audits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/fix"
	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/upstream"
)

// A Service audits projects.
type Service struct {
	Paths   api.Paths
	Callers *caller.Resolver
	State   state.Store
	Malware *audit.KnownMalware
	// AwaitCommand returns once the project has no running command with those arguments.
	AwaitCommand func(root string, argv []string)
}

// advisoriesDir is the folder of the cache that holds OSV's records.
const advisoriesDir = "advisories"

// Auditor returns an auditor that reaches OSV through the caller's proxy and certificates.
func (s *Service) Auditor(c caller.Caller, cfg *config.Config) (*audit.Auditor, error) {
	network, err := upstream.For(c.Env, cfg.Registry.CAFile)
	if err != nil {
		return nil, err
	}
	if err := s.Malware.Load(); err != nil {
		return nil, err
	}
	return &audit.Auditor{
		OSV:           osv.Client{URL: cfg.Host.OSVURL, HTTP: network.Client(), CacheDir: filepath.Join(s.Paths.Cache, advisoriesDir)},
		PrivateScopes: s.Callers.PrivateScopes(cfg), Known: s.Malware,
	}, nil
}

// Audit checks the project's lockfiles against OSV, with no sandbox.
func (s *Service) Audit(ctx context.Context, req *api.AuditRequest) (*api.AuditResponse, error) {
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
	// project and upgrades are about npm's packages alone. project is nil if there is no lockfile of those.
	project  *fix.Project
	upgrades []fix.Upgrade
	response *api.AuditResponse
}

func (s *Service) auditProject(ctx context.Context, req *api.AuditRequest) (*projectAudit, error) {
	c, cfg, err := s.Callers.ProjectConfig(req.GetCaller())
	if err != nil {
		return nil, err
	}
	files, python, unaudited, err := findLockfiles(c)
	if err != nil {
		return nil, err
	}
	auditor, err := s.Auditor(c, cfg)
	if err != nil {
		return nil, err
	}
	auditor.OSV.Refresh = req.GetUpdateDb()
	response := &api.AuditResponse{}
	switch lines := unpinned(python); {
	case lines == "":
	case len(files)+len(python) > 1:
		// Many projects keep loose requirements for their tools beside a lockfile.
		response.Unpinned = lines
	default:
		unaudited = hint.Wrap(fmt.Errorf("not audited: requirements that name no exact version: %s", lines), "pin each with ==, as `pip freeze` does")
	}
	if unaudited != nil {
		response.Unaudited, response.UnauditedHint = wire.Text(unaudited.Error()), hint.Of(unaudited)
	}
	var packages []lockfile.Package
	for _, file := range slices.Concat(files, python) {
		response.Lockfiles, packages = append(response.Lockfiles, wire.Text(file.Path)), append(packages, file.Packages...)
	}
	result, err := auditor.Check(ctx, packages)
	if err != nil {
		return nil, err
	}
	response.Report = result.Report()
	done := &projectAudit{root: c.Root, rules: cfg.Audit, findings: result.Findings, response: response}
	if len(files) > 0 {
		done.project = fix.Open(c.Root, files)
		done.upgrades = done.project.Upgrades(findingsIn(lockfile.JavaScript, result.Findings))
		response.Unlocked = safetext.Line(strings.Join(done.project.Unlocked(), ", "), 200)
	}
	for _, u := range slices.Concat(done.upgrades, pythonUpgrades(findingsIn(lockfile.PyPI, result.Findings))) {
		response.Upgrades = append(response.Upgrades, &api.Upgrade{
			Package: u.Package.Name, Version: u.Package.Version, Ecosystem: u.Package.Ecosystem.OSV(),
			Fixed: u.To, Direct: u.Direct, Breaking: u.Breaking, Prerelease: u.Prerelease,
		})
	}
	return done, nil
}

// findLockfiles returns npm's kind of lockfiles and Python's. One that cannot be read
// is only unaudited where there are others, so that those still get their report.
func findLockfiles(c caller.Caller) (files, python []lockfile.File, unaudited, err error) {
	files, err = lockfile.Find(c.Root, c.Subdir)
	python, pythonErr := lockfile.FindPython(c.Root, c.Subdir)
	var unread error
	for _, failure := range []error{pythonErr, err} {
		if failure != nil && !errors.Is(failure, lockfile.ErrNone) {
			unread = failure
		}
	}
	switch {
	case len(files)+len(python) == 0:
		return nil, nil, nil, cmp.Or(unread, err)
	case unread != nil:
		unaudited = fmt.Errorf("not audited: %w", unread)
	}
	return files, python, unaudited, nil
}

func unpinned(files []lockfile.File) string {
	var lines []string
	for _, file := range files {
		lines = append(lines, file.Unpinned...)
	}
	return facts.ListUnpinned(lines)
}

func findingsIn(ecosystem lockfile.Ecosystem, findings []audit.Finding) []audit.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f audit.Finding) bool { return f.Package.Ecosystem != ecosystem })
}

// pythonUpgrades names, for each affected release, the first version that ends
// all of its findings that have a fix. fend does not make these upgrades.
func pythonUpgrades(findings []audit.Finding) (upgrades []fix.Upgrade) {
	unfixable := false
	for i, f := range findings {
		if i == 0 || findings[i-1].Package != f.Package {
			upgrades, unfixable = append(upgrades, fix.Upgrade{Package: f.Package}), false
		}
		u := &upgrades[len(upgrades)-1]
		u.To = osv.LaterIn(lockfile.PyPI, u.To, f.Fixed)
		// Malware with no known fix gets no upgrade: a later version may be just as bad.
		if unfixable = unfixable || (f.Severity == audit.Malware && f.Fixed == ""); unfixable {
			u.To = ""
		}
	}
	return upgrades
}
