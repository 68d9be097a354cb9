package command

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/secrets"
)

// A narrowing holds the flags of a `fend` inside the sandbox, such as --network off, that are stricter
// than the calling command's rules. It is zero if those rules are already as strict.
type narrowing struct {
	mode   netpolicy.Mode
	minAge string
}

// checkInnerFlags refuses the flags that ask for what c does not have. inner may be nil.
func (c *running) checkInnerFlags(inner *api.Start, cfg *config.Config) (stricter narrowing, _ error) {
	flags, err := policy.ParseFlags(inner)
	if err == nil {
		err = checkWatchMode(inner.GetWatch())
	}
	if err == nil {
		err = sandbox.CheckIsolation(inner.GetIsolation())
	}
	if err != nil {
		return stricter, err
	}
	var unmet []string
	need := func(has bool, flag string, value any) {
		if !has {
			unmet = append(unmet, strings.TrimSpace(fmt.Sprint(flag, " ", value)))
		}
	}

	policy := c.policy(cfg)
	// An equal mode counts as stricter too, since `fend net mode` can loosen a mode that no flag has
	// set. An install cannot be narrowed: it has its own home and network link, which no other command
	// can join.
	if flags.Mode >= policy.Mode && flags.Mode != c.flags.Mode && !c.install {
		stricter.mode = flags.Mode
	} else {
		need(flags.Mode == 0 || flags.Mode == policy.Mode, "--network", flags.Mode)
	}
	allows := func(rule netpolicy.Rule) bool {
		return slices.ContainsFunc(policy.Allow, func(has netpolicy.Rule) bool { return has.Covers(rule) })
	}
	for _, rule := range flags.Allow {
		need(allows(rule), "--allow", rule)
	}
	for _, rule := range flags.AllowRead {
		need(slices.Contains(policy.Read, rule) || allows(rule.Host()), "--allow-read", rule)
	}
	for _, typed := range inner.GetAllowWrite() {
		rel, inside := c.lease.Places.InProject(typed)
		need(inside && slices.ContainsFunc(c.guard.Rules.GetAllowWrite(), func(has string) bool {
			return strings.HasPrefix(rel+"/", path.Clean(has)+"/")
		}), "--allow-write", cmp.Or(rel, typed))
	}
	need(!inner.GetAllowGit() || c.guard.Rules.GetAllowGit(), "--allow-git", "")
	for _, typed := range inner.GetSecrets() {
		need(slices.Contains(c.outermost().start.GetSecrets(), typed) ||
			slices.ContainsFunc(c.tokens, func(has *secrets.Token) bool { return has.Name == typed }), "--secret", typed)
	}
	if typed := inner.GetMinAge(); typed != "" {
		age, err := config.ParseMinAge(typed)
		if err != nil {
			return stricter, fmt.Errorf("--min-age: %w", err)
		}
		if age > cfg.ReleaseAge.Min && !c.install {
			stricter.minAge = typed
		} else {
			need(age == cfg.ReleaseAge.Min, "--min-age", typed)
		}
	}
	need(c.lease.VM || !strings.EqualFold(inner.GetIsolation(), "vm"), "--isolation", "vm")

	if len(unmet) == 0 {
		return stricter, nil
	}
	shown := safetext.Line(strings.Join(unmet, " "), 300)
	return stricter, hint.Wrap(fmt.Errorf("%s would change the rules of a command that is already running in the sandbox", shown),
		"give it to the fend that you run on the host, or leave it out here")
}
