package install

import (
	"fmt"
	"strings"
	"testing"
)

func TestTargetOf(t *testing.T) {
	for line, want := range map[string]string{
		"npm ci": "project true", "yarn": "project true", "sh -c cd web&&pnpm i": "project true", "npm i global": "project true",
		"npm rebuild": "project false", "npm i -g x": "global true", "yarn global add x": "global true",
		"python3 -m pip install x": "python true", "uv sync": "python true", "npm i --package-lock-only": " false",
	} {
		if target, restores := TargetOf(strings.Fields(line)); fmt.Sprint(target, " ", restores) != want {
			t.Errorf("%s: %q, %v", line, target, restores)
		}
	}
}
