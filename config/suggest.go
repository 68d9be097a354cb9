package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/spelling"
	"github.com/fend-dev/fend/internal/textfile"
)

func splitKey(name string) (table, last string) {
	dot := strings.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:]
}

func isTable(name string) bool {
	return slices.ContainsFunc(keys, func(k key) bool { return strings.HasPrefix(k.name, name+".") })
}

func unknownTable(name string) error {
	err := fmt.Errorf("unknown table %s", quote(name))
	nearest := slices.MinFunc(keys, func(a, b key) int { return tableDistance(name, a) - tableDistance(name, b) })
	table, _ := splitKey(nearest.name)
	if table == "" || strings.EqualFold(name, nearest.name) {
		return hint.Wrap(err, "did you mean the key %s?", placed(nearest.name))
	}
	return hint.Wrap(err, "did you mean [%s]?", table)
}

func tableDistance(name string, k key) int {
	table, _ := splitKey(k.name)
	if table == "" {
		return spelling.Distance(name, k.name)
	}
	return min(spelling.Distance(name, table), spelling.Distance(name, k.name))
}

func unknownKey(name string) error {
	if isTable(name) {
		var inside []string
		for _, k := range keys {
			if table, last := splitKey(k.name); table == name {
				inside = append(inside, last)
			}
		}
		return hint.Wrap(fmt.Errorf("%s is a table, not a key", name), "write [%s] on a line of its own, and under it %s", name, strings.Join(inside, ", "))
	}
	nearest := slices.MinFunc(keys, func(a, b key) int { return keyDistance(name, a) - keyDistance(name, b) })
	return hint.Wrap(fmt.Errorf("unknown key %s", quote(name)), "did you mean %s?", placed(nearest.name))
}

// keyDistance also finds a key that is spelled right, but stands in the wrong table.
func keyDistance(name string, k key) int {
	_, last := splitKey(name)
	_, want := splitKey(k.name)
	return min(spelling.Distance(name, k.name), 2*spelling.Distance(last, want)+2)
}

func placed(name string) string {
	table, last := splitKey(name)
	if table == "" {
		return fmt.Sprintf("%q, above the first table", last)
	}
	return fmt.Sprintf("%q under [%s]", last, table)
}

// syntaxRemedy looks for what an editor, or a paste from a web page, leaves unseen.
func syntaxRemedy(line, cause string) string {
	if strings.ContainsAny(line, "“”‘’„") {
		return `replace the curly quotes with straight ones (")`
	}
	if odd := textfile.Oddity(line); odd != "" {
		return "the line holds " + odd + ": type it again"
	}
	switch {
	case strings.HasPrefix(line, "<<<<<<<"):
		return "resolve the merge conflict"
	case strings.HasPrefix(line, "```"):
		return "remove the lines of ```, which belong to the page that this was copied from"
	case strings.Contains(cause, "already"):
		return "write each table once, with all its keys under it"
	}
	return `write key = "text", key = 2 or key = ["a", "b"], one to a line, and start comments with #`
}
