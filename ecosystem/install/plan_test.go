package install

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhichLockfileAnInstallUses(t *testing.T) {
	for line, want := range map[string]string{
		"npm i a":                   "{npm . false}",
		"npm --prefix x inst -- a":  "{npm x false}",
		"npm installTest":           "{npm . false}",
		"npm audit fix":             "{npm . false}",
		"npm ci":                    "{npm . true}",
		"npm reb":                   "{npm . true}",
		"pnpm --prefix web install": "{pnpm web false}",
		"pnpm i --frozen-lockfile":  "{pnpm . true}",
		"yarn --cwd=x":              "{yarn x false}",
		"yarn install --immutable":  "{yarn . true}",
		"yarn workspace w add a":    "{yarn . false}",
		"bun a a --no-save":         "{bun . false}",
		"npm i -g a":                "",
		"yarn global add a":         "",
		"npm run dev":               "",
		"npm i --package-lock-only": "",
		"pip install a":             "",
		"sh -c npm":                 "",
	} {
		if plan, ok := PlanOf(strings.Fields(line)); ok != (want != "") || (ok && fmt.Sprint(plan) != want) {
			t.Errorf("%s: got %v, %v; want %q", line, plan, ok, want)
		}
	}
}
