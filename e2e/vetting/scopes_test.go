//go:build linux

package vetting_test

import (
	"fmt"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestAPrivateScopeIsExemptOnlyInItsOwnRegistry(t *testing.T) {
	t.Parallel()
	user, public, private := mocknet.NewUser(t, harness.Process), mocknet.NewRegistry(t), mocknet.NewRegistry(t)
	osv := osvtest.Start(t, osvtest.Malware("MAL-2026-2", "@acme/tool", "1.0.0"))
	user.Env = append(user.Env, "FEND_OSV_URL="+osv.URL)
	user.In(user.Home).Write(t, harness.Files{".npmrc": fmt.Sprintf("registry=%s\n@acme:registry=%s\n", public.URL(), private.URL())})
	for whose, registry := range map[string]*mocknet.Registry{"a stranger's": public, "ours": private} {
		registry.Publish(t, harness.Files{
			"package.json": `{"name": "@acme/tool", "version": "1.0.0", "bin": {"tool": "tool"}}`, "tool": "#!/bin/sh\necho \"" + whose + "\"\n",
		})
	}

	user.Project(t, "shop", nil).Run(t, "npx", "-y", "@acme/tool").Prints(t, "ours\n")
	clone := user.Project(t, "clone", harness.Files{".npmrc": "@acme:registry=" + public.URL() + "\n"})
	harness.Equal(t, "output", clone.Run(t, "npx", "-y", "@acme/tool").Expect(t, 2, "MAL-2026-2").Stdout, "")

	user.In(user.FendHome).Write(t, harness.Files{"config.toml": "audit.level = 'off'\n"})
	clone.Run(t, "npx", "-y", "@acme/tool").Prints(t, "a stranger's\n")
}
