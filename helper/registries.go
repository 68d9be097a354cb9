package helper

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/sources"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/session"
)

func (c *command) registryAccess(cfg *config.Config) session.RegistryAccess {
	return session.RegistryAccess{
		Registries: c.registries(cfg), Unapproved: c.unapprovedRegistries(cfg), WritesRegistry: install.WritesRegistry(toStrings(c.start.GetArgv())),
		BeforeRead: c.gate.BeforeRead, FilterMetadata: c.filterMetadata, VetUnidentified: c.gate.Unidentified,
		VetTarball: func(ctx context.Context, name, version string) error {
			return c.gate.Download(ctx, lockfile.Package{Name: name, Version: version})
		},
		VetPython: func(ctx context.Context, name, version string) error {
			return c.gate.Download(ctx, lockfile.Package{Name: lockfile.NormalizePyPI(name), Version: version, Ecosystem: lockfile.PyPI})
		},
	}
}

// registries is the one list of those that the command may reach without a rule.
// The policy allows exactly these, and the gateway guards each.
func (c *command) registries(cfg *config.Config) (registries []session.Registry) {
	for _, source := range cfg.RegistrySources(c.lease.DefaultRegistry) {
		registries = append(registries, session.Registry{URL: source.URL, Scope: source.Scope})
	}
	return append(registries, c.lease.Registries...)
}

func (c *command) policy(cfg *config.Config) netpolicy.Policy {
	var urls []string
	for _, r := range c.registries(cfg) {
		urls = append(urls, r.URL)
	}
	policy := cfg.Policy(c.install, c.flags, c.lease.DefaultRegistry)
	policy.Registries = config.RegistryRules(urls)
	return policy
}

// searchShare limits the time that a command spends on searches of the project to one part in so many.
const searchShare = 200

// unapprovedRegistries returns a function that lists the registries which the project
// or the command names. It searches only once the command connects to a host that is
// no known registry, and again later, as the command may clone or write such files.
func (c *command) unapprovedRegistries(cfg *config.Config) func() []session.Registry {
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
		env := environ.Parse(toStrings(commandEnv(c.caller, nil, cfg.Env, nil, c.env)))
		found = nil
		for _, source := range sources.Find(c.caller.Root, filepath.ToSlash(c.caller.Subdir), toStrings(c.start.GetArgv()), env) {
			found = append(found, session.Registry{URL: source.URL, Python: source.Python})
		}
		goodUntil = began.Add(searchShare * time.Since(began))
		return found
	}
}
