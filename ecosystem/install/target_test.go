package install

import (
	"fmt"
	"strings"
	"testing"
)

func TestTargetOf(t *testing.T) {
	for line, want := range map[string]string{
		"npm ci": "project true", "yarn": "project true", "node /x/pnpm.cjs -C web i": "project true", "npm i global": "project true",
		"npm rebuild": "project false", "npm i -g x": "global true", "yarn global add x": "global true",
		"python3 -m pip install x": "python true", "uv sync": "python true", "npm i --package-lock-only": " false",
		"corepack pnpm i -g x": "global true", "corepack up": "project true", "bun pm trust x": "project false", "sh -c pnpm": " false",
		// A package may be named like a manager, a verb or a subcommand.
		"pip install yarn": "python true", "npm i fetch": "project true", "yarn add global": "project true",
	} {
		if target, restores := TargetOf(strings.Fields(line)); fmt.Sprint(target, " ", restores) != want {
			t.Errorf("%s: %q, %v", line, target, restores)
		}
	}
}

func TestEveryReaderAgreesOnWhatIsGlobal(t *testing.T) {
	for line, want := range map[string]bool{
		"npm i --location global a": true, "npm i --global=true a": true, "yarn global add a": true,
		"yarn add global": false, "yarn workspace web add global": false, "npm i global": false,
	} {
		argv := strings.Fields(line)
		_, global := GlobalOf(argv)
		_, planned := PlanOf(argv)
		if target, _ := TargetOf(argv); global != want || planned == want || (target == TargetGlobal) != want {
			t.Errorf("%s: global is %v, planned %v, and the target %q", line, global, planned, target)
		}
	}
}
