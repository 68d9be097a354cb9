//go:build linux || (darwin && cgo)

package tray

import (
	"runtime"

	"fyne.io/systray"

	"github.com/fend-dev/fend/app/menu"
)

type topLevel struct{}

func (topLevel) add(checkable bool) widget {
	if checkable {
		return adopt(systray.AddMenuItemCheckbox("", "", false))
	}
	return adopt(systray.AddMenuItem("", ""))
}

func (topLevel) addSeparator() { systray.AddSeparator() }

func (topLevel) reset() { systray.ResetMenu() }

func (topLevel) setIcon(icon menu.Icon, tooltip string) {
	systray.SetTemplateIcon(templateIcon(icon), panelIcon(icon))
	systray.SetTooltip(tooltip)
}

type item struct{ *systray.MenuItem }

// adopt gives the item's channel room for one click. systray drops a click if nobody is receiving at that instant.
func adopt(native *systray.MenuItem) item {
	native.ClickedCh = make(chan struct{}, 1)
	return item{native}
}

func (i item) add(checkable bool) widget {
	if checkable {
		return adopt(i.AddSubMenuItemCheckbox("", "", false))
	}
	return adopt(i.AddSubMenuItem("", ""))
}

func (i item) addSeparator() { i.AddSeparator() }

func (i item) clicks() <-chan struct{} { return i.ClickedCh }

// show sets the title last, so that a new item is not recognisable before its other settings are right.
func (i item) show(was, wanted appearance) {
	flip(was.hidden, wanted.hidden, i.Hide, i.Show)
	flip(was.disabled, wanted.disabled, i.Disable, i.Enable)
	flip(was.checked, wanted.checked, i.Check, i.Uncheck)
	if was.title != wanted.title {
		i.SetTitle(literal(wanted.title, runtime.GOOS))
	}
}

func flip(was, wanted bool, on, off func()) {
	switch {
	case wanted && !was:
		on()
	case was && !wanted:
		off()
	}
}

// remove takes the channel away first. Otherwise systray closes it, and panics
// if it is delivering a click.
func (i item) remove() {
	i.ClickedCh = nil
	i.Remove()
}
