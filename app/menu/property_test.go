package menu_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/app/menu/menutest"
)

func walk(items []menu.Item, visit func(menu.Item)) {
	for _, item := range items {
		visit(item)
		walk(item.Children, visit)
	}
}

func expectText(t *rapid.T, text string, limit int) {
	if !utf8.ValidString(text) || utf8.RuneCountInString(text) > limit || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		t.Fatalf("%q is not one line of at most %d characters", text, limit)
	}
}

func TestBuildIsPure(t *testing.T) {
	menutest.Check(t, func(t *rapid.T) {
		s := menutest.State(t)
		before := proto.Clone(s.Overview)
		if first, second := menu.Build(s), menu.Build(s); !reflect.DeepEqual(first, second) || !proto.Equal(before, s.Overview) {
			t.Fatal("Build changed the state, or gave two menus for it")
		}
	})
}

func TestAnyStateGivesAShortMenuOfPlainText(t *testing.T) {
	menutest.Check(t, func(t *rapid.T) {
		s := menutest.State(t)
		walk([]menu.Item{{Children: menu.Build(s).Items}}, func(item menu.Item) {
			expectText(t, item.Title, 140)
			if len(item.Children) > 32 {
				t.Fatalf("%q has %d items", item.Title, len(item.Children))
			}
		})
		for _, q := range s.Questions {
			for text := range strings.SplitSeq(menu.PromptFor(q, "").Text(), "\n") {
				expectText(t, text, 70)
			}
		}
	})
}

func TestNoTwoProjectsShareAName(t *testing.T) {
	menutest.Check(t, func(t *rapid.T) {
		overview := menutest.State(t).Overview
		distinct := map[string]bool{}
		for _, name := range menu.Names(overview) {
			distinct[name] = true
		}
		if len(distinct) != len(overview.Projects) {
			t.Fatalf("%d projects have the names %v", len(overview.Projects), distinct)
		}
	})
}

func TestAnEntryShowsAndChangesItsOwnProjectAlone(t *testing.T) {
	menutest.Check(t, func(t *rapid.T) {
		s := menutest.State(t)
		walk(menu.Build(s).Items, func(entry menu.Item) {
			at := slices.IndexFunc(s.Overview.Projects, func(p *api.Project) bool { return entry.Key == "project "+p.Sandbox.Project })
			if at < 0 {
				return
			}
			sandbox := s.Overview.Projects[at].Sandbox
			var modes []string
			walk(entry.Children, func(item menu.Item) {
				if item.Action.Verb != 0 && item.Action.Project != sandbox.Project {
					t.Fatalf("%q under %q acts on %q", item.Title, entry.Title, item.Action.Project)
				}
				if item.Checkable {
					modes = append(modes, item.Title)
					if item.Action.Object != strings.ToLower(item.Title) || item.Checked != (item.Action.Object == sandbox.Network) {
						t.Fatalf("in mode %q there is %+v", sandbox.Network, item)
					}
				}
			})
			if !slices.Equal(modes, []string{"Allow", "Log", "Ask", "Deny", "Off"}) {
				t.Fatalf("the modes are %v", modes)
			}
		})
	})
}
