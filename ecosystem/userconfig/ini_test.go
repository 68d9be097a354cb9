package userconfig

import (
	"fmt"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
)

func TestIniAsNpmReadsIt(t *testing.T) {
	env := environ.Env{"A": "1"}
	for text, want := range map[string]string{
		"k=v":                    "v",
		"  k  =  v = w ; note":   "v = w",
		"k=a\\;b\\#c\\d # note":  `a;b#c\d`,
		`"k"="a;\tb"`:            "a;\tb",
		"k='a#b'":                "a#b",
		"k":                      "true",
		"k=1\nk=2\n;k=3\n#k=4":   "2",
		"k=1\n[section]\nk=2":    "1",
		"k=${A}${B}${B?}${A?}$A": "1${B}1$A",
		`k=\${A} and ${unclosed`: "${A} and ${unclosed",
	} {
		expect(t, text, expand(parseNpmrc("file", text)["k"].text, env), want)
	}
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s = %v, want %s", what, got, want)
	}
}
