package lockfile

import (
	"fmt"
	"strconv"
	"strings"
)

// digestLengths are those of each algorithm's digest in base64.
var digestLengths = map[string]int{"sha1": 28, "sha256": 44, "sha384": 64, "sha512": 88}

type yarnEntry struct {
	line   int
	specs  []string
	fields map[string]string
	// indent is that of the fields, and section the open one, such as "dependencies".
	indent  int
	section string
}

// parseYarn reads the syntax of yarn 1, whatever the width of its indentation.
// With a [missingEntryError], it still returns the packages.
func parseYarn(text string, details Details) ([]Package, error) {
	var entries []*yarnEntry
	var last []string
	refs, number := newReferences(), 0
	for line := range strings.Lines(text) {
		number++
		content := strings.TrimSpace(line)
		if content == "" || content[0] == '#' {
			continue
		}
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		content, opens := strings.CutSuffix(content, ":")
		words, ok := yarnWords(content)
		switch last = words; {
		case ok && indent == 0 && opens:
			entries = append(entries, &yarnEntry{line: number, specs: words, fields: map[string]string{}})
		case !ok || indent == 0 || len(entries) == 0 || (!opens && len(words) < 2):
			return nil, fmt.Errorf("the file is truncated, or line %d is not in yarn's syntax", number)
		default:
			entries[len(entries)-1].add(indent, words, refs)
		}
	}
	var packages []Package
	for i, e := range entries {
		p, fromRegistry, err := e.release(refs)
		if err != nil {
			return nil, err
		}
		if fromRegistry {
			packages = append(packages, p)
			details.add(p, Detail{Integrity: e.fields["integrity"]})
		}
		if i == len(entries)-1 && (isIncompleteLine(last) || (fromRegistry && e.fields["resolved"] == "" && i > 0 && entries[0].fields["resolved"] != "")) {
			return nil, truncated("it breaks off in the entry on line %d", e.line)
		}
	}
	return packages, refs.check()
}

// isIncompleteLine reports whether a line with these words cannot be the last of a whole file.
func isIncompleteLine(words []string) bool {
	if words[0] != "integrity" || len(words) == 1 {
		return len(words) == 1
	}
	algorithm, digest, ok := strings.Cut(words[len(words)-1], "-")
	return !ok || len(digest) < digestLengths[algorithm]
}

func (e *yarnEntry) add(indent int, words []string, refs *references) {
	if e.indent == 0 {
		e.indent = indent
	}
	switch {
	case indent > e.indent:
		if strings.HasSuffix(e.section, "ependencies") && len(words) > 1 && !isLocation(words[1]) {
			refs.want(words[0])
		}
	case len(words) == 1:
		e.section = words[0]
	default:
		e.fields[strings.TrimSuffix(words[0], ":")], e.section = words[1], ""
	}
}

func (e *yarnEntry) release(refs *references) (p Package, fromRegistry bool, err error) {
	version := e.fields["version"]
	if version == "" {
		return p, false, fmt.Errorf("the file is truncated, or the entry on line %d lacks its version", e.line)
	}
	fromRegistry = !isLocation(version)
	for _, spec := range e.specs {
		folder, wanted, _ := splitSpec(spec)
		refs.have(folder)
		name, _, ok := Unalias(folder, wanted)
		fromRegistry = fromRegistry && ok
		if p.Name == "" || name != folder {
			p = release(name, version)
		}
	}
	return p, fromRegistry, nil
}

// yarnWords splits a line at spaces and commas, outside quotes.
func yarnWords(line string) ([]string, bool) {
	const separators = " \t,"
	var words []string
	for line = strings.TrimLeft(line, separators); line != ""; line = strings.TrimLeft(line, separators) {
		if line[0] != '"' {
			end := strings.IndexAny(line, separators)
			if end < 0 {
				end = len(line)
			}
			words, line = append(words, line[:end]), line[end:]
			continue
		}
		quoted, err := strconv.QuotedPrefix(line)
		if err != nil {
			return nil, false
		}
		word, _ := strconv.Unquote(quoted)
		words, line = append(words, word), strings.TrimPrefix(line[len(quoted):], ":")
	}
	return words, len(words) > 0
}
