//go:build linux

// Package saved_test gives fend its files as people and their editors save them.
package saved_test

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func inUTF16(order binary.AppendByteOrder, mark string) func(string) string {
	return func(text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(mark + strings.ReplaceAll(text, "\n", "\r\n"))) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
}

// Each sample has an é, and a § where a key or a lone value starts.
var savings = map[string]func(string) string{
	"clean":             replacing(),
	"mark":              func(text string) string { return "\ufeff" + text },
	"CRLF":              replacing("\n", "\r\n"),
	"CR":                replacing("\n", "\r"),
	"UTF-16 LE":         inUTF16(binary.LittleEndian, "\ufeff"),
	"UTF-16 BE":         inUTF16(binary.BigEndian, "\ufeff"),
	"bare UTF-16 LE":    inUTF16(binary.LittleEndian, ""),
	"bare UTF-16 BE":    inUTF16(binary.BigEndian, ""),
	"Latin-1":           replacing("é", "\xe9"),
	"tabs and blanks":   replacing(" ", "\t", "\n", " \t\n"),
	"no-break spaces":   replacing(" ", "\u00a0"),
	"zero-width spaces": replacing("§", "\u200b"),
	"curly quotes":      replacing(` "`, " “", `"`, "”"),
	"capitals":          strings.ToUpper,
}

// An outcome is a message that fend must give, with or without the clean result.
type outcome struct {
	message string
	applies bool
}

func refused(message string) outcome { return outcome{message, false} }

type sample struct {
	name, text string
	// argv shows the result, which has want in it if the file applies.
	argv []string
	want string
	// unclean has the savings that give more than the clean result, by the start of their names.
	unclean map[string]outcome
}

const toml = "# café\n[network]\n§deny = [ \"ads.example.test\" ]\n"

var (
	listRules  = []string{"net", "list"}
	tomlFaults = map[string]outcome{
		"Latin-1": refused("line 1 is not in UTF-8"), "no-break": refused("U+00A0"), "zero-width": refused("U+200B"),
		"curly": refused("curly quotes"), "capitals": refused("did you mean [network]?"),
	}
	samples = []sample{
		{"shop/.fend.toml", toml, listRules, "ads.example.test", tomlFaults},
		{"home/.fend/config.toml", toml, listRules, "ads.example.test", tomlFaults},
		{"shop/vars", "# café\nexport §NAME = \"TWO\"\n", []string{"--env-file", "vars", "sh", "-c", `echo "<$NAME>"`}, "<TWO>", map[string]outcome{
			"Latin-1": refused("line 1 is not in UTF-8"), "zero-width": refused("U+200B"), "curly": refused("curly quote"), "capitals": refused("lower case"),
		}},
		{"home/.npmrc", "; café\n§ignore-scripts = \"true\"\n", []string{"cat", "/run/fend/npmrc"}, "ignore-scripts=true", map[string]outcome{
			"UTF-16": {"npm on the host does not", true}, "zero-width": refused("U+200B"), "capitals": refused("lower case"),
		}},
		{"shop/.npmrc", "; café\n§@a:registry = \"https://a.example.test/\"\n", listRules, "ignoring @a:registry", map[string]outcome{
			"UTF-16": refused("npm cannot read"), "zero-width": refused("U+200B"), "curly": refused("curly quote"), "capitals": refused("lower case"),
		}},
		// There is no such Node, so the error shows what was read.
		{"shop/.nvmrc", "# café\n §7.1.3 \n", []string{"true"}, "Node 7.1.3:", nil},
		{"shop/.tool-versions", "# café\n§nodejs 7.1.3\n", []string{"true"}, "Node 7.1.3:", nil},
		{"shop/package.json", "{\n \"author\": \"café\",\n \"§engines\": { \"node\": \"7.1.3\" }\n}\n", []string{"true"}, "Node 7.1.3:", map[string]outcome{
			"UTF-16": {"npm cannot read", true}, "no-break": refused("U+00A0"), "zero-width": refused(`"\u200bengines"`),
			"curly": refused("curly quote"), "capitals": refused(`exactly as "engines"`),
		}},
	}
)

func TestEachSavingGivesTheCleanResultOrNamesItsCause(t *testing.T) {
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			user := harness.NewUser(t, harness.Process)
			shop := user.Project(t, "shop", nil)
			shop.Must(t, "status") // makes FEND_HOME
			for saving, save := range savings {
				want, text := outcome{applies: true}, s.text
				if strings.HasPrefix(saving, "bare UTF-16") {
					want = refused("no byte-order mark")
				}
				for start, other := range s.unclean {
					if strings.HasPrefix(saving, start) {
						want = other
					}
				}
				if !strings.HasPrefix(saving, "zero-width") {
					text = strings.ReplaceAll(text, "§", "")
				}
				user.In(user.Dir).Write(t, harness.Files{s.name: save(text)})
				got := shop.Run(t, s.argv...)
				if strings.Contains(got.Stdout+got.Stderr, s.want) != want.applies || !strings.Contains(got.Stderr, want.message) {
					t.Errorf("%s: want %+v, got %v", saving, want, got)
				}
			}
		})
	}
}

func TestAFileUnderAWrongNameIsNotPassedOver(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t, harness.Process)
	user.Project(t, "shop", harness.Files{".git/HEAD": "", "app/index.js": ""})
	top, app := user.In(user.Dir), user.In(user.Dir+"/shop/app")
	app.Must(t, "true")
	for name, status := range map[string]int{
		"shop/.Fend.toml": 125, "shop/app/.FEND.TOML": 125, "shop/.fend.toml.txt": 125, "shop/app/.fend.toml.txt": 125,
		"home/.fend/Config.toml": 125, "home/.fend/config.toml.txt": 125,
		"shop/fend.toml": 0, "shop/.NVMRC": 0, "shop/.npmrc.txt": 0, "home/.NPMRC": 0, "shop/app/Package.json": 0,
	} {
		top.Write(t, harness.Files{name: ""})
		app.Run(t, "true").Expect(t, status, name[strings.LastIndexByte(name, '/')+1:]+`" is not read`, "rename it")
		harness.Check(t, os.Remove(top.Join(name)))
	}
	// A sandbox can create this one, and must not be able to keep its policy from being tightened.
	top.Write(t, harness.Files{"shop/.fend.toml.txt": ""})
	app.Must(t, "net", "mode", "off")
}
