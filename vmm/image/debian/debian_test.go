package debian

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fend-dev/fend/vmm/cache"
)

func TestPinnedKeysAreTrixies(t *testing.T) {
	keys, err := Keys()
	var got []string
	for _, key := range keys {
		got = append(got, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
	}
	want := []string{
		"04B54C3CDCA79751B16BC6B5225629DF75B188BD",
		"5E04A1E3223A19A20706E20F9904613D4CCE68C6",
		"41587F7DB8C774BCCF131416762F67A0B2C39DE4",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (error %v), want %q", got, err, want)
	}
}

func TestFindSource(t *testing.T) {
	const (
		main, security = "http://a.example.test/debian", "http://b.example.test/updates"
		list, folder   = "etc/apt/sources.list", "etc/apt/sources.list.d/"
		line           = "deb " + main + "/ bookworm main contrib\n"
		stanza         = "Types: deb-src deb\n# comment\nURIs: " + main + "\nSuites: trixie\n trixie-updates\nComponents: main\n"
	)
	var public Source
	for _, mirror := range publicMirrors {
		public = Source{append(public.Release, mirror), append(public.Security, mirror+"-security")}
	}
	only := func(release, security string) Source { return Source{[]string{release}, []string{security}} }
	both := Source{append([]string{main}, public.Release...), append([]string{security}, public.Security...)}
	noSecurity := Source{both.Release, public.Security}
	for name, tc := range map[string]struct {
		mirror string
		files  map[string]string
		want   Source
	}{
		"no apt":       {"", nil, public},
		"explicit":     {"https://c.example.test/debian/", map[string]string{list: line}, only("https://c.example.test/debian", "https://c.example.test/debian-security")},
		"at a root":    {"https://c.example.test/", nil, only("https://c.example.test", "https://c.example.test")},
		"one line":     {"", map[string]string{list: "# deb http://old.example.test/ sid main\ndeb cdrom:x trixie main\n" + line + "deb [ arch=amd64 ] " + security + " bookworm-security main # note\n"}, both},
		"deb822":       {"", map[string]string{folder + "debian.sources": stanza + "\n" + strings.NewReplacer(main, security, "trixie\n", "trixie-security\n").Replace(stanza)}, both},
		"by its key":   {"", map[string]string{folder + "x.sources": stanza + "Signed-By: /keys/debian-archive-keyring.gpg\n"}, noSecurity},
		"mirror list":  {"", map[string]string{list: "deb mirror+file:///etc/mirrors trixie main", "etc/mirrors": "# note\n" + main + "\tpriority:1\n"}, noSecurity},
		"disabled":     {"", map[string]string{folder + "debian.sources": stanza + "Enabled: no\n"}, public},
		"backup file":  {"", map[string]string{folder + "debian.list.bak": line}, public},
		"vendor's":     {"", map[string]string{folder + "vendor.list": line}, public},
		"vendor's key": {"", map[string]string{list: "deb [signed-by=/keys/vendor.gpg] " + main + " stable main\n"}, public},
		"Ubuntu":       {"", map[string]string{"etc/os-release": "ID=ubuntu\nID_LIKE=debian\n", list: line}, public},
	} {
		host := fstest.MapFS{"etc/os-release": {Data: []byte("NAME=Debian\nID=debian\n")}}
		for path, text := range tc.files {
			host[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := FindSource(tc.mirror, host); !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestResolve(t *testing.T) {
	mirror, err := cache.NewMirror("https://mirror.example.test", mirrorSetting, nil)
	if err != nil {
		t.Fatal(err)
	}
	index := &Index{packages: map[string]*Package{}, mirror: mirror}
	for _, fields := range []string{
		"a\nVersion: 1\nDepends: b:any",
		"b\nVersion: 1:1\nPre-Depends: a",
		"b\nVersion: 9",
		"either\nVersion: 1\nDepends: absent | gawk (>> 1) | mawk | a",
		"virtual\nVersion: 1\nDepends: awk",
		"versioned\nVersion: 1\nDepends: awk (>= 2)",
		"gawk\nVersion: 1\nProvides: awk",
		"mawk\nVersion: 1\nProvides: other, awk (= 2)",
		"scripted\nVersion: 1\nDepends: debconf | a",
		"broken\nVersion: 1\nDepends: b (= 9)",
	} {
		if err := index.add(strings.NewReader("Size: 1\nPackage: "+fields), nil); err != nil {
			t.Fatal(err)
		}
	}
	for names, want := range map[string]string{
		"b":            "a b",
		"either":       "either mawk",
		"either a":     "a b either",
		"virtual":      "gawk virtual",
		"virtual mawk": "mawk virtual",
		"versioned":    "mawk versioned",
		"scripted":     "scripted",
		"broken":       "broken needs b (= 9), which https://mirror.example.test lacks",
		"absent":       `https://mirror.example.test has no package "absent"`,
	} {
		packages, err := index.Resolve(strings.Fields(names), []string{"debconf"})
		var got []string
		for _, p := range packages {
			got = append(got, p.Name)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("Resolve(%s) = %q, want %q", names, got, want)
		}
	}
}
