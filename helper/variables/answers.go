package variables

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/jsonstore"
)

var answersFile = jsonstore.File{Name: "variables.json", Loss: "this project's answers about your variables"}

// Answers are the names of the variables about which the user has decided, for one project.
type Answers struct {
	jsonstore.Header
	Pass   []string `json:"pass"`
	Ignore []string `json:"ignore"`
}

// Load returns the answers of the project whose state is in stateDir.
func Load(stateDir string) (answers Answers, err error) {
	err = answersFile.Read(stateDir, &answers)
	return answers, err
}

// Update stores the answers in set, and drops those about the names in forget.
func Update(stateDir string, set Answers, forget []string) (answers Answers, err error) {
	changed := slices.Concat(set.Pass, set.Ignore, forget)
	if slices.ContainsFunc(changed, func(name string) bool { return !envvars.IsName(name) }) {
		// It is not quoted, since it may hold a value.
		return answers, hint.Wrap(errors.New("a variable's name has only letters, digits and _"), "give the name alone, such as DB")
	}
	for _, name := range set.Pass {
		if envvars.IsSystem(name) {
			return answers, hint.Wrap(fmt.Errorf("%s describes the host, and the sandbox has its own", name), "set it for one command with `--env %s=VALUE`", name)
		}
		if envvars.LooksLikeToken(name, "") {
			return answers, hint.Wrap(fmt.Errorf("%s looks like a token", name), "%s", facts.PassToken(name))
		}
	}
	err = answersFile.Update(stateDir, func() (_ any, err error) {
		answers, err = Load(stateDir)
		with := func(old, added []string) []string {
			names := append(slices.DeleteFunc(old, func(name string) bool { return slices.Contains(changed, name) }), added...)
			slices.Sort(names)
			return slices.Compact(names)
		}
		answers = Answers{jsonstore.Current(), with(answers.Pass, set.Pass), with(answers.Ignore, set.Ignore)}
		return answers, err
	})
	return answers, err
}
