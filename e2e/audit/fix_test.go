//go:build linux

package audit_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

const scripts = `"scripts": {"preinstall": "mkdir -p /workspace/node_modules; touch /workspace/node_modules/.ran", "prepare": "mkdir -p /workspace/node_modules; touch /workspace/node_modules/.ran"}`

func publish(t *testing.T, registry *mocknet.Registry, name, version, dependencies string) {
	t.Helper()
	registry.Publish(t, harness.Files{"package.json": fmt.Sprintf(`{"name": %q, "version": %q, "dependencies": {%s}, %s}`, name, version, dependencies, scripts)})
}

func expectFiles(t *testing.T, project harness.Folder, want harness.Files) {
	t.Helper()
	for name, text := range want {
		if got := project.Read(t, name); got != text {
			t.Errorf("%s:\n%q\nwant:\n%q", name, got, text)
		}
	}
}

func TestFixUpgradesAndOverridesWithNpm(t *testing.T) {
	t.Parallel()
	user, _ := newUser(t, osvtest.Vulnerability("GHSA-1", "direct", "1.0.1", "HIGH"), osvtest.Vulnerability("GHSA-2", "deep", "1.1.0", "LOW"),
		osvtest.Vulnerability("GHSA-3", "old", "2.0.0", "HIGH"), osvtest.Vulnerability("GHSA-4", "early", "1.1.0-rc.1", "HIGH"))
	registry := mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	for _, name := range []string{"direct", "deep", "old", "early"} {
		publish(t, registry, name, "1.0.0", "")
	}
	publish(t, registry, "parent", "1.0.0", `"deep": "1.0.0"`)
	manifest := "\ufeff{\r\n\t\"workspaces\": [ \"apps/*\" ],\r\n\t" + scripts + ",\r\n\t\"dependencies\": {\r\n\t\t\"parent\": \"1.0.0\",\r\n\t\t\"direct\": \"~1.0.0\"\r\n\t}\r\n}"
	files := harness.Files{"package.json": manifest, "apps/web/package.json": `{"name":"web","devDependencies":{"old":"^1.0.0","early":"1.0.0"}}`}
	shop := user.Project(t, "shop", files)
	shop.Must(t, "npm", "install", "--ignore-scripts", "--no-audit")
	files["package-lock.json"] = shop.Read(t, "package-lock.json")
	for name, version := range map[string]string{"direct": "1.0.1", "deep": "1.1.0", "old": "2.0.0", "early": "1.1.0-rc.1"} {
		// The minimum release age spares a fix.
		registry.PublishAged(t, time.Hour, harness.Files{"package.json": fmt.Sprintf(`{"name": %q, "version": %q, %s}`, name, version, scripts)})
	}
	shop.Run(t, "npm", "view", "direct@1.0.1").Expect(t, 1, "direct@1.0.1 was withheld")

	if plan := shop.Run(t, "audit", "--fix", "--dry-run").Expect(t, 1, "dry run").Stdout; !strings.Contains(plan, `dependencies "direct": ~1.0.0 → ~1.0.1`) {
		t.Errorf("plan:\n%s", plan)
	}
	shop.Run(t, "audit", "--fix").Expect(t, 130, "-y")
	expectFiles(t, shop, files)

	terminal := user.In(shop.Join("apps/web")).Terminal(t)
	terminal.Run(t, "fend audit --fix")
	terminal.Expect(t, `\[y/N\] `)
	terminal.Type(t, "y\r")
	terminal.Expect(t, "4 findings before, 2 now")
	terminal.ExpectStatus(t, "1")
	delete(files, "package-lock.json")
	files["package.json"] = strings.NewReplacer("~1.0.0", "~1.0.1", "\t}\r\n}", "\t},\r\n\t\"overrides\": {\r\n\t\t\"deep@>=1.0.0 <1.1.0\": \"^1.1.0\"\r\n\t}\r\n}").Replace(manifest)
	expectFiles(t, shop, files)

	if out := shop.Run(t, "audit", "--fix", "--force", "--include-prerelease", "-y", "--json").Expect(t, 0).Stdout; !strings.HasPrefix(out, `{"clean":true,"totalPackages":5,`) {
		t.Errorf("JSON: %s", out)
	}
	files["apps/web/package.json"] = `{"name":"web","devDependencies":{"old":"^2.0.0","early":"1.1.0-rc.1"}}`
	expectFiles(t, shop, files)
	if shop.Exists("node_modules/.ran") {
		t.Error("a script ran during the fix")
	}
	shop.Must(t, "npm", "ci", "--no-audit")
	if !shop.Exists("node_modules/.ran") || !strings.Contains(shop.Read(t, "node_modules/deep/package.json"), "1.1.0") {
		t.Error("a plain install did not run the scripts, or did not get the override")
	}
}

func TestAFixThatDoesNotFinishLeavesTheFilesAsTheyWere(t *testing.T) {
	t.Parallel()
	user, server := newUser(t, osvtest.Vulnerability("GHSA-1", "a", "1.0.1", "HIGH"), osvtest.Malware("MAL-1", "a", "1.0.2"))
	registry := mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	publish(t, registry, "a", "1.0.0", "")
	files := harness.Files{"package.json": `{"dependencies": {"a": "^1.0.0"}}`, "package-lock.json": lock("a@1.0.0")}
	shop := user.Project(t, "shop", files)

	shop.Run(t, "audit", "--fix", "-y").Expect(t, 125, "npm could not update the lockfile", "as they were")
	expectFiles(t, shop, files)

	publish(t, registry, "a", "1.0.2", "")
	shop.Run(t, "audit", "--fix", "-y").Expect(t, 125, "a@1.0.2", "malware")
	expectFiles(t, shop, files)

	server.Put(osvtest.Vulnerability("GHSA-1", "a", "1.0.3", "HIGH"))
	asked := make(chan chan struct{})
	registry.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
		release := make(chan struct{})
		select {
		case asked <- release:
		case <-r.Context().Done():
		}
		select {
		case <-release:
		case <-r.Context().Done():
		}
		http.NotFound(w, r)
	})
	midway := func() (*harness.Job, chan struct{}) {
		job := shop.Start(t, "audit", "--fix", "-y")
		var release chan struct{}
		harness.Eventually(t, "npm asks the registry", func() bool {
			select {
			case release = <-asked:
			default:
			}
			return release != nil
		})
		if !strings.Contains(shop.Read(t, "package.json"), "1.0.3") {
			t.Fatal("package.json was not edited")
		}
		shop.Write(t, harness.Files{"package-lock.json": "half written"})
		return job, release
	}

	job, release := midway()
	job.Signal(t, syscall.SIGTERM)
	close(release)
	job.Wait(t).Expect(t, 143, "interrupted")
	expectFiles(t, shop, files)

	job, _ = midway()
	harness.Check(t, syscall.Kill(shop.Status(t).Helper.PID, syscall.SIGKILL))
	job.Wait(t).Expect(t, 125, "the helper ended during the fix")
	expectFiles(t, shop, files)

	job, release = midway()
	job.Signal(t, syscall.SIGKILL)
	close(release)
	harness.Eventually(t, "the helper puts the files back", func() bool { return shop.Read(t, "package-lock.json") == files["package-lock.json"] })
	expectFiles(t, shop, files)
}

func TestAFixLeavesPythonsFilesAlone(t *testing.T) {
	t.Parallel()
	user, _ := newUser(t, osvtest.Vulnerability("GHSA-1", "a", "1.0.1", "HIGH"), osvtest.ForPython(osvtest.Vulnerability("GHSA-2", "a", "1.5.0", "HIGH")))
	registry := mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	publish(t, registry, "a", "1.0.1", "")
	shop := user.Project(t, "shop", harness.Files{
		"package.json": `{"dependencies": {"a": "1.0.0"}}`, "package-lock.json": lock("a@1.0.0"), "requirements.txt": "a==1.0.0\n",
	})
	result := shop.Run(t, "audit", "--fix", "-y").Expect(t, 1, "2 findings before, 1 now")
	harness.Contains(t, result.Stdout, "a==1.0.0", "1.5.0", "a fix that fend does not make")
	expectFiles(t, shop, harness.Files{"package.json": `{"dependencies": {"a": "1.0.1"}}`, "requirements.txt": "a==1.0.0\n"})
}
