// Package variables decides which of the caller's variables a command gets without their being named.
// It also stops a command that would silently use an env file's value where the caller has set
// another. Start with [Select].
package variables

import (
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/project"
)

// A Command is about to run.
type Command struct {
	Project  project.Project
	StateDir string
	Argv     []string
	// DeniesReads says that an env file may be among those that the command cannot read.
	DeniesReads bool
	Install     bool
	// Env is the caller's environment.
	Env environ.Env
	// Named are the variables that the command gets anyway.
	Named []string
	// Unexplained are those that the caller's shell did not have, and that a script may have set.
	Unexplained []string
}

// A ConflictError stops a command until the user has said which values are meant.
type ConflictError struct{ Conflicts []*api.VariableConflict }

func (e *ConflictError) Error() string {
	var fact facts.VariablesConflict
	for _, c := range e.Conflicts {
		fact = append(fact, facts.VariableConflict{Name: c.GetName(), File: c.GetFile()})
	}
	return fact.Message().Text
}

// Select returns the variables that the command gets, and notices about those that it does not get
// although the user may expect it to.
func Select(c Command) (passed environ.Env, notices []facts.Fact, err error) {
	var answers Answers
	if !c.Install {
		if answers, err = Load(c.StateDir); err != nil {
			return nil, nil, err
		}
	}
	typed := strings.Fields(c.Env[envvars.Typed])
	// left has the variables that are not passed, and whether to tell the user about each.
	passed, left := environ.Env{}, map[string]bool{}
	for name, value := range c.Env {
		switch asked := slices.Contains(typed, name) || slices.Contains(answers.Pass, name); {
		case slices.Contains(c.Named, name), envvars.IsSystem(name):
		// A package manager's settings have their own filter, which keeps out what would undo the user's others.
		case envvars.IsSwitch(name, value), asked && !settings.IsVariable(name) && !envvars.LooksLikeToken(name, value):
			passed[name] = value
		default:
			left[name] = (asked || slices.Contains(c.Unexplained, name)) && !isPassedAsSetting(name, value)
		}
	}
	if !c.Install { // An install can read no env file, so it has no conflicts.
		var conflicts []*api.VariableConflict
		for _, found := range envvars.Conflicts(c.Env, envFiles(c.Project.Root, c.Project.Subdir)) {
			// What was typed just now overrules an earlier answer.
			ignored := slices.Contains(answers.Ignore, found.Name) && !slices.Contains(typed, found.Name)
			if _, isLeft := left[found.Name]; isLeft && !ignored && !settings.IsVariable(found.Name) {
				conflicts = append(conflicts, &api.VariableConflict{
					Name: found.Name, File: safetext.Line(found.File, 100), Token: envvars.LooksLikeToken(found.Name, c.Env[found.Name]),
				})
			}
		}
		if len(conflicts) > 0 {
			return nil, nil, hint.Wrap(&ConflictError{conflicts}, "%s", facts.ChooseValue(conflicts[0].GetName(), conflicts[0].GetToken()))
		}
	}
	if c.Install {
		for _, file := range references(c) {
			for _, name := range file.Others {
				if _, isLeft := left[name]; isLeft {
					left[name] = true
				}
			}
		}
	}
	maps.DeleteFunc(left, func(_ string, expected bool) bool { return !expected })
	return passed, notPassedNotices(slices.Sorted(maps.Keys(left)), c.Env), nil
}

func isPassedAsSetting(name, value string) bool {
	kept, _ := settings.Variables(map[string]string{name: value})
	return len(kept) > 0
}

func notPassedNotices(names []string, env environ.Env) (notices []facts.Fact) {
	var tokens, others []string
	for _, name := range names {
		if envvars.LooksLikeToken(name, env[name]) {
			tokens = append(tokens, name)
		} else {
			others = append(others, name)
		}
	}
	if len(tokens) > 0 {
		notices = append(notices, facts.VariablesNotPassed{Names: tokens, Tokens: true})
	}
	if len(others) > 0 {
		notices = append(notices, facts.VariablesNotPassed{Names: others})
	}
	return notices
}
