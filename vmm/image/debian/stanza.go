package debian

import (
	"bufio"
	"bytes"
	"io"
)

const maxLine = 1 << 20

// scanStanzas calls visit with the wanted fields of each stanza of a control
// file, in a map that it reuses. It allocates nothing for the other fields,
// which are most of the 50 MB of an index.
func scanStanzas(r io.Reader, wanted []string, visit func(map[string]string) error) error {
	stanza := map[string]string{}
	var field string
	var value []byte
	endField := func() {
		if field != "" {
			stanza[field] = string(bytes.TrimSpace(value))
		}
		field = ""
	}
	endStanza := func() error {
		if endField(); len(stanza) == 0 {
			return nil
		}
		defer clear(stanza)
		return visit(stanza)
	}

	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	for lines.Scan() {
		switch line := lines.Bytes(); {
		case len(bytes.TrimSpace(line)) == 0:
			if err := endStanza(); err != nil {
				return err
			}
		case line[0] == '#':
		case line[0] == ' ' || line[0] == '\t':
			if field != "" {
				value = append(append(value, '\n'), line...)
			}
		default:
			endField()
			key, rest, _ := bytes.Cut(line, []byte(":"))
			for _, name := range wanted {
				if len(key) == len(name) && bytes.EqualFold(key, []byte(name)) {
					field, value = name, append(value[:0], rest...)
				}
			}
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return endStanza()
}
