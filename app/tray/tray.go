package tray

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fend-dev/fend/app/menu"
)

// A list is a native menu or submenu. It can only be appended to, and its
// separators go only when it does.
type list interface {
	// add returns an item with no title.
	add(checkable bool) widget
	addSeparator()
}

// A widget is a native item, and the list of its children.
type widget interface {
	list
	// show changes the item from how it was to how it is wanted.
	show(was, wanted appearance)
	// clicks delivers a value for each click. The toolkit may close it, which is not a click.
	clicks() <-chan struct{}
	// remove deletes the item. Its children have been removed already.
	remove()
}

// A toolkit is the top level of the native menu.
type toolkit interface {
	list
	// reset removes the separators, once the items are gone.
	reset()
	setIcon(icon menu.Icon, tooltip string)
}

type appearance struct {
	title                     string
	hidden, disabled, checked bool
}

// An identity is the part of an item that never changes while its native item exists. A click that
// races with a change of the menu therefore cannot trigger a different action.
type identity struct {
	key, title           string
	action               menu.Action
	separator, checkable bool
}

func identify(item menu.Item) identity {
	id := identity{key: item.Key, action: item.Action, separator: item.Separator, checkable: item.Checkable}
	if item.Action.Verb != 0 {
		id.title = item.Title
	}
	return id
}

type node struct {
	id         identity
	widget     widget
	appearance appearance
	children   []*node
	// live is whether a click counts. A panel may send one for a stale copy of the menu.
	live atomic.Bool
	gone chan struct{}
}

// A Tray is the icon and its menu. One goroutine at a time may use it.
type Tray struct {
	toolkit   toolkit
	nodes     []*node
	shown     *menu.Menu
	actions   chan menu.Action
	listeners sync.WaitGroup
}

func newTray(toolkit toolkit) *Tray { return &Tray{toolkit: toolkit, actions: make(chan menu.Action)} }

// Clicks has the action of each item that the user clicks.
func (t *Tray) Clicks() <-chan menu.Action { return t.actions }

// Show changes as little as it can, since a menu that is rebuilt closes.
func (t *Tray) Show(m menu.Menu) {
	if t.shown == nil || t.shown.Icon != m.Icon || t.shown.Tooltip != m.Tooltip {
		t.toolkit.setIcon(m.Icon, m.Tooltip)
	}
	t.shown = &m
	if !t.update(t.toolkit, &t.nodes, m.Items) {
		t.clear()
		t.update(t.toolkit, &t.nodes, m.Items)
	}
}

func (t *Tray) clear() {
	for _, n := range t.nodes {
		n.remove()
	}
	t.nodes = nil
	t.toolkit.reset()
}

// close returns once no click is listened for.
func (t *Tray) close() {
	t.clear()
	t.listeners.Wait()
}

// update makes a list show items. It fails if a separator is in the way.
func (t *Tray) update(parent list, nodes *[]*node, items []menu.Item) bool {
	kept, possible := 0, true
	*nodes = slices.DeleteFunc(*nodes, func(n *node) bool {
		if kept < len(items) && n.id == identify(items[kept]) {
			kept++
			return false
		}
		if n.id.separator {
			possible = false
			return false
		}
		n.remove()
		return true
	})
	if !possible {
		return false
	}
	for i, item := range items {
		if i >= kept {
			*nodes = append(*nodes, t.add(parent, item))
		}
		n := (*nodes)[i]
		if item.Separator {
			continue
		}
		if !t.update(n.widget, &n.children, item.Children) {
			return false
		}
		wanted := appearance{title: item.Title, hidden: item.Hidden, disabled: item.Disabled, checked: item.Checked}
		n.live.Store(!item.Hidden && !item.Disabled)
		n.widget.show(n.appearance, wanted)
		n.appearance = wanted
	}
	return true
}

func (t *Tray) add(parent list, item menu.Item) *node {
	n := &node{id: identify(item), gone: make(chan struct{})}
	if item.Separator {
		parent.addSeparator()
		return n
	}
	n.widget = parent.add(item.Checkable)
	if item.Action.Verb != 0 {
		clicks := n.widget.clicks()
		t.listeners.Go(func() { n.listen(clicks, t.actions) })
	}
	return n
}

func (n *node) listen(clicks <-chan struct{}, actions chan<- menu.Action) {
	for {
		select {
		case <-n.gone:
			return
		case _, clicked := <-clicks:
			if !clicked {
				return
			}
		}
		if n.live.Load() {
			select {
			case actions <- n.id.action:
			case <-n.gone:
			}
		}
	}
}

func (n *node) remove() {
	n.live.Store(false)
	close(n.gone)
	for _, child := range n.children {
		child.remove()
	}
	if n.widget != nil {
		n.widget.remove()
	}
}
