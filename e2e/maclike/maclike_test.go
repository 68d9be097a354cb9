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

// many is more files than the share has descriptors.
const many = 11_000

const probe = `
import errno, os, socket
def outcome(act):
    try: act(); return "ok"
    except OSError as e: return errno.errorcode[e.errno]
print("case", outcome(lambda: os.stat("CAF\u00c9")), "form", outcome(lambda: os.stat("Cafe\u0301")), ascii(os.listdir("names")))
print("create", outcome(lambda: os.close(os.open("unreadable", os.O_CREAT | os.O_WRONLY, 0o200))))
print("mkdir", outcome(lambda: os.mkdir("closed", 0)))
print("socket", outcome(lambda: socket.socket(socket.AF_UNIX).bind("socket")))
print("links differ", os.stat("one").st_ino != os.stat("two").st_ino)
`

// The steps share one VM.
func TestStandIn(t *testing.T) {
	harness.Slow(t)
	user, registry := mocknet.NewUser(t, harness.MacLike), mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	p := user.Project(t, "app", harness.Files{"Caf\u00e9": "", "names/Caf\u00e9": "", "one": ""})
	p.Host(t, "ln one two").Expect(t, 0)

	// The filter makes up for the share's refusal to create without the owner's bits.
	t.Run("the guest meets the quirks", func(t *testing.T) {
		p.Run(t, "python3", "-c", probe).Prints(t, `case ok form ok ['Caf\xe9']
create ok
mkdir ok
socket ENOTSUP
links differ True
`)
	})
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
	t.Run("descriptors limit open files, and not the files that a command reads", func(t *testing.T) {
		files := harness.Files{}
		for i := range many {
			files[fmt.Sprint("many/", i)] = ""
		}
		p.Write(t, files)
		p.In(p.Join("many")).Run(t, "python3", "-c", fmt.Sprintf(`
import errno, os, resource
for i in range(%[1]d): os.stat(str(i))
print("saw all")
resource.setrlimit(resource.RLIMIT_NOFILE, (20000, 20000))
try: [os.open(str(i), os.O_RDONLY) for i in range(%[1]d)]
except OSError as e: print(errno.errorcode[e.errno])`, many)).Prints(t, "saw all\nEMFILE\n")
		p.Must(t, "cat", "package.json")
	})
}

// printMTU asks for IP_MTU, which is 14, of the route to the gateway.
const printMTU = `import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("240.0.0.1", 53)); print(s.getsockopt(0, 14))`
