package lockfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/fend-dev/fend/internal/hint"
)

const uvLock = `version = 1
revision = 3
requires-python = ">=3.12"

[[package]]
name = "from-git"
version = "1.0"
source = { git = "https://git.example.test/a#84748be" }

[[package]]
name = "from-url"
version = "1.0"
source = { url = "https://files.example.test/from_url-1.0.tar.gz" }

[[package]]
name = "numpy"
version = "1.26.4"
source = { registry = "https://index.example.test/simple" }

[[package]]
name = "numpy"
version = "2.1.0"
source = { registry = "https://index.example.test/simple" }

[[package]]
name = "shop"
dependencies = [{ name = "numpy", version = "2.1.0" }]
dev-dependencies = { dev = [{ name = "zope-interface" }] }
source = { editable = "." }

[[package]]
name = "zope-interface"
version = "7.0"
source = { registry = "https://index.example.test/simple" }
`

const poetryLock = `[[package]]
name = "Zope.Interface"
version = "7.0"

[[package]]
name = "numpy"
version = "2.1.0"
source = { type = "legacy", url = "https://index.example.test/simple" }

[[package]]
name = "numpy"
version = "1.26.4"

[[package]]
name = "lib"
version = "0.1.0"
source = { type = "directory", url = "../lib" }

[[package]]
name = "from-git"
version = "0.1.0"
source = { type = "git", url = "https://git.example.test/a" }

[metadata]
lock-version = "2.1"
content-hash = "17ca"
`

func TestNoCutPassesForAWholePythonLockfile(t *testing.T) {
	const want = "[numpy==1.26.4 numpy==2.1.0 zope-interface==7.0]"
	for name, text := range map[string]string{"uv.lock": uvLock, "poetry.lock": poetryLock} {
		for end := len(text); end > strings.Index(text, "[[package]]"); end-- {
			file, err := parseStored(name, []byte(text[:end]))
			if (err == nil || end == len(text)) && fmt.Sprint(file.Packages) != want {
				t.Errorf("%s gives %v (%v) when cut to:\n%s", name, file.Packages, err, text[:end])
			}
			if err != nil && !strings.Contains(hint.Of(err), " lock`") {
				t.Errorf("%s cut at %d: %v has no remedy", name, end, err)
			}
		}
	}
}

func TestOddPythonLockfilesAreErrors(t *testing.T) {
	for _, text := range []string{
		"", "prose", "name = 'other TOML'", "version = 1\npackage = 3\n[metadata]\ncontent-hash = ''",
		"version = 1\n[[package]]\nname = 'a'\nsource = { new = 'x' }\n[metadata]\ncontent-hash = ''",
		"a = " + strings.Repeat("[", 1<<20), "a = " + strings.Repeat("{a=", maxTables), strings.Repeat("a.", maxTables+1) + "a = 1",
	} {
		for _, name := range []string{"uv.lock", "poetry.lock"} {
			if file, err := parseStored(name, []byte(text)); err == nil {
				t.Errorf("%s: %.40q gives %v", name, text, file.Packages)
			}
		}
	}
}

func TestRequirements(t *testing.T) {
	powerShell := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("a==1\r\nb==2\r\n")) {
		powerShell = append(powerShell, byte(unit), 0)
	}
	for _, c := range []struct{ text, want string }{
		{"", "[] []"},
		{"\ufeffA_b.C==1.0\r\n\r\n# d==1\r\ne == 2 # f==3\r\n", "[a-b-c==1.0 e==2] []"},
		{string(powerShell), "[a==1 b==2] []"},
		{"# caf\xe9\na==1", "[a==1] []"},
		{"a==1 \\\n    --hash=sha256:00 \\\n    --hash=sha256:11\n    # via b\nb\\\n==2\nc==3 \\", "[a==1 b==2 c==3] []"},
		{"# C:\\\na==1\nb==2 \\\n# c\nd==4", "[a==1 b==2 d==4] []"},
		{"a[x, y]==1 ; python_version < '3.9' --hash=sha256:00\na (==v2);os_name=='nt'\nb===1!2.0+cpu\nc>=1,==1.5", "[a==1 a==2 b==1!2.0+cpu c==1.5] []"},
		{"-i https://u:p@index.example.test/\n--require-hashes\n--only-binary :all:\n-f ./wheels\na==1", "[a==1] []"},
		{"-e .\n-e git+https://git.example.test/a#egg=a\n.[dev]\nlibs/b\nc-1.0.tar.gz\nd[x] @ https://files.example.test/d==1.zip\ngit+ssh://git@git.example.test/e@v1", "[] []"},
		{"a\nb>=2\n\nc==1.*\nd~=1.2\ne==${V}", "[] [requirements.txt:1: a requirements.txt:2: b>=2 requirements.txt:4: c==1.* requirements.txt:5: d~=1.2 requirements.txt:6: a line with a variable]"},
		{"a\na==1; os_name == 'nt'", "[a==1] [requirements.txt:1: a]"},
		{"-r req/base.txt", "[base==1 more==2] [req/base.txt:2: open]"},
		{"--requirement='req/base.txt'\n-creq/pins.txt", "[base==1 more==2 open==3] []"},
		{"-r ../out.txt\n-r /etc/hosts\n-c https://u:p@files.example.test/c.txt", "[] [requirements.txt:1: a file outside the project requirements.txt:2: a file outside the project requirements.txt:3: a file outside the project]"},
		{"-r missing.txt", "requirements.txt:1 includes missing.txt, which does not exist"},
		{"-r link.txt", "escapes"},
		{"-r .env", ".env:1 is not a requirement"},
		{"a==1\nnumpy=1.26=py312", "requirements.txt:2 is not a requirement"},
		{"a==1 b==2", "requirements.txt:1 is not a requirement"},
		{"a==1;b==2", "requirements.txt:1 is not a requirement"},
		{"a==1, b==2", "requirements.txt:1 is not a requirement"},
		{"- a==1", "requirements.txt:1 is not a requirement"},
		{"a@1.0.0", "requirements.txt:1 is not a requirement"},
		{"a==", "requirements.txt:1 is not a requirement"},
		{"<<<<<<< HEAD\na==1", "merge conflict"},
		{strings.Repeat("a\n", maxRequirements+1), "too large"},
	} {
		outside := newProject(t, map[string]string{
			"out.txt": "out==1", "p/requirements.txt": c.text, "p/.env": "KEY=hunter2",
			"p/req/base.txt": "base==1\nopen\n-r more.txt", "p/req/more.txt": "more==2\n-r ../requirements.txt", "p/req/pins.txt": "Open==3\nunused<2",
		})
		if err := os.Symlink("../out.txt", filepath.Join(outside, "p", "link.txt")); err != nil {
			t.Fatal(err)
		}
		files, err := FindPython(filepath.Join(outside, "p"), ".")
		if err == nil {
			if got := fmt.Sprint(files[0].Packages, files[0].Unpinned); got != c.want {
				t.Errorf("%.80q: got %s, want %s", c.text, got, c.want)
			}
		} else if !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") || hint.Of(err) == "" {
			t.Errorf("%.80q: got %v, want %s with a remedy", c.text, err, c.want)
		}
	}
}

func TestEachEcosystemIsFoundByItself(t *testing.T) {
	root := newProject(t, map[string]string{
		"package-lock.json": whole["npm"].text, "odd/requirements.txt": "not a requirement",
		"api/uv.lock": uvLock, "api/poetry.lock": poetryLock, "api/requirements.txt": "a==1", "api/web/yarn.lock": "broken",
	})
	if files, err := Find(root, "odd"); err != nil || len(files) != 1 {
		t.Errorf("JavaScript beside a broken requirements.txt: %v, %v", files, err)
	}
	if files, err := FindPython(root, "api/web"); err != nil || len(files) != 3 {
		t.Errorf("Python beside a broken yarn.lock: %v, %v", files, err)
	}
	if _, err := FindPython(root, "."); !errors.Is(err, ErrNone) {
		t.Errorf("with no Python file: %v", err)
	}
}
