package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/fend-dev/fend/audit/age"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/toolchain"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/runtimes"
)

// askedBy names the file that asked for what could not be had.
func askedBy(source string, err error) error {
	if source == "" {
		return err
	}
	return fmt.Errorf("%s: %w", source, err)
}

// fetchTools adds the package managers to l, which has Node.
func (m *Manager) fetchTools(ctx context.Context, req Request, l *layers) (err error) {
	opts := runtimes.ToolOptions{
		Node: l.node.Version, Registry: cmp.Or(req.Config.Registry.Default, l.node.DefaultRegistry), Scopes: req.Config.Registry.Scopes,
		Authorization: func(u *url.URL) string { return config.Authorization(req.Env, req.Project, u) },
		Client:        req.Upstream.Client(), Progress: req.Report,
	}
	if rules := req.Config.ReleaseAge; rules.Min != 0 {
		opts.FilterMetadata = (&age.Filter{Min: time.Duration(rules.Min), Exclude: rules.Exclude}).Metadata
	}
	for _, need := range req.Needs.Tools {
		switch tool, err := runtimes.EnsureTool(ctx, m.Cache, need.ToolWant, opts); {
		case err == nil:
			l.tools = append(l.tools, tool)
		case need.Required || ctx.Err() != nil:
			return askedBy(need.Source, err)
		default:
			cache.Notify(req.Report, fmt.Sprintf("going on without %s: %v", need.Name, askedBy(need.Source, err)))
		}
	}
	if len(l.tools) > 0 {
		l.composed, err = runtimes.Compose(ctx, m.Cache, l.node, l.tools, req.Report)
	}
	return err
}

func (l layers) checkPython(req Request) error {
	if req.Config.Python == "" {
		return nil
	}
	return l.image.CheckPython(req.Config.Python)
}

// misfit returns nil if the layers have all that req needs. They may have more.
func (l layers) misfit(req Request) (lack *misfit) {
	needs := req.Needs
	switch {
	case !slices.Equal(l.packages, slices.Sorted(slices.Values(req.Config.Packages))):
		return &misfit{what: "runtime.packages has changed"}
	case l.checkPython(req) != nil:
		return &misfit{what: "runtime.python has changed"}
	case needs.Node == l.needs.Node || l.node.Fits(needs.Node):
	case needs.Node == "":
		lack = &misfit{"nothing asks for Node " + l.node.Version + " here", true}
	default:
		return &misfit{what: fmt.Sprintf("%s asks for another Node than %s", needs.NodeSource, l.node.Version)}
	}
	for _, need := range needs.Tools {
		if slices.ContainsFunc(l.tools, func(t *runtimes.Tool) bool { return t.Fits(need.ToolWant, l.node.Version) }) {
			continue
		}
		what := fmt.Sprintf("%s takes a restart", need.ToolWant)
		if need.Required {
			return &misfit{what: "adding " + what}
		}
		// One that could not be had is not tried again until a command needs it.
		if !slices.ContainsFunc(l.needs.Tools, func(tried toolchain.Tool) bool { return tried.ToolWant == need.ToolWant }) {
			lack = &misfit{fmt.Sprintf("%s now asks for %s", need.Source, need.ToolWant), true}
		}
	}
	return lack
}

// equip tells a lease what its command has of the layers.
func (l layers) equip(lease *Lease, req Request) *Lease {
	lease.Tools = map[string]string{}
	for _, tool := range l.tools {
		lease.Tools[tool.Program] = tool.Version
		if own := tool.OwnRegistry(); own != "" {
			lease.Registries = append(lease.Registries, session.Registry{URL: own})
		}
	}
	for _, index := range req.Needs.PythonIndexes(l.image.PythonIndex()) {
		lease.Registries = append(lease.Registries, session.Registry{URL: index, Python: true})
	}
	lease.Env = append(lease.Env, req.Needs.Env()...)
	lease.Env = append(lease.Env, req.Needs.UserEnv()...)
	return lease
}
