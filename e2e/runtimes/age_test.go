//go:build linux

package runtimes_test

import (
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestAYoungManagerIsChosenOnlyByItsNumber(t *testing.T) {
	t.Parallel()
	user, registry := withManagers(t)
	registry.PublishAged(t, time.Hour, harness.Files{
		"package.json": `{"name": "pnpm", "version": "10.2.0", "bin": {"pnpm": "cli"}}`, "cli": "#!/bin/sh\necho young\n",
	})
	p := user.Project(t, "app", harness.Files{".nvmrc": "91"})
	p.Run(t, "pnpm").Prints(t, "pnpm 10.1.0\n")
	p.Write(t, harness.Files{"package.json": `{"packageManager": "pnpm@10.2.0"}`})
	p.Run(t, "pnpm").Prints(t, "young\n")
}
