package tray

import (
	"bytes"
	"fmt"
	"image/png"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/app/menu/menutest"
)

// A fake is a native item, or the top level. Like systray's, its channel closes as it is removed.
type fake struct {
	appearance
	separator bool
	parent    *fake
	children  []*fake
	clicked   chan struct{}
	// titles are all that it has had.
	titles []string
	resets int
}

func (f *fake) add(bool) widget {
	child := &fake{parent: f, clicked: make(chan struct{}, 1)}
	f.children = append(f.children, child)
	return child
}

func (f *fake) addSeparator()             { f.children = append(f.children, &fake{separator: true}) }
func (f *fake) clicks() <-chan struct{}   { return f.clicked }
func (f *fake) reset()                    { f.children, f.resets = nil, f.resets+1 }
func (f *fake) setIcon(menu.Icon, string) {}

func (f *fake) show(_, wanted appearance) {
	f.appearance, f.titles = wanted, slices.Compact(append(f.titles, wanted.title))
}

func (f *fake) remove() {
	f.parent.children = slices.DeleteFunc(f.parent.children, func(other *fake) bool { return other == f })
	close(f.clicked)
}

func (f *fake) differsFrom(items []menu.Item) error {
	if len(f.children) != len(items) {
		return fmt.Errorf("%q has %d items, want %d", f.title, len(f.children), len(items))
	}
	for i, item := range items {
		child := f.children[i]
		if child.separator != item.Separator || child.appearance != (appearance{item.Title, item.Hidden, item.Disabled, item.Checked}) {
			return fmt.Errorf("got %+v, want %+v", child.appearance, item)
		}
		if item.Action.Verb != 0 && len(child.titles) > 1 {
			return fmt.Errorf("an item that can be clicked has been titled %q", child.titles)
		}
		if err := child.differsFrom(item.Children); err != nil {
			return err
		}
	}
	return nil
}

func TestAnySequenceOfMenusIsShownExactly(t *testing.T) {
	menutest.Check(t, func(t *rapid.T) {
		native := &fake{}
		tray := newTray(native)
		defer tray.close()
		for range 3 {
			m := menu.Build(menutest.State(t))
			tray.Show(m)
			if err := native.differsFrom(m.Items); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestNothingThatASandboxDoesClosesTheMenu(t *testing.T) {
	menutest.Check(t, func(t *rapid.T) {
		native, state := &fake{}, menutest.State(t)
		tray := newTray(native)
		defer tray.close()
		tray.Show(menu.Build(state))
		top := slices.Clone(native.children)
		state.Questions = state.Questions[len(state.Questions)/2:]
		for _, q := range menutest.Questions(t) {
			q.Id += " again"
			state.Questions = append(state.Questions, q)
		}
		for i, old := range state.Overview.Projects {
			state.Overview.Projects[i] = menutest.Project(t, old.Sandbox.Project)
			state.Overview.Projects[i].Sandbox.State = old.Sandbox.State
		}
		m := menu.Build(state)
		tray.Show(m)
		if err := native.differsFrom(m.Items); err != nil || native.resets > 0 || !slices.Equal(top, native.children) {
			t.Fatalf("%d resets, %v", native.resets, err)
		}
	})
}

func TestOnlyAClickOnWhatIsShownCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		allow := func(host string) menu.Item {
			return menu.Item{Title: "Allow", Action: menu.Action{Verb: menu.AllowHost, Object: host}}
		}
		native := &fake{}
		tray := newTray(native)
		defer tray.close()
		show := func(items ...menu.Item) *fake {
			tray.Show(menu.Menu{Items: items})
			return native.children[len(items)-1]
		}
		expect := func(why, want string) {
			t.Helper()
			synctest.Wait()
			var got menu.Action
			select {
			case got = <-tray.Clicks():
			default:
			}
			if got.Object != want {
				t.Errorf("%s: got %+v, want %q", why, got, want)
			}
		}
		click := func(f *fake) { f.clicked <- struct{}{} }

		click(show(allow("a")))
		expect("a click", "a")
		close(show(allow("a")).clicked)
		expect("a closed channel", "")
		native.children[0].clicked = make(chan struct{}) // for remove to close
		show(menu.Item{Separator: true}, allow("b"))
		show(allow("c"))
		expect("a rebuilt menu", "")
		click(show(allow("c")))
		show(allow("d"))
		expect("a click on an item that was then replaced", "")
		hidden, disabled := allow("d"), allow("d")
		hidden.Hidden, disabled.Disabled = true, true
		click(show(hidden))
		expect("a hidden item", "")
		click(show(disabled))
		expect("a disabled item", "")
		click(show(allow("d")))
		expect("the same item, enabled", "d")
	})
}

func TestUnderscoresAreDoubledOnLinuxAlone(t *testing.T) {
	if linux, mac := literal("NPM_TOKEN", "linux"), literal("NPM_TOKEN", "darwin"); linux != "NPM__TOKEN" || mac != "NPM_TOKEN" {
		t.Errorf("got %q and %q", linux, mac)
	}
}

func TestIconsDifferInShapeAndSurviveSystray(t *testing.T) {
	shapes := map[string]bool{}
	for _, icon := range []menu.Icon{menu.Idle, menu.Running, menu.Attention} {
		for size, encoded := range map[int][]byte{32: templateIcon(icon), 64: panelIcon(icon)} {
			picture, err := png.Decode(bytes.NewReader(encoded))
			if err != nil || picture.Bounds().Dx() != size || picture.Bounds().Dy() != size {
				t.Fatalf("icon %d is not a PNG of size %d: %v", icon, size, err)
			}
			var shape strings.Builder
			for i := range size * size {
				r, g, b, a := picture.At(i%size, i/size).RGBA()
				if r+g+b > 0 && (size == 32 || a != 0xffff) {
					t.Fatalf("pixel %d of icon %d at size %d must be black", i, icon, size)
				}
				fmt.Fprint(&shape, a>>15)
			}
			shapes[shape.String()] = true
		}
	}
	if len(shapes) != 6 {
		t.Errorf("%d shapes, want three of each size", len(shapes))
	}
}
