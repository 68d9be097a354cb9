package helper

import (
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/session"
)

func (c *command) registryAccess(cfg *config.Config) session.RegistryAccess {
	return session.RegistryAccess{
		Registries: c.registries(cfg), WritesRegistry: install.WritesRegistry(toStrings(c.start.GetArgv())),
		VetTarball: c.vetTarball, FilterMetadata: c.filterMetadata,
	}
}

func (c *command) registries(cfg *config.Config) (registries []session.Registry) {
	for _, source := range cfg.RegistrySources(c.lease.DefaultRegistry) {
		registries = append(registries, session.Registry{URL: source.URL, Scope: source.Scope})
	}
	return registries
}

func (c *command) policy(cfg *config.Config) netpolicy.Policy {
	policy := cfg.Policy(c.install, c.flags, c.lease.DefaultRegistry)
	policy.Registries = append(policy.Registries, c.lease.Registries...)
	return policy
}
