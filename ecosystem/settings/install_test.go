package settings

import (
	"strings"
	"testing"
)

func TestAnInstallGetsSettingsAndNoLogins(t *testing.T) {
	for crosses, pairs := range map[bool]string{
		true: `NODE_ENV=production PATH=/tmp/yarn--1767184000000-0.4a7b1c9d2e8f3a6b5c:/bin npm_config_registry=https://registry.example.test/
			pnpm_config_npmrc_auth_file=/run/fend/npmrc NPM_CONFIG_OMIT=dev YARN_NODE_LINKER=pnp UV_PYTHON=3.13 CFLAGS=-O2 SKIP_ANYTHING=1 PLAYWRIGHT_BROWSERS_PATH=/workspace/browsers`,
		false: `DATABASE_URL=postgres://db.example.test/a STRIPE=made-up npm_config__authToken=a npm_config__auth=a npm_config_//a.example.test/:username=a
			YARN_NPM_AUTH_IDENT=a:b PIP_INDEX_URL=https://made-up@a.example.test/ UV_PUBLISH_PASSWORD=a CYPRESS_RECORD_KEY=a POETRY_HTTP_BASIC_A_PASSWORD=a HOME=/tmp/a`,
	} {
		for pair := range strings.FieldsSeq(pairs) {
			name, value, _ := strings.Cut(pair, "=")
			if _, got := ForInstall(map[string]string{name: value})[name]; got != crosses {
				t.Errorf("%s: crosses is %v", pair, got)
			}
		}
	}
}
