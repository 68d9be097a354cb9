package variables

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/project"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCommand(t *testing.T, files map[string]string) Command {
	t.Helper()
	c := Command{Project: project.Project{Root: t.TempDir(), Subdir: "web"}, StateDir: t.TempDir(), Named: []string{"NAMED"}}
	must(t, os.Mkdir(filepath.Join(c.Project.Root, "web"), 0o755))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(c.Project.Root, name), []byte(text), 0o644))
	}
	return c
}

// outcome sums up what becomes of env, in which a comma stands for a space.
func outcome(t *testing.T, c Command, env string) string {
	t.Helper()
	c.Env = environ.Parse(strings.Fields(env))
	c.Env["FEND_SHELL_TYPED"] = strings.ReplaceAll(c.Env["FEND_SHELL_TYPED"], ",", " ")
	passed, notices, err := Select(c)
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		first := conflict.Conflicts[0]
		return fmt.Sprint("asks ", first.GetName(), " ", first.GetFile(), " ", first.GetToken())
	}
	must(t, err)
	text := fmt.Sprint(slices.Sorted(maps.Keys(passed)))
	for _, notice := range notices {
		text += " " + strings.TrimPrefix(notice.Message().Text, "not passed to the sandbox")
	}
	return text
}

func TestWhatCrossesAndWhatIsAsked(t *testing.T) {
	c := newCommand(t, map[string]string{
		".env":         "DB=real.db\nPORT=1\nNAMED=1\nPATH=/x\nAPI_TOKEN=x\nURL=x\nYES=x\nNO=x\n",
		".env.example": "SAMPLE=x\n", "web/.env.local": "WEB=x\n",
	})
	_, err := Update(c.StateDir, Answers{Pass: []string{"YES", "URL"}, Ignore: []string{"NO"}}, nil)
	must(t, err)
	for env, want := range map[string]string{
		"OTHER=1 DB=real.db SAMPLE=1 NAMED=2 PATH=/bin NO=1": "[]",
		"PORT=2 NODE_ENV=test YES=1":                         "[NODE_ENV PORT YES]",
		"DB=test.db":                                         "asks DB .env false",
		"WEB=1":                                              "asks WEB web/.env.local false",
		"API_TOKEN=1":                                        "asks API_TOKEN .env true",
		"URL=https://ada:pw@db.example.test":                 "asks URL .env true",

		"FEND_SHELL_TYPED=DB,NO,HOME DB=1 NO=1 HOME=/x":                                 "[DB NO]",
		"FEND_SHELL_TYPED=NO NO=ghp_madeUpMadeUp":                                       "asks NO .env true",
		"FEND_SHELL_TYPED=MY_SECRET MY_SECRET=1":                                        "[] , as it looks like a token: MY_SECRET",
		"FEND_SHELL_TYPED=PIP_CONFIG_FILE,PIP_TIMEOUT PIP_CONFIG_FILE=/x PIP_TIMEOUT=1": "[] : PIP_CONFIG_FILE",
	} {
		if got := outcome(t, c, env); got != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
	c.Install = true
	if got := outcome(t, c, "DB=test.db YES=1 PORT=2 FEND_SHELL_TYPED=A A=1"); got != "[A PORT]" {
		t.Errorf("an install: %s", got)
	}
}

func TestTheLastOfManyEnvFilesIsCompared(t *testing.T) {
	files := map[string]string{".env.local": "DB=real.db\n"}
	for i := range 100 {
		files[fmt.Sprint(".env.brand", i)] = "BRAND=x\n"
	}
	if got := outcome(t, newCommand(t, files), "DB=test.db"); got != "asks DB .env.local false" {
		t.Errorf("got %q", got)
	}
}

func TestABadEnvFileStopsNothingAndHidesNothing(t *testing.T) {
	c := newCommand(t, map[string]string{
		".env":       "EXPORT A=1\r\nB=“curly”\r\n\x00\xff\r\nDB=real.db\r\n",
		".env.local": "HEAD=x\n" + strings.Repeat("EXPORT A=1\n", 1<<20),
	})
	must(t, syscall.Mkfifo(filepath.Join(c.Project.Root, ".env.pipe"), 0o644))
	outside := filepath.Join(t.TempDir(), "env")
	must(t, os.WriteFile(outside, []byte("OUTSIDE=x"), 0o644))
	must(t, os.Symlink(outside, filepath.Join(c.Project.Root, ".env.link")))
	for env, want := range map[string]string{"OUTSIDE=1 DB=real.db": "[]", "DB=1": "asks DB .env false", "HEAD=1": "asks HEAD .env.local false"} {
		if got := outcome(t, c, env); got != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}

func TestAnAnswerReplacesTheLastAndPassesNoToken(t *testing.T) {
	dir := t.TempDir()
	_, err := Update(dir, Answers{Pass: []string{"A", "B", "C"}}, nil)
	must(t, err)
	_, err = Update(dir, Answers{Ignore: []string{"B", "API_TOKEN"}}, []string{"C"})
	must(t, err)
	for _, name := range []string{"API_TOKEN", "PATH", "A=1"} {
		if _, err := Update(dir, Answers{Pass: []string{name}}, nil); err == nil {
			t.Errorf("%s may be passed", name)
		}
	}
	got, err := Load(dir)
	if must(t, err); fmt.Sprint(got) != "{{1} [A] [API_TOKEN B]}" {
		t.Error(got)
	}
}
