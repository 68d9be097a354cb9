//go:build linux

package lifecycle

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestProjectsScaffoldedInAnEmptyFolderAreSeparate(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t, harness.Process)
	scaffoldTwo := func(name string, flags ...string) (one harness.Folder) {
		projects := user.In(filepath.Join(user.Home, name))
		harness.Check(t, os.Mkdir(projects.Path, 0o755))
		projects.Must(t, append(flags, "true")...)
		projects.Must(t, "net", "deny", "ads.example.test")
		projects.Must(t, "net", "allow", "api.example.test")
		for _, app := range []string{"one", "two"} {
			projects.Must(t, "sh", "-c", `mkdir $0 && echo {} >$0/package.json`, app)
		}
		projects.Write(t, harness.Files{"two/.env": "secret"})
		harness.Equal(t, "the second scaffold", projects.Read(t, "two/package.json"), "{}\n")
		return user.In(projects.Join("one"))
	}
	one := scaffoldTwo("projects")
	one.Run(t, "cat", "../two/.env").Expect(t, 1, "No such file")
	rules := one.Must(t, "net", "list")
	harness.Contains(t, rules, "ads.example.test")
	harness.Lacks(t, rules, "api.example.test")

	scaffoldTwo("chosen", "--here").Run(t, "cat", "../two/.env").Prints(t, "secret")
}
