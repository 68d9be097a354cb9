//go:build linux

package command_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

const addon = `#include <node_api.h>
NAPI_MODULE_INIT() {
	napi_value answer;
	napi_create_int32(env, 42, &answer);
	return answer;
}
`

// The test's network is closed, so the headers cannot have been downloaded.
func TestANativeAddonBuildsWithTheRuntimesOwnHeaders(t *testing.T) {
	p := harness.NewUser(t, harness.Process).Project(t, "addon", harness.Files{
		"binding.gyp": `{"targets": [{"target_name": "addon", "sources": ["addon.cc"]}]}`,
		"addon.cc":    addon,
		".gitignore":  "build\n",
	})
	p.Must(t, "--network", "off", "npm", "install", "--no-audit")
	p.Run(t, "node", "-p", "require('./build/Release/addon')").Prints(t, "42\n")
}
