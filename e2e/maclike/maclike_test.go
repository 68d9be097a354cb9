//go:build linux

// Package maclike_test shows that a guest on the stand-in for a Mac meets its
// quirks, and that ordinary work survives them.
package maclike_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestMain(m *testing.M) { harness.Main(m) }

const probe = `
import errno, os
def outcome(act):
    try: act(); return "ok"
    except OSError as e: return errno.errorcode[e.errno]
print("case", outcome(lambda: os.stat("CAF\u00c9")), "form", outcome(lambda: os.stat("Cafe\u0301")), ascii(os.listdir("names")))
print("links differ", os.stat("one").st_ino != os.stat("two").st_ino)
`

// The steps share one VM.
func TestStandIn(t *testing.T) {
	harness.Slow(t)
	user, registry := mocknet.NewUser(t, harness.MacLike), mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	p := user.Project(t, "app", harness.Files{"Caf\u00e9": "", "names/Caf\u00e9": "", "one": ""})
	p.Host(t, "ln one two").Expect(t, 0)

	t.Run("the guest meets the quirks", func(t *testing.T) {
		p.Run(t, "python3", "-c", probe).Prints(t, `case ok form ok ['Caf\xe9']
links differ True
`)
	})
	t.Run("an entry gets any mode", func(t *testing.T) { testModes(t, p) })
	t.Run("commands talk over a socket in the project", func(t *testing.T) { testSockets(t, p) })
	t.Run("a hard link does not lift the guard", func(t *testing.T) { testLinks(t, p) })
	t.Run("an install crosses the link", func(t *testing.T) {
		var noise strings.Builder
		for noise.Len() < 2<<20 {
			noise.WriteString(rand.Text())
		}
		files := harness.Files{
			"package.json": `{"name": "big", "version": "1.0.0", "bin": {"big": "mtu"}, "scripts": {"postinstall": "./mtu >seen"}}`,
			"mtu":          "#!/bin/sh\npython3 -IS -c '" + printMTU + "'\n", "noise": noise.String(),
		}
		for i := range 200 {
			files[fmt.Sprintf("lib/%d/index.js", i)] = "module.exports = 1\n"
		}
		registry.Publish(t, files)
		p.Must(t, "npm", "install", "big")
		harness.Equal(t, "the download is whole", p.Read(t, "node_modules/big/noise") == noise.String(), true)
		harness.Equal(t, "the install's MTU", p.Read(t, "node_modules/big/seen"), "1500\n")
		p.Run(t, "node_modules/.bin/big").Prints(t, "1500\n")
	})
	t.Run("descriptors", func(t *testing.T) { testDescriptors(t, p) })
}

// printMTU asks for IP_MTU, which is 14, of the route to the gateway.
const printMTU = `import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("240.0.0.1", 53)); print(s.getsockopt(0, 14))`
