//go:build linux

package vetting_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestTheInstallAfterAFixReplacesTheAffectedRelease(t *testing.T) {
	for name, m := range managers {
		t.Run(name, func(t *testing.T) {
			if name != "npm" {
				harness.Slow(t)
			}
			t.Parallel()
			w := newWorld(t)
			p := w.project(t, m, `"high": ">=1.0.0"`, nil)
			p.Must(t, m.program(), "install")
			harness.Contains(t, p.Read(t, "node_modules/high/package.json"), `"1.0.0"`)
			w.registry.Publish(t, harness.Files{"package.json": `{"name": "high", "version": "2.0.0"}`})

			p.Run(t, "audit", "--fix", "--force", "-y").Expect(t, 0)
			p.Must(t, m.program(), "install")
			harness.Contains(t, p.Read(t, "node_modules/high/package.json"), `"2.0.0"`)
		})
	}
}
