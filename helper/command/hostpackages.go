package command

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/optional"
	"github.com/fend-dev/fend/files/hostpackages"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/session"
)

const hostPackagesTimeout = 5 * time.Minute

// supplyHostPackages gives the host's copy the optional packages of the host's platform, if
// the command was an install that succeeded. After any other, it only deletes those that the
// audit has blocked meanwhile. exit is nil if the command was lost.
func (c *running) supplyHostPackages(ctx context.Context, cfg *config.Config, exit *api.Exit, hostCopy hostpackages.Copy) {
	sides := optional.Sides{Host: c.caller.Platform(), Sandbox: optional.Sandbox()}
	if sides.Host == sides.Sandbox {
		return
	}
	root, argv := c.caller.Root, wire.Strings(c.start.GetArgv())
	supplier := &hostpackages.Supplier{Root: root, Dir: filepath.Join(c.runner.State.Dir(root), "host-packages"), Copy: hostCopy, Blocks: c.auditor.Blocks}
	if target, _ := install.TargetOf(argv); !c.install || target != install.TargetProject || exit.GetStatus() != 0 || c.wasCutOff(exit) {
		c.withdrawHostPackages(supplier)
		return
	}

	ctx, cancel := context.WithTimeout(ctx, hostPackagesTimeout)
	defer cancel()
	defer context.AfterFunc(c.lease.Stopping, cancel)()
	defer c.client.reportIfSlow(facts.FetchingHostPackages()).Stop()
	client, done := c.network.HostClient()
	defer done()
	supplier.Source = c.hostPackageSource(cfg, client)
	supplier.Search = optional.Search{
		Sides: sides, Omitted: install.OmitsOptional(argv),
		Locked: func(dir string) []lockfile.File { return c.auditor.Inventory.Lockfiles(root, dir, false).Files },
	}
	supplier.Audit = func(ctx context.Context, releases []lockfile.Package) map[lockfile.Package]error {
		refused, warning := c.auditor.CheckForHost(ctx, releases)
		if warning != nil {
			c.client.notify(facts.HostPackagesWarning{Err: warning})
		}
		return refused
	}
	if failures := supplier.Supply(ctx); len(failures) > 0 {
		c.client.notify(c.missingHostPackages(cfg, sides.Host, failures))
	}
}

func (c *running) withdrawHostPackages(supplier *hostpackages.Supplier) {
	switch reasons, err := supplier.Withdraw(); {
	case err != nil:
		c.client.notify(facts.HostPackageNotDeleted{Err: err})
	case len(reasons) > 0:
		c.client.notify(facts.HostPackagesDeleted{Reasons: reasons})
	}
}

// hostPackageSource chooses among the user's own registries, as npm would.
func (c *running) hostPackageSource(cfg *config.Config, client *http.Client) func(optional.Pin) (optional.Registry, lockfile.Package, error) {
	own := cfg.OwnRegistries(c.lease.DefaultRegistry)
	byScope, known := map[string]string{}, []string{c.lease.DefaultRegistry}
	for _, source := range own {
		byScope[source.Scope], known = source.URL, append(known, source.URL)
	}
	for _, registry := range c.lease.Registries {
		known = append(known, registry.URL)
	}
	namesOther := sync.OnceValue(func() bool {
		return slices.ContainsFunc(c.unapprovedRegistries(cfg)(), func(r session.Registry) bool {
			return !r.Python && !slices.ContainsFunc(known, func(url string) bool { return strings.TrimSuffix(url, "/") == strings.TrimSuffix(r.URL, "/") })
		})
	})
	return func(pin optional.Pin) (optional.Registry, lockfile.Package, error) {
		scope, _, _ := strings.Cut(pin.Name, "/")
		registry, audited := optional.Registry{URL: cmp.Or(byScope[scope], byScope[""]), Client: client}, pin.Package
		audited.Public = cfg.Registry.HasScopeOf(pin.Name) && !cfg.Registry.ServesOwnScope(pin.Name, registry.URL)
		// If the project uses another registry, the user's may have an unrelated package of the same name.
		if registry.URL == "" || pin.Integrity == "" && namesOther() {
			return registry, audited, hint.Wrap(errors.New("the project names a registry that is not one of yours, and no lockfile gives the package's integrity"),
				"if you trust that registry, name it in your ~/.npmrc, and install again")
		}
		return registry, audited, nil
	}
}

func (c *running) missingHostPackages(cfg *config.Config, host optional.Platform, failures []error) facts.Fact {
	missing := facts.HostPackagesMissing{Platform: host.String(), Failures: failures}
	if blocked, ok := errors.AsType[*session.BlockedError](failures[0]); ok {
		missing.Unblock = new(policy.Unblock(blocked.Decision, c.offSource))
		missing.Unblock.File = policy.DenyFile(cfg, blocked.Remove)
	}
	return missing
}
