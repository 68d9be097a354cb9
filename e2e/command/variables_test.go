//go:build linux

package command_test

import (
	"os"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// reset goes by .env unless it has the variable, as a program that uses dotenv does.
var resetProject = harness.Files{
	".fend.toml": "", ".env": "DB=real.db\nAPI_TOKEN=theirs\n", "real.db": "rows",
	"reset": "#!/bin/sh\n[ -n \"$DB\" ] || . ./.env\n: >\"$DB\"; echo \"emptied $DB\"\n",
}

func TestAVariableThatAnEnvFileContradictsIsNotDroppedInSilence(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "shop", resetProject)
	mine := p.With("DB=test.db")
	mine.Run(t, "./reset").Expect(t, 125, "your DB differs from that in .env", "--env DB")
	mine.Run(t, "--env", "DB", "./reset").Prints(t, "emptied test.db\n")
	p.Run(t, "DB=a b", "-q", "X==", "sh", "-c", `echo "$DB $X"`, "Y=1").Prints(t, "a b =\n")
	p.With("NODE_ENV=production", "OTHER=1").Run(t, "sh", "-c", "echo $NODE_ENV$OTHER").Prints(t, "production\n")

	term := p.Terminal(t)
	answer := func(line, keys, shown, status string) {
		t.Helper()
		term.Run(t, line)
		term.Expect(t, `\[S\]top\? `)
		term.Type(t, keys)
		term.Expect(t, shown)
		term.ExpectStatus(t, status)
	}
	answer("DB=test.db fend ./reset", "\r", "nothing ran", "130")
	answer("DB=test.db fend ./reset", "m\r", "emptied test.db", "0")
	answer(`API_TOKEN=mine fend sh -c 'echo "got [$API_TOKEN]"'`, "m\rf\r", `got \[\]`, "0")
	harness.Contains(t, term.Screen(), "--secret API_TOKEN@HOST")
	p.Run(t, "vars", "list", "--json").Prints(t, `{"ignore":["API_TOKEN"],"pass":["DB"]}`+"\n")
	mine.Run(t, "./reset").Prints(t, "emptied test.db\n")
	harness.Equal(t, "real.db", p.Read(t, "real.db"), "rows")

	// Another folder at the same path has no answer. With one for the file, the rows do go.
	p.Must(t, "stop")
	harness.Check(t, os.Rename(p.Path, p.Path+"-old"))
	p.Write(t, resetProject)
	mine.Run(t, "./reset").Expect(t, 125, "--env DB")
	p.Must(t, "vars", "ignore", "DB")
	mine.Run(t, "./reset").Prints(t, "emptied real.db\n")
	harness.Equal(t, "real.db", p.Read(t, "real.db"), "")
}
