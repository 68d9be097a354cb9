package install

import (
	"path"
	"slices"
	"strings"
)

// A Rehearsal says how to learn what an install will bring in, before it does.
type Rehearsal struct {
	// Dir is where the install works, relative to the caller's folder unless absolute.
	Dir string
	// Argv resolves the same request into a lockfile, and runs no script. It is
	// nil where the lockfile that exists already says it all.
	Argv []string
	// Lockfiles are the names that the lockfile may have.
	Lockfiles []string
	// Global says that the project's own dependencies are no part of it.
	Global bool
	// Plain says that it is npm's install of the project as it stands, which keeps to a lockfile that fits.
	Plain bool
}

// A resolver is what a package manager needs in order to resolve and do no more.
type resolver struct {
	// verbs choose versions. A verb maps to the one that does so and nothing else.
	verbs map[string]string
	add   []string
	// drop would keep the lockfile from being written, and frozen from being changed.
	drop, frozen []string
	dirFlags     []string
	lockfiles    []string
}

func same(verbs string, others map[string]string) map[string]string {
	for _, verb := range words(verbs) {
		others[verb] = verb
	}
	return others
}

var resolvers = map[string]resolver{
	"npm": {
		verbs: same(`install add i isntall update u up upgrade udpate uninstall un r rm remove unlink dedupe ddp prune audit`,
			map[string]string{"install-test": "install", "it": "install"}),
		add:      words(`--package-lock-only --ignore-scripts --package-lock --save --no-audit --no-fund --no-dry-run --no-update-notifier`),
		dirFlags: words(`--prefix -C`), lockfiles: words(`npm-shrinkwrap.json package-lock.json`),
	},
	"pnpm": {
		verbs: same(`install i add update up upgrade remove rm un uni uninstall`, map[string]string{"install-test": "install", "it": "install"}),
		add:   words(`--lockfile-only --config.ignore-scripts=true --config.lockfile=true --config.update-notifier=false`),
		drop:  words(`--no-lockfile`), frozen: words(`--frozen-lockfile`), dirFlags: words(`-C --dir`), lockfiles: words(`pnpm-lock.yaml`),
	},
	// It cannot resolve without unpacking, which here is into the rehearsal's own folder.
	"yarn": {
		verbs: same(`install add remove upgrade`, map[string]string{"": ""}), add: words(`--ignore-scripts --non-interactive`),
		drop: words(`--pure-lockfile --no-lockfile`), frozen: words(`--frozen-lockfile`), dirFlags: words(`--cwd`), lockfiles: words(`yarn.lock`),
	},
	"berry": {
		verbs: same(`install add remove up dedupe`, map[string]string{"": ""}), add: words(`--mode=update-lockfile`),
		frozen: words(`--immutable --frozen-lockfile`), dirFlags: words(`--cwd`), lockfiles: words(`yarn.lock`),
	},
	"bun": {
		verbs: same(`install i add a update up remove rm r uninstall`, map[string]string{}),
		add:   words(`--lockfile-only --ignore-scripts --save-text-lockfile`), drop: words(`--no-save --dry-run`),
		frozen: words(`--frozen-lockfile --production`), dirFlags: words(`--cwd`), lockfiles: words(`bun.lock`),
	},
}

// lockfileOnly flags make a command bring in nothing.
var lockfileOnly = words(`--package-lock-only --lockfile-only --mode=update-lockfile`)

// Rehearse returns the rehearsal of argv, if that runs a JavaScript package
// manager directly and is an install. berry says that yarn is version 2 or later.
func Rehearse(argv []string, berry bool) (Rehearsal, bool) {
	name, args := programName(argv[0]), argv[1:]
	r, known := resolvers[name]
	at, installs := tools[name].verbIndex(args)
	// A program in the project may be anything, and is not in the rehearsal's copy.
	if own := !path.IsAbs(argv[0]) && strings.Contains(argv[0], "/"); own || !known || !installs {
		return Rehearsal{}, false
	}
	if name == "yarn" && berry {
		r = resolvers["berry"]
	}
	if slices.ContainsFunc(args, func(word string) bool { return slices.Contains(lockfileOnly, word) }) {
		return Rehearsal{}, false
	}
	rehearsal := Rehearsal{Dir: path.Clean(flagValue(args, r.dirFlags)), Lockfiles: r.lockfiles}
	args = slices.Clone(args)
	_, resolves := r.verbs[""]
	if at >= 0 {
		args[at], resolves = r.verbs[tools[name].fullVerb(args[at])]
	}
	args = slices.DeleteFunc(args, func(word string) bool {
		global := slices.Contains(words(`-g --global --location=global`), word) || (name == "yarn" && word == "global")
		rehearsal.Global = rehearsal.Global || global
		return global || slices.Contains(r.drop, word)
	})
	if rehearsal.Global {
		rehearsal.Dir = "."
	}
	if resolves && !slices.ContainsFunc(args, func(word string) bool { return slices.Contains(r.frozen, word) }) {
		rehearsal.Argv = withFlags(append([]string{argv[0]}, args...), r.add...)
		operands := slices.DeleteFunc(slices.Clone(args), isFlag)
		rehearsal.Plain = name == "npm" && !rehearsal.Global && rehearsal.Dir == "." && len(operands) == 1 && slices.Contains(words(`install i`), operands[0])
	}
	return rehearsal, rehearsal.Argv != nil || !rehearsal.Global
}

// withFlags adds flags where they win over the user's, and still count as flags.
func withFlags(argv []string, flags ...string) []string {
	end := slices.Index(argv, "--")
	if end < 0 {
		end = len(argv)
	}
	return slices.Concat(argv[:end], flags, argv[end:])
}

func flagValue(args, flags []string) (value string) {
	for i, word := range args {
		if flag, joined, ok := strings.Cut(word, "="); ok && slices.Contains(flags, flag) {
			value = joined
		} else if slices.Contains(flags, word) && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}

// WithoutScripts returns the arguments and variables with which an install runs no script.
func WithoutScripts(argv []string, berry bool) (args, env []string) {
	env = words(`npm_config_ignore_scripts=true pnpm_config_ignore_scripts=true YARN_ENABLE_SCRIPTS=false`)
	if !berry {
		env = append(env, "YARN_IGNORE_SCRIPTS=true") // berry stops at a setting that it does not know
	}
	switch name := programName(argv[0]); {
	case name == "bun":
		argv = withFlags(argv, "--ignore-scripts")
	case name == "yarn" && berry: // it would still run the project's own
		argv = withFlags(argv, "--mode=skip-build")
	}
	return argv, env
}
