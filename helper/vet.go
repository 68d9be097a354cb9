package helper

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/questions"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// openGate leaves the command without one if the audit is off.
func (s *server) openGate(cmd *command, cfg *config.Config) error {
	if cfg.Audit.Level == config.AuditOff {
		return nil
	}
	auditor, err := s.auditor(cmd.caller, cfg)
	if err != nil {
		return err
	}
	ci := strings.ToLower(cmd.caller.env["CI"])
	cmd.gate = &vetting.Gate{
		Rules: cfg.Audit, Check: auditor.Check, CI: ci != "" && ci != "false" && ci != "0",
		Project: vetting.Project{Root: cmd.caller.Root, StateDir: s.state.Dir(cmd.caller.Root), Npmrc: cfg.Npmrc()},
		Ask: func(ctx context.Context, findings []audit.Finding) (questions.Answer, error) {
			return s.questions.Ask(ctx, questions.Question{
				Kind: questions.KindAudit, Project: s.scratch.Name(cmd.caller.Root), CommandID: cmd.id, Command: cmd.line,
				Audit: &api.AuditReport{Findings: listFindings(findings)},
			}, cmd.start.GetCanAsk())
		},
	}
	return nil
}

// maxListed is how many findings are shown with a command. `fend audit` shows them all.
const maxListed = 20

func listFindings(findings []audit.Finding) []*api.Finding {
	return audit.Result{Findings: findings[:min(len(findings), maxListed)]}.Report().GetFindings()
}

func (c *command) vetTarball(ctx context.Context, name, version string) error {
	if c.gate == nil {
		return nil
	}
	return c.gate.Tarball(ctx, name, version)
}

// executeVetted runs the command, unless it is an install that the audit stops.
func (c *command) executeVetted(ctx context.Context, start *control.ExecStart, rules config.Audit) (*api.Exit, error) {
	argv := toStrings(start.GetArgv())
	berry := !strings.HasPrefix(c.lease.Tools["yarn"], "1.")
	if rehearsal, ok := install.Rehearse(argv, berry); ok && c.gate != nil {
		if err := c.reviewInstall(ctx, start, rehearsal); err != nil {
			return nil, err
		}
		if outcome := c.gate.Outcome(); outcome.Status != 0 {
			return c.conclude(&api.Exit{Status: outcome.Status}, rules), nil
		}
	}
	if c.install && !rules.Rebuild {
		args, env := install.WithoutScripts(argv, berry)
		start.Argv, start.Env = toBytes(args), append(start.Env, toBytes(env)...)
	}
	exit, err := c.execute(ctx, start)
	if err != nil || c.gate == nil {
		return exit, err
	}
	return c.conclude(exit, rules), nil
}

func toBytes(list []string) [][]byte {
	out := make([][]byte, len(list))
	for i, item := range list {
		out[i] = []byte(item)
	}
	return out
}

// slowReview is when the user is told what the wait is for.
const slowReview = 2 * time.Second

func (c *command) reviewInstall(ctx context.Context, start *control.ExecStart, rehearsal install.Rehearsal) error {
	c.client.send(&api.RunResponse{Response: &api.RunResponse_Preparing{Preparing: &api.Preparing{CommandId: c.id}}})
	slow := time.AfterFunc(slowReview, func() { c.client.report(cache.Progress{Step: "working out what will be installed, to audit it first"}) })
	premise := c.premise(start, rehearsal)
	if premise != nil {
		defer c.gate.Anticipate(ctx, premise.Locked)()
	}
	var packages []lockfile.Package
	var err error
	if rehearsal.Argv == nil {
		packages, err = c.readLockfile(rehearsal)
	} else {
		packages, err = c.rehearse(ctx, start, rehearsal, premise)
	}
	slow.Stop()
	switch {
	case ctx.Err() != nil || c.lease.Life.Err() != nil:
		return c.lease.Explain(err)
	case c.gate.Outcome().Status != 0: // the rehearsal fetched what it may not have
	case errors.Is(err, errBadLockfile) && c.gate.Rules.Level != config.AuditWarn:
		return err
	case err != nil:
		c.gate.Unknown(hint.Wrap(fmt.Errorf("not audited in advance: %w", err), "what it downloads is still checked, but not what the sandbox has cached"))
	default:
		return c.gate.Review(ctx, packages)
	}
	return nil
}

var errBadLockfile = errors.New("cannot audit the lockfile that this would install")

// readLockfile is for an install that keeps to it.
func (c *command) readLockfile(rehearsal install.Rehearsal) ([]lockfile.Package, error) {
	dir := rehearsal.Dir
	if !path.IsAbs(dir) {
		dir = path.Join(c.caller.guestDir(), dir)
	}
	subdir, inside := strings.CutPrefix(dir+"/", guest.Workspace+"/")
	if !inside {
		return nil, errors.New("it works outside the project")
	}
	files, err := lockfile.Find(c.caller.Root, path.Clean(subdir))
	if err != nil && !errors.Is(err, lockfile.ErrNone) {
		return nil, fmt.Errorf("%w: %w", errBadLockfile, err)
	}
	var packages []lockfile.Package
	for _, file := range files {
		packages = append(packages, file.Packages...)
	}
	return packages, err
}

// premise is nil unless the install is a plain one of the whole project.
func (c *command) premise(start *control.ExecStart, rehearsal install.Rehearsal) *vetting.Premise {
	if !rehearsal.Plain || c.caller.Subdir != "." {
		return nil
	}
	return c.gate.Project.Premise(rehearsal.Argv, toStrings(start.GetEnv()))
}

// rehearse does without a rehearsal where an earlier one has given the answer.
func (c *command) rehearse(ctx context.Context, start *control.ExecStart, rehearsal install.Rehearsal, premise *vetting.Premise) ([]lockfile.Package, error) {
	if premise != nil && premise.Settled() {
		return premise.Locked, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	agent, err := c.lease.Exec(ctx)
	if err != nil {
		return nil, err
	}
	packages, err := vetting.Rehearse(agent, start, rehearsal)
	if err == nil && premise != nil {
		premise.Rehearsed(packages, c.premise(start, rehearsal))
	}
	return packages, err
}

// conclude reports the audit, and gives a command that it stopped its status.
func (c *command) conclude(exit *api.Exit, rules config.Audit) *api.Exit {
	outcome := c.gate.Outcome()
	// Any other command may have done well without the package.
	if outcome.Status != 0 && (c.install || exit.GetStatus() != 0) {
		exit.Status, exit.Signal = outcome.Status, ""
	}
	audited := &api.Audited{
		Status: outcome.Status, Checked: int64(outcome.Checked), Findings: listFindings(outcome.Stopping),
		Others:   int64(len(outcome.Others)),
		OfferFix: rules.FixOnInstall && c.install && exit.GetStatus() == 0 && len(outcome.Risky)+len(outcome.Others) > 0,
	}
	if outcome.Status == 0 {
		audited.Findings = listFindings(outcome.Risky)
	}
	// If the install failed by itself, so did its rehearsal, and it has said why.
	if why := outcome.Unaudited; why != nil && (exit.GetStatus() == 0 || outcome.Status != 0) {
		audited.Unaudited = &api.Notice{Text: validText(why.Error()), Hint: hint.Of(why)}
	}
	if outcome.Status != 0 || outcome.Checked > 0 || audited.GetUnaudited() != nil {
		c.client.send(&api.RunResponse{Response: &api.RunResponse_Audited{Audited: audited}})
	}
	return exit
}
