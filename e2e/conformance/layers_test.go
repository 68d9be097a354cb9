package conformance

import (
	"context"
	"errors"
	"testing"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/vmm/cache"
)

// addLayer builds a layer, gives it to the machine, and returns its ID.
func (g *booted) addLayer(t *testing.T, files map[string]string) string {
	t.Helper()
	layers, err := cache.Open(t.TempDir())
	check(t, err)
	layer, err := layers.Ensure(t.Context(), cache.Recipe{Name: "layer", Build: func(_ context.Context, d *cache.Draft) (err error) {
		for name, content := range files {
			err = errors.Join(err, d.Tree.WriteFile(name, []byte(content)))
		}
		return err
	}}, nil)
	check(t, err)
	t.Cleanup(layer.Release)
	source := layer.Disk()
	if !g.vm {
		source, err = layer.Dir(t.Context(), nil)
	}
	check(t, err, g.AddLayer(harness.Context(t), layer.ID, source))
	return layer.ID
}

func (g *booted) setLayers(t *testing.T, ids ...string) error {
	_, err := g.agent.SetLayers(harness.Context(t), &control.SetLayersRequest{Layers: ids})
	return err
}

func (g booted) with(layers ...*control.Layer) *booted {
	g.runtime = &control.Runtime{Layers: layers, Scripts: map[string][]byte{"bin/script": []byte("echo script")}, Links: map[string]string{"etc/link": "../bin/script"}}
	return &g
}

func (g booted) inHome(name string) *booted {
	g.home = name
	return &g
}

// hold starts a script that waits between its two parts, and returns what lets it go on.
func (g *booted) hold(t *testing.T, before, after string) (finish func(want string)) {
	t.Helper()
	// The listing is never cached, as the absence of one name may be.
	wait := g.begin(t, before+"; touch held; while ls | grep -qx held; do sleep 0.1; done; "+after)
	g.prints(t, "until ls | grep -qx held; do sleep 0.1; done", "")
	return func(want string) {
		t.Helper()
		g.inHome("").with().prints(t, "rm held", "")
		if r, err := wait(); err != nil || r != (result{stdout: want}) {
			t.Errorf("%s: got %+v, %v; want %q", after, r, err, want)
		}
	}
}

func testLayers(t *testing.T, g *booted) {
	const npm = "lib/node_modules/npm/"
	first := g.addLayer(t, map[string]string{"bin/node": "first\n", "bin/script": "hidden", npm + "old": "", "lib/node_modules/corepack/a": ""})
	check(t, g.setLayers(t, first))
	finish := g.with(&control.Layer{Id: first}).hold(t, "true", "cd /usr/local; cat bin/node; ls . "+npm)

	second, tool := g.addLayer(t, map[string]string{"bin/node": "second\n", npm + "new": ""}), g.addLayer(t, map[string]string{"bin/tool": "tool\n"})
	check(t, g.setLayers(t, first, second, tool))
	all := g.with(&control.Layer{Id: first}, &control.Layer{Id: second}, &control.Layer{Id: tool, Dir: "tools/x"})
	all.prints(t, "cd /usr/local; cat bin/node tools/x/bin/tool; etc/link; echo lib/*/*/*", "second\ntool\nscript\nlib/node_modules/corepack/a "+npm+"new\n")
	all.prints(t, "cd /usr/local; for f in /tmp/new new bin/node bin/script "+npm+"more tools/x/bin/tool; do touch $f && echo $f; done; "+
		"grep -E '^[^-]* /usr/local' /proc/self/mountinfo | cut -d' ' -f6 | cut -c-2 | uniq", "/tmp/new\nro\n")
	const mounts = "grep -cE '^[^-]* /(run/layers|usr/local/tools)' /proc/self/mountinfo || true; ls -A /run/layers"
	all.prints(t, mounts, "1\n")
	g.with(&control.Layer{Id: second}).prints(t, mounts, "0\n")

	if g.setLayers(t, tool, "missing") == nil {
		t.Error("a layer was mounted that the machine was never given")
	}
	g.with(&control.Layer{Id: second}).prints(t, "cat /usr/local/bin/node", "second\n")
	check(t, g.setLayers(t, first))
	if r, err := g.with(&control.Layer{Id: second}).begin(t, "true")(); err == nil {
		t.Errorf("a command got a layer that is no longer mounted: %+v", r)
	}
	finish("first\n.:\nbin\netc\nlib\n\n" + npm + ":\nold\n")
	check(t, g.setLayers(t))
}

func testNamedHome(t *testing.T, g *booted) {
	const places = "~/login /tmp/login /var/tmp/login /dev/shm/login"
	const search = "cat " + places + " /data/homes/*/*/login /proc/*/root/home/fend/login /proc/*/root/data/homes/*/*/login 2>/dev/null | sort -u; ipcs -q | grep -c ^0x || true"
	tool := g.inHome("tool")
	finish := tool.hold(t, "for f in "+places+"; do echo made-up >$f; done; ipcmk -Q >/dev/null", search)
	g.prints(t, search, "0\n")
	g.inHome("other").prints(t, search, "0\n")
	g.prints(t, "for f in "+places+"; do echo planted >$f; done", "")
	tool.prints(t, "cat ~/login /tmp/login", "made-up\nmade-up\n")
	finish("made-up\n1\n")

	install := g.inHome("tool")
	install.link, install.shared = guest.SharedLink+1, []*control.SharedPath{{Path: guest.Home + "/.npm", Kind: control.SharedPath_CACHE}}
	install.prints(t, search+"; echo cached >~/.npm/file", "0\n")
	tool.prints(t, "cat ~/.npm/file", "cached\n")
	g.fails(t, "cat ~/.npm/file", "No such file")
	g.prints(t, "rm -f "+places, "")
}
