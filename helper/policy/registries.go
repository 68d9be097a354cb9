package policy

import (
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/userconfig"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/vmm/image"
)

// Expected returns the policy that a command with no flags would get, as far as it is known without a sandbox.
func (s *Service) Expected(c caller.Caller, cfg *config.Config, install bool) netpolicy.Policy {
	registries := NpmRegistries(cfg, install, config.Flags{}, s.Callers.DefaultRegistry())
	if pip, err := userconfig.LoadPip(c.Env, c.Root); err == nil {
		for _, index := range pip.Indexes(image.CachedPythonIndex(s.Cache)) {
			registries = append(registries, session.Registry{URL: index, Python: true})
		}
	}
	return WithRegistries(cfg.Policy(install, config.Flags{}, ""), registries)
}

// NpmRegistries lists the user's own npm registries, which need no rule.
func NpmRegistries(cfg *config.Config, install bool, flags config.Flags, defaultRegistry string) (registries []session.Registry) {
	for _, source := range cfg.RegistrySources(defaultRegistry) {
		registries = append(registries, session.Registry{URL: source.URL, Scope: source.Scope})
	}
	// Next.js and others look for updates at npm's default registry, whichever the user has.
	if cfg.Registry.Default != "" && defaultRegistry != "" && cfg.Policy(install, flags, "").HasBuiltins() {
		registries = append(registries, session.Registry{URL: defaultRegistry, Anonymous: true})
	}
	return registries
}

// WithRegistries returns policy with the registries allowed.
func WithRegistries(policy netpolicy.Policy, registries []session.Registry) netpolicy.Policy {
	var urls []string
	for _, r := range registries {
		urls = append(urls, r.URL)
	}
	policy.Registries = userconfig.RegistryRules(urls)
	return policy
}
