package command

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/sources"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/session"
)

func (c *leased) registryAccess(cfg *config.Config) session.RegistryAccess {
	access := session.RegistryAccess{
		Registries: c.registries(cfg), Unapproved: c.unapprovedRegistries(cfg), BeforeRead: c.auditor.BeforeRead,
		TokenVariable: sync.OnceValue(func() string { return c.withheldToken(cfg) }),
		// A nested command's line comes from the guest, so it is not the user's consent to publish.
		WritesRegistry: c.parent == nil && install.WritesRegistry(wire.Strings(c.start.GetArgv())),
		Vet: func(ctx context.Context, release archive.Release, from string) error {
			return c.vetDownload(ctx, cfg, release, from)
		},
	}
	locked := sync.OnceValue(func() *vetting.Lockfiles {
		return c.auditor.Inventory.Lockfiles(c.caller.Root, c.installPlan(wire.Strings(c.start.GetArgv())).Dir, false)
	})
	access.Locked = func(release archive.Release) string {
		return locked().Integrity(lockfile.Package{Name: release.Name, Version: release.Version})
	}
	if c.age != nil {
		access.FilterMetadata = c.age.Metadata
		access.NeedsMetadata = func(release archive.Release, urlPath string) bool {
			return c.age.NeedsMetadata(release.Name, release.Version, urlPath)
		}
	}
	return access
}

// vetDownload checks an archive against the minimum release age, and then against the audit.
func (c *leased) vetDownload(ctx context.Context, cfg *config.Config, release archive.Release, from string) error {
	switch {
	case release.Name == "":
		return c.auditor.Unidentified(from)
	case release.Python:
		return c.auditor.Download(ctx, lockfile.Package{Name: lockfile.NormalizePyPI(release.Name), Version: release.Version, Ecosystem: lockfile.PyPI})
	}
	if c.age != nil {
		if err := c.age.Tarball(release.Name, release.Version); err != nil {
			return err
		}
	}
	// A private scope is exempt only when it comes from its own registry. Otherwise a cloned .npmrc
	// could fetch a stranger's package under that scope's name.
	public := cfg.Registry.HasScopeOf(release.Name) && !cfg.Registry.ServesOwnScope(release.Name, "https://"+from)
	return c.auditor.Download(ctx, lockfile.Package{Name: release.Name, Version: release.Version, Public: public})
}

// registries is the one list of those that the command may reach without a rule.
// The policy allows exactly these, and the gateway guards each.
func (c *leased) registries(cfg *config.Config) []session.Registry {
	registries := policy.NpmRegistries(cfg, c.install, c.flags, c.lease.DefaultRegistry)
	for i, r := range registries {
		registries[i].Immutable = strings.TrimSuffix(r.URL, "/") == strings.TrimSuffix(c.lease.DefaultRegistry, "/")
	}
	for _, r := range c.lease.Registries {
		r.Immutable = !r.Python // yarn's default is npm's under another name
		registries = append(registries, r)
	}
	return registries
}

// searchShare limits searches of the project to 1/200 of a command's time.
const searchShare = 200

// unapprovedRegistries returns a function that lists the registries which the project
// or the command names. It searches only once the command connects to a host that is
// no known registry, and again later, as the command may clone or write such files.
func (c *leased) unapprovedRegistries(cfg *config.Config) func() []session.Registry {
	var mu sync.Mutex
	var found []session.Registry
	var goodUntil time.Time
	return func() []session.Registry {
		mu.Lock()
		defer mu.Unlock()
		began := time.Now()
		if began.Before(goodUntil) {
			return found
		}
		env := environ.Parse(wire.Strings(c.environment(nil, cfg.Env, nil)))
		found = nil
		for _, source := range sources.Find(c.caller.Root, filepath.ToSlash(c.caller.Subdir), wire.Strings(c.start.GetArgv()), env) {
			found = append(found, session.Registry{URL: source.URL, Python: source.Python})
		}
		goodUntil = began.Add(searchShare * time.Since(began))
		return found
	}
}
