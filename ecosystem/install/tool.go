package install

import (
	"slices"
	"strings"
	"unicode"
)

// tool is the part of a package manager's command-line grammar that is needed to recognise an install.
type tool struct {
	// verbs are installs.
	verbs []string
	// pairs are verbs that are installs only if one of the given words comes later, as in `audit fix`.
	pairs map[string][]string
	// subcommands are followed by another verb, after this many words of their own: `yarn
	// workspace NAME add` has one.
	subcommands map[string]int
	// others are verbs that are never an install.
	others []string
	// valued are flags that always take the next word as their value, and switches never do.
	valued, switches []string
	// maybeValued, if set, lists the only other flags that may take the next word.
	maybeValued []string
	// abbreviates is true if a prefix of a verb is accepted for it, as in `npm inst`.
	abbreviates bool
	// bare is true if the program installs when it is given no verb, as yarn does.
	bare bool

	// resolving verbs may choose other versions than the lockfile's, unless one
	// of frozenFlags is given. "" stands for no verb.
	resolving, frozenFlags []string
	// dirFlags name the folder to work in.
	dirFlags []string
	// runnerVerbs fetch a package in order to run it.
	runnerVerbs []string
}

var words = strings.Fields

var tools = map[string]tool{
	"npm": {
		verbs: words(`install add i isntall ci clean-install ic install-clean isntall-clean install-test it install-ci-test cit sit
			clean-install-test update u up upgrade udpate uninstall un r rm remove unlink dedupe ddp prune link ln rebuild rb patch`),
		pairs: map[string][]string{"audit": {"fix"}, "aud": {"fix"}, "audi": {"fix"}, "au": {"fix"}},
		// This includes the short aliases that would otherwise be read as an abbreviated install.
		others: words(`run run-script rum urn exec x init create test tst t start stop restart publish view v ls list config c s search help
			version pack pa`),
		valued:      words(`--prefix -C --loglevel --workspace -w --registry --cache --userconfig --tag --omit --include --scope --script-shell`),
		switches:    words(`-g --global -s --silent -q --quiet -y --yes -f --force --workspaces --if-present --verbose`),
		abbreviates: true,
		resolving:   words(`install add i isntall install-test it update u up upgrade udpate uninstall un r rm remove unlink link ln dedupe ddp prune audit`),
		dirFlags:    words(`--prefix -C`),
		runnerVerbs: words(`exec exe x init create cr innit`),
	},
	"pnpm": {
		verbs: words(`install i add ci clean-install ic install-clean install-test it update up upgrade remove rm un uni uninstall link ln
			unlink dislink dedupe prune fetch import deploy rebuild rb approve-builds patch-commit patch-remove`),
		pairs:       map[string][]string{"audit": {"--fix"}},
		subcommands: map[string]int{"recursive": 0, "multi": 0, "m": 0, "with": 1},
		others:      words(`run exec dlx create test start publish list why`),
		valued:      words(`-C --dir --prefix --filter -F --filter-prod --loglevel --reporter --registry --store-dir --resume-from`),
		switches: words(`-r --recursive -g --global -w --workspace-root -s --silent --parallel --stream --if-present --aggregate-output
			--sequential --reverse --sort --bail --use-stderr --report-summary --reporter-hide-prefix --include-workspace-root
			--fail-if-no-match --ignore-workspace --ignore-scripts --shell-emulator --offline --prefer-offline --color`),
		resolving:   words(`install i add install-test it update up upgrade remove rm un uni uninstall dedupe import audit`),
		frozenFlags: words(`--frozen-lockfile`),
		dirFlags:    words(`-C --dir --prefix`),
		runnerVerbs: words(`dlx create`),
	},
	"yarn": {
		verbs:       words(`install add remove upgrade upgrade-interactive upgradeInteractive import up dedupe link unlink unplug rebuild focus`),
		subcommands: map[string]int{"global": 0, "workspace": 1, "workspaces": 0, "foreach": 0},
		others:      words(`run exec dlx create test start build dev node why info`),
		valued: words(`--cwd --registry --cache-folder --preferred-cache-folder --modules-folder --link-folder --global-folder --mutex --otp
			--network-timeout --network-concurrency --proxy --https-proxy --use-yarnrc --mode --from --include --exclude -j --jobs`),
		// To yarn 1, `yarn --production build` is an install.
		maybeValued: words(`--prod --production --emoji --scripts-prepend-node-path`),
		bare:        true,
		resolving:   append(words(`install add remove upgrade upgrade-interactive upgradeInteractive up dedupe import`), ""),
		frozenFlags: words(`--frozen-lockfile --immutable`),
		dirFlags:    words(`--cwd`),
		runnerVerbs: words(`dlx create`),
	},
	"bun": {
		verbs:  words(`install i ci add a update up remove rm r uninstall link dedupe prune patch init`),
		pairs:  map[string][]string{"pm": {"trust"}},
		others: words(`run x create c test build exec`),
		valued: words(`--filter -F --preload --env-file -e --eval --print`),
		switches: words(`--bun -b --watch --hot --silent --smol --if-present --workspaces --parallel --sequential -i --prefer-offline
			--prefer-latest --inspect --inspect-brk --inspect-wait`),
		resolving:   words(`install i add a update up remove rm r uninstall dedupe init`),
		frozenFlags: words(`--frozen-lockfile --production`),
		dirFlags:    words(`--cwd`),
		runnerVerbs: words(`x create c`),
	},
	"pip": {
		verbs:  words(`install uninstall download wheel lock`),
		others: words(`list show freeze help config`),
	},
	"uv": {
		verbs:       words(`add remove sync lock`),
		pairs:       map[string][]string{"pip": words(`install uninstall sync compile`), "tool": words(`install uninstall upgrade`)},
		others:      words(`run venv python init help`),
		valued:      words(`--directory --project --cache-dir --config-file`),
		runnerVerbs: words(`tool`),
	},
	"pipx":   {verbs: words(`install install-all inject upgrade upgrade-all reinstall reinstall-all`), others: words(`run`), runnerVerbs: words(`run`)},
	"poetry": {verbs: words(`install add remove update sync lock`), others: words(`run`)},
	"pipenv": {verbs: words(`install uninstall update upgrade sync lock`), others: words(`run`)},
}

func (t tool) installs(args []string) bool {
	_, installs := t.verbIndex(args)
	return installs
}

// verb returns an install's verb in full, and the words before it. The verb is empty if there is none.
func (t tool) verb(args []string) (verb string, before []string) {
	if at, _ := t.verbIndex(args); at >= 0 {
		return t.fullVerb(args[at]), args[:at]
	}
	return "", args
}

// isGlobal reports whether an install changes the global packages. "global" counts only
// as the subcommand in `yarn global add`: it is also the name of a package.
func (t tool) isGlobal(args []string) bool {
	_, before := t.verb(args)
	_, hasSubcommand := t.subcommands["global"]
	return hasAny(args, words(`-g --global --global=true`)) || flagValue(args, words(`--location`)) == "global" ||
		hasSubcommand && slices.Contains(before, "global")
}

// verbIndex returns the position of an install's verb, or -1 if the install needs none. The
// word after an unknown flag may be either the flag's value or the verb. It counts as the
// verb if it is an install verb, and is skipped otherwise.
func (t tool) verbIndex(args []string) (at int, installs bool) {
	bare := t.bare
	for i := 0; i < len(args); i++ {
		word := args[i]
		if isFlag(word) {
			if slices.Contains(t.valued, word) {
				i++
			}
			bare = bare && !slices.Contains([]string{"-v", "--version", "-h", "--help"}, word)
			continue
		}
		if skip, ok := t.subcommands[word]; ok {
			i += skip
			bare = t.bare && word == "workspace"
			continue
		}
		if t.isVerb(word) || slices.ContainsFunc(t.pairs[word], func(second string) bool { return slices.Contains(args[i:], second) }) {
			return i, true
		}
		if slices.Contains(t.others, word) || i == 0 || !t.mayBeValue(args[i-1], word) {
			return -1, false
		}
	}
	return -1, bare
}

func (t tool) mayBeValue(before, word string) bool {
	if !isFlag(before) || before == "--" || strings.Contains(before, "=") {
		return false
	}
	isSwitch := slices.Contains(t.switches, before) || strings.HasPrefix(before, "--no-") || t.maybeValued != nil && !slices.Contains(t.maybeValued, before)
	return !isSwitch || word == "true" || word == "false"
}

func (t tool) isVerb(word string) bool { return slices.Contains(t.verbs, t.fullVerb(word)) }

// fullVerb returns the install verb that word abbreviates, or else word.
func (t tool) fullVerb(word string) string {
	if !t.abbreviates || word == "" || slices.Contains(t.others, word) || slices.Contains(t.verbs, word) {
		return word
	}
	var dashed strings.Builder
	for _, r := range word {
		if unicode.IsUpper(r) {
			dashed.WriteByte('-')
		}
		dashed.WriteRune(unicode.ToLower(r))
	}
	// npm refuses a prefix that fits several verbs, so it does not matter which is chosen here.
	if i := slices.IndexFunc(t.verbs, func(verb string) bool { return strings.HasPrefix(verb, dashed.String()) }); i >= 0 {
		return t.verbs[i]
	}
	return word
}
