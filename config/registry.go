package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/userconfig"

	"github.com/fend-dev/fend/netpolicy"
)

// Pending returns c.Untrusted without the registries that are defaultRegistry,
// where [Config.Policy] allows that one anyway.
func (c *Config) Pending(defaultRegistry string) []Widening {
	fallback, ok := c.fallbackRegistry(defaultRegistry)
	return slices.DeleteFunc(slices.Clone(c.Untrusted), func(w Widening) bool {
		_, rule, err := userconfig.ParseRegistry(w.Value)
		return ok && w.File == userconfig.ProjectNpmrc && err == nil && rule == fallback
	})
}

func (c *Config) fallbackRegistry(defaultRegistry string) (netpolicy.Rule, bool) {
	_, rule, err := userconfig.ParseRegistry(defaultRegistry)
	return rule, err == nil && c.Registry.Default == ""
}

// RegistrySources returns the URLs of the registries that [Config.Policy] allows,
// the user's before the project's.
func (c *Config) RegistrySources(defaultRegistry string) []userconfig.RegistrySource {
	if _, ok := c.fallbackRegistry(defaultRegistry); ok {
		return append([]userconfig.RegistrySource{{URL: defaultRegistry}}, c.sources...)
	}
	return c.sources
}

// OwnRegistries returns those of [Config.RegistrySources] that the user names, or has approved.
// A project may name any path on a host of the user's without that.
func (c *Config) OwnRegistries(defaultRegistry string) []userconfig.RegistrySource {
	users := append(slices.Collect(maps.Values(c.Registry.Scopes)), cmp.Or(c.Registry.Default, defaultRegistry))
	hosts := userconfig.RegistryRules(users)
	return slices.DeleteFunc(slices.Clone(c.RegistrySources(defaultRegistry)), func(source userconfig.RegistrySource) bool {
		_, host, _ := userconfig.ParseRegistry(source.URL)
		return slices.Contains(hosts, host) && !slices.ContainsFunc(users, func(own string) bool {
			return strings.TrimSuffix(own, "/") == strings.TrimSuffix(source.URL, "/")
		})
	})
}

// Npmrc returns the npmrc for the sandbox: the user's registries, and those of
// their settings that are harmless there.
func (c *Config) Npmrc() []byte { return c.npmrc }

func (c *Config) loadUserNpm(s Sources) error {
	npm, err := userconfig.LoadNpm(s.Env, s.Root)
	if err != nil {
		return err
	}
	c.Registry, c.npmrc, c.sources, c.registries = npm.Registry, npm.Npmrc, npm.Sources, npm.Rules
	c.Notices = append(c.Notices, npm.Notices...)
	return nil
}

// loadProjectNpm allows the registries in the project's .npmrc that are on one of
// the user's own registry hosts, or that the user has approved.
func (c *Config) loadProjectNpm(root string, gate trustGate) {
	registries, notices := userconfig.ProjectRegistries(root)
	c.Notices = append(c.Notices, notices...)
	users := slices.Clone(c.registries)
	for _, r := range registries {
		effect := "let every command connect to " + r.Rule.String() + " as a registry, even at a private address"
		widening := Widening{userconfig.ProjectNpmrc, r.Key, r.URL.Scheme + "://" + r.Rule.String(), effect}
		if !slices.Contains(users, r.Rule) && gate.admits(widening) && !slices.Contains(c.registries, r.Rule) {
			c.registries = append(c.registries, r.Rule)
		}
		if slices.Contains(c.registries, r.Rule) {
			c.sources = append(c.sources, r.Source())
		}
	}
}
