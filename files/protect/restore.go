package protect

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// Restore puts the credentials of original back into edited, which is a command's edit of
// Strip(original). A credential is left out if its section is gone, if the command set the
// same key, or if its URL now has another host. If Strip hid the whole file, Restore returns
// original.
func (k TokenFile) Restore(original, edited []byte) []byte {
	if k == 0 {
		return edited
	}
	if k.isOpaque(string(original)) || bytes.Equal(k.Strip(original), edited) {
		return original
	}
	old, now := k.entries(string(original)), k.entries(string(edited))
	matched, written := matchEntries(old, now)
	places := k.places(now)
	inserted := map[int][]entry{}
	next := 0 // in now, just after the last line that both versions have
	for i, e := range old {
		if j, ok := matched[i]; ok {
			next = j + 1
			now[j] = withCredentials(e, now[j])
			continue
		}
		in := places[e.section]
		if e.shown != "" || in == nil || len(in.before) == 0 || e.key != "" && written[setting{e.section, e.key}] {
			continue
		}
		if k == yamlSettings && e.key != "" {
			e.text = reindent(e.text, in.indent)
			if in.parent != nil {
				dropEmptyValue(in.parent)
				in.parent = nil
			}
		}
		n, _ := slices.BinarySearch(in.before, next)
		j := in.before[min(n, len(in.before)-1)]
		inserted[j] = append(inserted[j], e)
	}
	var all []entry
	for j, e := range now {
		all = append(append(all, inserted[j]...), e)
	}
	text, shown := join(append(all, inserted[len(now)]...))
	// An edit can change how the following lines parse. If Strip would no longer hide a
	// restored token, restore none.
	if !bytes.Equal(k.Strip(text), shown) {
		return edited
	}
	return text
}

// matchEntries finds, for entries of old, the index of the same entry in now. It also
// returns the settings that only now has.
func matchEntries(old, now []entry) (matched map[int]int, written map[setting]bool) {
	matched, written = map[int]int{}, map[setting]bool{}
	taken, sections := make([]bool, len(now)), map[sectionID]bool{}
	for _, e := range now {
		sections[e.section] = true
	}
	// pairBy pairs, in order, the remaining entries that have the same name. An empty one matches nothing.
	pairBy := func(name func(entry) setting, wanted func(entry) bool) {
		free := map[setting][]int{}
		for j, e := range now {
			if !taken[j] {
				id := name(e)
				free[id] = append(free[id], j)
			}
		}
		for i, e := range old {
			if _, done := matched[i]; done || !wanted(e) {
				continue
			}
			if id := name(e); id.key != "" && len(free[id]) > 0 {
				matched[i], taken[free[id][0]], free[id] = free[id][0], true, free[id][1:]
			}
		}
	}
	pairBy(func(e entry) setting { return setting{e.section, "=" + stripFormatting(cmp.Or(e.shown, e.text))} }, func(entry) bool { return true })
	pairBy(func(e entry) setting { return setting{e.section, e.key} }, func(e entry) bool { return e.shown != "" })
	// A renamed remote keeps its login.
	pairBy(func(e entry) setting { return setting{0, stripFormatting(e.shown)} }, func(e entry) bool { return e.logins != nil && !sections[e.section] })
	for j, e := range now {
		if !taken[j] {
			written[setting{e.section, e.key}] = true
		}
	}
	return matched, written
}

// withCredentials returns the line now with the credentials that were cut from within the line old.
func withCredentials(old, now entry) entry {
	if now.text != now.shown || old.text == old.shown || old.shown == "" {
		return now
	}
	if old.cut {
		if stripFormatting(old.shown) == stripFormatting(now.shown) {
			indent := indentOf(now.text)
			now.text, now.shown = reindent(old.text, indent), reindent(old.shown, indent)
		}
		return now
	}
	was, parts := strings.Split(old.shown, "://"), strings.Split(now.shown, "://")
	// All that comes before a URL must be the same too, or it could be the path of another host's URL.
	same := 0
	for same < min(len(was), len(parts)) && stripFormatting(was[same]) == stripFormatting(parts[same]) {
		same++
	}
	for _, l := range old.logins {
		if l.url <= same && l.url < len(parts) && hostOf(was[l.url]) == hostOf(parts[l.url]) {
			parts[l.url] = l.text + parts[l.url]
		}
	}
	now.text = strings.Join(parts, "://")
	return now
}

func hostOf(afterScheme string) string {
	host, _, _ := strings.Cut(afterScheme, "/")
	return strings.TrimRight(host, " \t\r\n\"'")
}

// insertionPoints says where a setting can be added to a section.
type insertionPoints struct {
	// before are indexes of entries, in order.
	before []int
	// In YAML, indent is that of the section's keys, and parent is the key that holds them.
	indent int
	parent *entry
}

func (k TokenFile) places(all []entry) map[sectionID]*insertionPoints {
	places := map[sectionID]*insertionPoints{0: {}}
	for j, e := range all {
		if e.opens != 0 && places[e.opens] == nil {
			places[e.opens] = &insertionPoints{indent: e.indent + 2, parent: &all[j]}
		}
	}
	// deepest[j] is the greatest indent from j to the next setting. In YAML, deeper lines
	// after an inserted token would become part of its value.
	deepest := make([]int, len(all)+1)
	for j, e := range slices.Backward(all) {
		switch {
		case e.key != "":
			deepest[j], places[e.section].indent = e.indent, e.indent
		case strings.TrimSpace(e.text) == "":
			deepest[j] = deepest[j+1]
		default:
			deepest[j] = max(e.indent, deepest[j+1])
		}
	}
	open := []sectionID{0}
	for j := 0; ; j++ {
		for _, section := range open {
			if in := places[section]; k != yamlSettings || deepest[j] <= in.indent {
				in.before = append(in.before, j)
			}
		}
		if j == len(all) {
			return places
		}
		switch e := all[j]; {
		case k == gitConfiguration && j == len(all)-1 && strings.HasSuffix(strings.TrimRight(e.text, "\r\n"), `\`):
			return places // the value would take in the next line
		case k != yamlSettings:
			open[0] = e.section
		case e.key != "":
			if open = open[:slices.Index(open, e.section)+1]; e.opens != 0 {
				open = append(open, e.opens)
			}
		}
	}
}

// reindent moves all lines of text so that the first has the given indent.
func reindent(text string, indent int) string {
	from := indentOf(text)
	if from == indent {
		return text
	}
	var out strings.Builder
	for line, rest := cutLine(text); line != ""; line, rest = cutLine(rest) {
		out.WriteString(strings.Repeat(" ", min(indent, maxIndent)) + line[min(from, indentOf(line)):])
	}
	return out.String()
}

// maxIndent keeps an edit from multiplying the size of a file.
const maxIndent = 32

// dropEmptyValue turns `key: null`, as yarn saves a key that had only a token below it, into `key:`.
func dropEmptyValue(parent *entry) {
	for _, line := range []*string{&parent.text, &parent.shown} {
		if found := yamlParent().FindStringSubmatchIndex(*line); found != nil && found[2] >= 0 {
			*line = (*line)[:found[2]] + (*line)[found[3]:]
		}
	}
}

// join ends each line but the last, as the file's other lines end.
func join(all []entry) (text, shown []byte) {
	end := "\n"
	if len(all) > 0 && strings.HasSuffix(all[0].text, "\r\n") {
		end = "\r\n"
	}
	for i, e := range all {
		text, shown = append(text, e.text...), append(shown, e.shown...)
		if i < len(all)-1 && lineEnd(e.text) == "" {
			if text = append(text, end...); e.shown != "" {
				shown = append(shown, end...)
			}
		}
	}
	return text, shown
}
