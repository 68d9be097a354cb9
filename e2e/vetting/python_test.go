//go:build linux

package vetting_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// serveWheel adds version 1.0 of a module, whose name has an underscore, to an index.
func serveWheel(t *testing.T, index *mocknet.Server, name string) {
	t.Helper()
	var wheel bytes.Buffer
	files, info := zip.NewWriter(&wheel), name+"_lib-1.0.dist-info/"
	for file, content := range map[string]string{
		name + "_lib.py":  "print('ran')\n",
		info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "-lib\nVersion: 1.0\n",
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   name + "_lib.py,,\n",
	} {
		entry, err := files.Create(file)
		harness.Check(t, err)
		fmt.Fprint(entry, content)
	}
	harness.Check(t, files.Close())
	serveFile(index, name+"-lib", name+"_lib-1.0-py3-none-any.whl", wheel.Bytes())
}

func serveFile(index *mocknet.Server, project, file string, content []byte) {
	index.Handle("/simple/"+project+"/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<!DOCTYPE html><a href="/files/%s">%[1]s</a>`, file)
	})
	index.Handle("/files/"+file, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=86400") // so that pip keeps it
		_, _ = w.Write(content)
	})
}

func TestPipsDownloadsAreAudited(t *testing.T) {
	t.Parallel()
	w, index := newWorld(t), mocknet.NewServer(t, "index")
	serveWheel(t, index, "fine")
	serveFile(index, "source-lib", "Source.Lib-2.0rc1.tar.gz", nil)
	w.osv.Put(osvtest.ForPython(osvtest.Malware("MAL-2026-2", "source-lib", "2.0rc1")))
	w.osv.Put(osvtest.Malware("MAL-2026-3", "fine-lib", "1.0")) // npm's package of that name
	p := w.Project(t, "app", nil).With("PIP_INDEX_URL=https://" + index.Name + "/simple/")

	fend(t, p, "pip install --pre source-lib").Expect(t, 2, "source-lib==2.0rc1", "MAL-2026-2")
	fend(t, p, "pip install fine-lib").Expect(t, 0, "audited 1 package: no known problems")
	p.Run(t, "python3", "-c", "import fine_lib").Prints(t, "ran\n")

	w.osv.Put(osvtest.ForPython(osvtest.Malware("MAL-2026-4", "fine-lib", "1.0.0")))
	p.Run(t, "python3", "-c", "import subprocess; exit(subprocess.call('pip install --force-reinstall fine-lib'.split()))").Expect(t, 2, "MAL-2026-4")
	p.Run(t, "python3", "-c", "import fine_lib").Expect(t, 1, "No module named")
}
