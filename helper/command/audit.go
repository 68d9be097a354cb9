package command

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/ecosystem/cmdline"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/installed"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/internal/wire"
)

// startAuditor starts the audit of the command's downloads. With the audit off, the auditor
// only records them.
func (c *placed) startAuditor(cfg *config.Config) (_ *vetting.DownloadAuditor, err error) {
	root, ci := c.caller.Root, strings.ToLower(c.caller.Env["CI"])
	auditor := &vetting.DownloadAuditor{
		Rules: cfg.Audit, CI: ci != "" && ci != "false" && ci != "0", DirectInstall: install.IsDirect(wire.Strings(c.start.GetArgv())),
		Ask: func(ctx context.Context, findings []audit.Finding) (questions.Answer, error) {
			return c.runner.Questions.Ask(ctx, questions.Question{
				Kind: questions.KindAudit, Project: c.runner.Scratch.Name(root), CommandID: c.id, Command: c.line,
				Audit: &api.AuditReport{Findings: listFindings(findings)},
			}, c.start.GetCanAsk())
		},
		Notify:     c.client.notify,
		Background: func(check func(context.Context)) { go panics.Guard(c.runner.Life, func() { check(c.runner.Life) })() },
	}
	if cfg.Audit.Level != config.AuditOff {
		if auditor.Auditor, err = c.runner.Audits.Auditor(c.caller, cfg); err != nil {
			return nil, err
		}
	}
	auditor.Inventory, err = c.runner.inventories.Open(c.runner.State.Dir(root), func() bool { return c.runner.hadSandbox(root) })
	auditor.Start(c.client.Context())
	return auditor, err
}

func (r *Runner) hadSandbox(root string) bool {
	if !r.State.Known(root) {
		return false
	}
	record, err := r.State.Update(root, nil)
	return err != nil || record.Driver != ""
}

// auditBefore checks what the sandbox already has, and all that a frozen install
// will bring in. stopped is set if the command must not run.
func (c *running) auditBefore(ctx context.Context, argv []string) (stopped *api.Exit, err error) {
	rules := c.sandbox.Config.Audit
	if c.auditor.Inventory.Create(); rules.Level == config.AuditOff {
		return nil, nil
	}
	if err := c.auditLockfile(ctx, c.installPlan(argv), cmdline.Fetches(argv, c.hasProgram)); err != nil {
		return nil, err
	}
	if status := c.auditor.Outcome().Status; status != 0 {
		return c.reportAudit(&api.Exit{Status: status}, rules), nil
	}
	return nil, nil
}

// auditAfter checks the lockfile that an install has written, and reports the audit. exit is nil if the command was lost.
func (c *running) auditAfter(ctx context.Context, argv []string, exit *api.Exit) {
	rules := c.sandbox.Config.Audit
	if rules.Level == config.AuditOff {
		return
	}
	if exit == nil {
		exit = &api.Exit{Status: api.StatusFailed}
	}
	if plan := c.installPlan(argv); plan.Program != "" && !plan.Frozen && exit.GetStatus() == 0 {
		c.auditResult(ctx, plan)
	}
	c.reportAudit(exit, rules)
}

// maxListed is how many findings are shown with a command. `fend audit` shows them all.
const maxListed = 20

func listFindings(findings []audit.Finding) []*api.Finding {
	return audit.Result{Findings: findings[:min(len(findings), maxListed)]}.Report().GetFindings()
}

// installPlan returns what an install will do, with Dir relative to the project's root. Program is empty
// unless the command is an install that uses one of the project's lockfiles.
func (c *leased) installPlan(argv []string) install.Plan {
	plan, ok := install.PlanOf(argv)
	if !path.IsAbs(plan.Dir) {
		plan.Dir = path.Join(c.dir(), plan.Dir)
	}
	if subdir, inside := c.lease.Places.InProject(plan.Dir); ok && inside {
		plan.Dir = subdir
		return plan
	}
	return install.Plan{Dir: filepath.ToSlash(c.caller.Subdir)}
}

// hasProgram reports whether npx would find a program among the project's packages.
func (c *placed) hasProgram(name string) bool {
	for dir := filepath.Clean(c.caller.Subdir); ; dir = filepath.Dir(dir) {
		_, err := os.Lstat(filepath.Join(c.caller.Root, dir, "node_modules", ".bin", name))
		if err == nil || dir == filepath.Dir(dir) {
			return err == nil
		}
	}
}

// auditLockfile checks what the sandbox already has, and all that a frozen install will bring in.
func (c *running) auditLockfile(ctx context.Context, plan install.Plan, fetches bool) error {
	locked := c.auditor.Inventory.Lockfiles(c.caller.Root, plan.Dir, plan.Frozen)
	if err := lockfile.ErrorFor(plan.Program, locked.Err); plan.Frozen && err != nil {
		if c.auditor.Rules.Level != config.AuditWarn {
			return fmt.Errorf("cannot audit the lockfile that this would install: %w", err)
		}
		c.auditor.NoteUnchecked(fmt.Errorf("not audited in advance: %w", err))
	}
	slow := c.client.reportIfSlow(facts.Auditing())
	err := c.auditor.Before(ctx, locked, fetches)
	slow.Stop()
	if c.lease.Life.Err() != nil {
		return c.lease.Explain(err)
	}
	if err != nil || !plan.Frozen {
		return err
	}
	c.client.send(&api.RunResponse{Response: &api.RunResponse_Preparing{Preparing: &api.Preparing{CommandId: c.id}}})
	return c.auditor.Approve(locked.Of(plan.Program))
}

// auditResult audits the lockfile that an install has left. That covers the packages that it did not
// download, because they were cached, already installed or left out.
func (c *running) auditResult(ctx context.Context, plan install.Plan) {
	if c.auditor.Outcome().Status != 0 {
		return
	}
	// If it cannot be read, every package has still been checked, at the gateway or in the inventory.
	c.auditor.Review(ctx, c.auditor.Inventory.Lockfiles(c.caller.Root, plan.Dir, false), plan.Program)
	if len(c.auditor.Outcome().Stopping) > 0 {
		c.client.notify(facts.LockfileBlocked{})
	}
}

// reportAudit sends the audit's outcome to the client. If the audit stopped the command, it sets the exit status.
func (c *running) reportAudit(exit *api.Exit, rules config.Audit) *api.Exit {
	outcome := c.auditor.Outcome()
	// A command that is not an install may have succeeded without the blocked package, and then keeps its status.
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
	if why := outcome.Unaudited; why != nil {
		audited.Unaudited = wire.Notice(facts.Problem{Err: why})
	}
	// Only an install reports a clean audit.
	if outcome.Status != 0 || c.install && outcome.Checked > 0 || len(audited.GetFindings()) > 0 || audited.GetUnaudited() != nil {
		c.client.send(&api.RunResponse{Response: &api.RunResponse_Audited{Audited: audited}})
	}
	return exit
}

// installedPackages lets the audit list and delete the packages in the sandbox.
func (c *leased) installedPackages() installed.Sandbox {
	return installed.Sandbox{
		Home: guest.Home, Project: guest.Workspace, Temp: "/tmp",
		Run: func(ctx context.Context, argv []string) ([]byte, error) {
			return c.runOwnProgram(ctx, c.lease.InProjectHome(), argv)
		},
		OtherHomes: func() (others []installed.Sandbox) {
			for _, lease := range c.lease.InNamedHomes() {
				run := func(ctx context.Context, argv []string) ([]byte, error) { return c.runOwnProgram(ctx, lease, argv) }
				others = append(others, installed.Sandbox{Home: guest.Home, Temp: "/tmp", Run: run})
			}
			return others
		},
	}
}
