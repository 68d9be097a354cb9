package install

import "testing"

func TestOnlyATypedWriteIsOne(t *testing.T) {
	for line, want := range map[string]bool{
		"npm publish": true, "npm --workspace a publish --access public": true, "npm token list": true, "npm dist-tag add a@1 next": true,
		"pnpm -r publish": true, "yarn publish": true, "yarn npm publish": true, "bun publish": true, "bun pm whoami": true,
		"npm": false, "npm install publish": false, "npm run publish": false, "npm exec -- publish": false, "npm --tag publish install": false,
		"pnpm stage": false, "yarn unpublish": false, "bun token": false, "npx publish": false, "./npm publish": false, "sh -c npm publish": false,
	} {
		if got := WritesRegistry(words(line)); got != want {
			t.Errorf("WritesRegistry(%q) = %v", line, got)
		}
	}
}
