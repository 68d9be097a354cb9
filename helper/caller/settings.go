package caller

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/ecosystem/toolchain"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/network/upstream"
	"github.com/fend-dev/fend/vmm/cache"
)

// Config reads the settings that apply to c.
func (r *Resolver) Config(c Caller) (*config.Config, error) {
	sources := config.Sources{FendHome: r.Paths.Home, Root: c.Root, Env: c.Env}
	if c.Root != "" {
		sources.StateDir = r.State.Dir(c.Root)
	}
	return config.Load(sources)
}

// ProjectConfig finds the caller's project, and reads its settings.
func (r *Resolver) ProjectConfig(from *api.Caller) (Caller, *config.Config, error) {
	c, err := r.Locate(from)
	if err != nil {
		return c, nil, err
	}
	cfg, err := r.Config(c)
	return c, cfg, err
}

// SandboxRequest gathers what a sandbox for c is made of. isolation is the flag's value.
func (r *Resolver) SandboxRequest(c Caller, isolation string, report func(cache.Progress)) (sandbox.Request, error) {
	req := sandbox.Request{Project: c.Root, SeenAt: c.SeenAt, Env: c.Env, Isolation: strings.ToLower(isolation), Report: report}
	if err := sandbox.CheckIsolation(isolation); err != nil {
		return req, err
	}
	var err error
	if req.Config, err = r.Config(c); err != nil {
		return req, err
	}
	if req.Isolation == "" {
		req.Isolation = req.Config.Host.Isolation
	}
	req.Upstream, err = upstream.For(c.Env, req.Config.Registry.CAFile)
	return req, err
}

// ReadNeeds adds to req what the project and the command ask for. With no
// command, it is all that the project asks for.
func ReadNeeds(req *sandbox.Request, c Caller, argv []string) (err error) {
	req.Needs, err = toolchain.Read(c.Project, req.Config, c.Env, argv)
	req.Needs.Host = c.Platform()
	for _, fact := range req.Needs.Notices {
		cache.Notify(req.Report, fact)
	}
	return err
}

// DefaultRegistry is what npm uses where the user names none, as far as it is
// known without a sandbox.
func (r *Resolver) DefaultRegistry() string { return runtimes.DefaultRegistry(r.Cache) }

// PrivateScopes lists scopes such as "@acme". They come from the user's own npm configuration
// alone, so that no cloned project can exempt a package.
func (r *Resolver) PrivateScopes(cfg *config.Config) (scopes []string) {
	for scope, registry := range cfg.Registry.Scopes {
		if strings.TrimRight(registry, "/") != strings.TrimRight(r.DefaultRegistry(), "/") {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// ConfigNotices tells of the settings that have no effect.
func ConfigNotices(cfg *config.Config, defaultRegistry string) []facts.Fact {
	notices := slices.Clone(cfg.Notices)
	keys := map[string][]string{}
	var files []string
	for _, widening := range cfg.Pending(defaultRegistry) {
		if keys[widening.File] == nil {
			files = append(files, widening.File)
		}
		if !slices.Contains(keys[widening.File], widening.Key) {
			keys[widening.File] = append(keys[widening.File], widening.Key)
		}
	}
	for _, file := range files {
		notices = append(notices, facts.Untrusted{File: file, Keys: keys[file]})
	}
	return notices
}
