package tty

import (
	"bytes"
	"slices"
	"strings"
)

// A mode is a lasting setting of the terminal that a command has changed.
type mode struct{ name, set, undo string }

// modes follows what a command has changed in how the terminal draws, and in
// what it sends for keys and the mouse.
type modes struct {
	// changed is in the order of the changes, since some modes replace others.
	changed []mode
	// styles are the sequences that have set colours and the like since the last reset.
	styles []string
}

const (
	maxStyles = 32

	hiddenCursor = "?25"
	originMode   = "?6"
	scrollRegion = "r"
)

var (
	// offByDefault are the modes that garble a question or its answer: insert,
	// new line, cursor keys, reverse video, origin, margins, the mouse, focus,
	// bracketed paste, and reports of the colour scheme and the window's size.
	offByDefault = strings.Fields("4 20 ?1 ?5 ?6 ?69 ?9 ?1000 ?1001 ?1002 ?1003 ?1004 ?1005 ?1006 ?1015 ?1016 ?2004 ?2031 ?2048")
	// onByDefault are wrapping and the cursor.
	onByDefault = []string{"?7", hiddenCursor}
	// mouseTracking are one setting: turning off any of them turns off all.
	mouseTracking = []string{"?9", "?1000", "?1001", "?1002", "?1003"}
)

// change records a mode. With an empty set, it is back at its default.
func (m *modes) change(name, set, undo string) {
	m.changed = slices.DeleteFunc(m.changed, func(old mode) bool { return old.name == name })
	if set != "" && set != undo {
		m.changed = append(m.changed, mode{name, set, undo})
	}
}

func (m *modes) has(name string) bool {
	return slices.ContainsFunc(m.changed, func(old mode) bool { return old.name == name })
}

// toggle records a mode that "CSI name h" turns on, and "CSI name l" off.
func (m *modes) toggle(name string, on bool) {
	set, undo := csi+name+"h", csi+name+"l"
	switch {
	case slices.Contains(onByDefault, name):
		set, undo, on = undo, set, !on
	case slices.Contains(mouseTracking, name):
		name = "mouse"
	case !slices.Contains(offByDefault, name):
		return
	}
	if !on {
		set = ""
	}
	m.change(name, set, undo)
}

// style records "CSI parameters m". A repeated one moves to the end, so that
// the few which a program alternates between never crowd out an older one.
func (m *modes) style(sequence, parameters []byte) {
	first, _, more := bytes.Cut(parameters, []byte(";"))
	if len(bytes.Trim(first, "0")) == 0 {
		if m.styles = m.styles[:0]; !more {
			return
		}
	}
	var style string
	if i := slices.IndexFunc(m.styles, func(old string) bool { return old == string(sequence) }); i >= 0 {
		style = m.styles[i]
		m.styles = slices.Delete(m.styles, i, i+1)
	} else if style = string(sequence); len(m.styles) == maxStyles {
		m.styles = slices.Delete(m.styles, 0, 1)
	}
	m.styles = append(m.styles, style)
}

// softReset records DECSTR.
func (m *modes) softReset() {
	m.styles = nil
	for _, name := range []string{hiddenCursor, originMode, scrollRegion, "4", "?1", "keypad", "(", "shift"} {
		m.change(name, "", "")
	}
}

// movesCursor reports whether setting or undoing the mode sends the cursor home.
func (m mode) movesCursor() bool { return m.name == originMode || m.name == scrollRegion }

// undo returns what puts those modes back to their defaults that do, or do not, move the cursor.
func (m *modes) undo(movesCursor bool) (sequences string) {
	for _, mode := range m.changed {
		if mode.movesCursor() == movesCursor {
			sequences += mode.undo
		}
	}
	return sequences
}

// appendAll appends what takes a terminal from its defaults to these modes.
func (m *modes) appendAll(to []byte, movesCursor bool) []byte {
	for _, mode := range m.changed {
		if movesCursor || !mode.movesCursor() {
			to = append(to, mode.set...)
		}
	}
	for _, style := range m.styles {
		to = append(to, style...)
	}
	return to
}
