package packument

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func oneOf(versions ...string) func(string) bool {
	return func(version string) bool { return slices.Contains(versions, version) }
}

func edited(d *Document, removed func(string) bool) (string, int64) {
	reader, size := d.Without(removed, d.Index().Without(removed).Tags)
	text, _ := io.ReadAll(reader)
	return string(text), size
}

func TestWithoutChangesOnlyVersionsTimesAndTags(t *testing.T) {
	// A publisher controls the manifests and the readme, and could put the registry's keys there.
	const inner = `{"time": {"1.1.0": "2001-01-01T00:00:00Z"}, "versions": {}, "n": 1.50, "s": "\\\"}<\u00e9"}`
	d := Parse("\uFEFF" + ` {"readme": "\"time\": {", "dist-tags": {"latest": "1.1.0", "next": "1.1.0", "old": "1.0.0"},
		"versions": {"1.1.0": ` + inner + `, "1.0.0": ` + inner + `}, "version": "1.1.0",
		"time": {"created": "2020-01-01T00:00:00Z", "1.0.0": "2020-01-01T00:00:00.000Z", "1.1.0": "2026-01-01T01:00:00+01:00", "unpublished": {}}}`)
	if len(d.Times) != 2 || d.Times["1.1.0"].UTC().String() != "2026-01-01 00:00:00 +0000 UTC" || d.Version != "" {
		t.Errorf("times %v, version %q", d.Times, d.Version)
	}
	want := `{"readme":"\"time\": {","dist-tags":{"latest":"1.0.0","old":"1.0.0"},"versions":{"1.0.0":` + inner +
		`},"version":"1.1.0","time":{"created":"2020-01-01T00:00:00Z","1.0.0":"2020-01-01T00:00:00.000Z","unpublished":{}}}`
	if got, size := edited(d, oneOf("1.1.0")); got != want || size != int64(len(want)) {
		t.Errorf("got %d bytes:\n%s\nwant:\n%s", size, got, want)
	}
}

func TestLatestMovesToTheHighestStableVersionBelowIt(t *testing.T) {
	for _, c := range []struct{ latest, others, want string }{
		{"2.0.0", "1.9.0 1.10.0 2.0.0-rc.1 3.0.0", "1.10.0"},
		{"1.0.0", "1.0.0-rc.1 2.0.0", ""},
		{"1.0.0-beta.3", "1.0.0-beta.2 1.0.0-beta.1", "1.0.0-beta.2"},
		{"1.0.0-beta.3", "1.0.0-beta.2 0.9.0 junk", "0.9.0"},
	} {
		index := Index{append(strings.Fields(c.others), c.latest), map[string]string{Latest: c.latest}}
		if got := index.Without(oneOf(c.latest)).Tags[Latest]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPick(t *testing.T) {
	index := Index{[]string{"1.0.0", "1.1.0", "1.2.0", "2.0.0", "2.1.0-rc.1"}, map[string]string{Latest: "1.1.0", "next": "2.1.0-rc.1"}}
	for wanted, want := range map[string]string{"^1": "1.1.0", ">1.1.0": "2.0.0", "next": "2.1.0-rc.1", "1.0.0": "1.0.0", "^3": "", "beta": ""} {
		if got := index.Pick(wanted); got != want {
			t.Errorf("Pick(%q) = %q, want %q", wanted, got, want)
		}
	}
}

func TestPins(t *testing.T) {
	d := Parse(`{"versions": {"1.0.0": {}, "2.0.0": {"cpu": ["arm64"], "optionalDependencies": {"binary": "0.1.0-a.1"}, "devDependencies": {"dev": "1.0.0"},
		"dependencies": {"alias": "npm:real@3.0.0", "sibling": "^2.0.0", "loose": "^1.0.0", "git": "a/b#1.0.0", "odd": 1}}}}`)
	const want = "map[2.0.0:{[{binary 0.1.0-a.1 true} {real 3.0.0 false} {sibling 2.0.0 false}] true}]"
	if got := fmt.Sprint(d.Manifests(oneOf("2.0.0"))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestInArguments(t *testing.T) {
	got := InArguments([]string{"-D", "a", "@s/b@^2", "--package=c@next", "d@npm:e@1.0.0", "./folder", "user/repo"})
	if want := "map[@s/b:[^2] a:[latest] c:[next] e:[1.0.0]]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}

func TestInOutput(t *testing.T) {
	for _, output := range []string{
		"npm error notarget No matching version found for @s/a@^1.1.0.\n",
		`error Couldn't find any versions for "@s/a" that matches "^1.1.0"`,
		"Error: \x1b[38;5;166m@s/\x1b[39m\x1b[38;5;173ma\x1b[39m\x1b[38;5;37m@\x1b[39mnpm:^1.1.0\x1b[39m: No candidates found",
	} {
		if got := fmt.Sprint(InOutput(output)); got != "map[@s/a:[^1.1.0]]" {
			t.Errorf("%q gives %s", output, got)
		}
	}
}

func FuzzWithout(f *testing.F) {
	f.Add(`{"versions": {"1.0.0": {"a": "\\"}, "1.\u0031.0": [{}]}, "time": {"1.1.0": 1}, "dist-tags": {"latest": "1.1.0"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, size := edited(Parse(text), oneOf("1.1.0"))
		if !json.Valid([]byte(text)) {
			return
		}
		var decoded map[string]json.RawMessage
		var versions map[string]json.RawMessage
		if err := json.Unmarshal([]byte(got), &decoded); err != nil || size != int64(len(got)) {
			t.Fatalf("%q became %q, of %d bytes: %v", text, got, size, err)
		}
		if _ = json.Unmarshal(decoded["versions"], &versions); versions["1.1.0"] != nil {
			t.Errorf("%q became %q", text, got)
		}
	})
}
