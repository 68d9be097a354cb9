package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// Format is the syntax of a file of settings.
type Format uint8

// The formats. Yarnrc is that of yarn 1.
const (
	Npmrc Format = iota
	Yarnrc
	YAML
	TOML
)

// yarnrcLine matches "name value". Either may be quoted, and a colon may follow the name.
var yarnrcLine = regexp.MustCompile(`(?m)^"?([^\s"#:]+)"?:?[ \t]+(?:"([^"\n]*)"|([^\s#]+))`)

var yamlLine = regexp.MustCompile(`\bline [0-9]+`)

// Parse reads any format but [Npmrc], whose reader also finds the user's
// credentials. An error never quotes the text, which may hold one.
func (f Format) Parse(text string) (Values, error) {
	values := Values{}
	switch f {
	case YAML:
		if err := yaml.Unmarshal([]byte(text), &values); err != nil {
			return nil, fmt.Errorf("%s is not a valid YAML mapping", cmp.Or(yamlLine.FindString(err.Error()), "it"))
		}
	case TOML:
		err := toml.Unmarshal([]byte(text), &values)
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf("line %d is not valid TOML", line)
		} else if err != nil {
			return nil, errors.New("it is not valid TOML")
		}
	default:
		for _, match := range yarnrcLine.FindAllStringSubmatch(text, -1) {
			values[match[1]] = match[2] + match[3]
		}
	}
	return values, nil
}

// Write returns the file for values that have passed [Filter]. It is empty if they are.
func (f Format) Write(values Values) (text []byte, err error) {
	switch {
	case len(values) == 0:
		return nil, nil
	case f == YAML:
		return yaml.Marshal(values)
	case f == TOML:
		return toml.Marshal(values)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name].(type) {
		case Values: // Neither format has tables.
		case []any:
			if len(value) == 0 {
				value = []any{""}
			}
			for _, item := range value {
				text = fmt.Appendf(text, "%s[]=%v\n", name, item)
			}
		default:
			line := "%s=%v\n"
			if f == Yarnrc {
				line = "%q %v\n"
				if !isSwitch(value) && strings.Trim(fmt.Sprint(value), "0123456789") != "" {
					line = "%q %q\n"
				}
			}
			text = fmt.Appendf(text, line, name, value)
		}
	}
	return text, nil
}
