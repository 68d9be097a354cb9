//go:build linux

package tools_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestSetupMendsADamagedTool(t *testing.T) {
	harness.Slow(t)
	w := newWorld(t, harness.Process)
	w.publish(t, "ship", "1.0.0", "#!/bin/sh\necho sound\n", "")
	w.Must(t, "tool", "add", "ship")
	for name, done := range map[string]string{"cli": "that is now mended", "disk.erofs": "installed ship 1.0.0 again"} {
		paths := strings.Fields(w.In(w.FendHome).Host(t, "find $PWD/tools/layers -type f -name "+name).Stdout)
		harness.Equal(t, "layers", len(paths), 1)
		layer := w.In(filepath.Dir(paths[0]))
		layer.Write(t, harness.Files{name: strings.Replace(layer.Read(t, name), "echo sound", "echo wrong", 1)})
		harness.Contains(t, w.Run(t, "doctor").Expect(t, 1).Stdout, "ship is damaged", "fend setup")
		w.Run(t, "setup").Expect(t, 0, "ship is damaged", done)
		w.Run(t, "ship").Prints(t, "sound\n")
		w.Must(t, "doctor")
		w.Must(t, "daemon", "stop")
	}
}
