package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

// statusFindings is the status of an audit that found something.
const statusFindings = 1

// noSizeLimit lifts the limit on a message's size, because a report grows with its lockfile.
var noSizeLimit = grpc.MaxCallRecvMsgSize(math.MaxInt32)

type auditFlags struct {
	json, updateDB, fix, force, prerelease, dryRun, yes bool
}

func (a *app) auditCommand() *cobra.Command {
	var flags auditFlags
	cmd := &cobra.Command{
		Use: "audit", Short: "Check the lockfile for known malware and vulnerabilities", Args: takes(0, 0),
		Long: `Check the lockfile for known malware and vulnerabilities, by asking OSV about names and versions.
The status is 0 if it is clean, 1 with findings, and 125 if it could not be audited.`,
	}
	f := cmd.Flags()
	f.BoolVar(&flags.json, "json", false, "print one JSON object")
	f.BoolVar(&flags.updateDB, "update-db", false, "fetch each advisory anew, and refresh the cache")
	f.BoolVar(&flags.fix, "fix", false, "upgrade or override what has a compatible fix")
	f.BoolVar(&flags.force, "force", false, "with --fix, make breaking upgrades too")
	f.BoolVar(&flags.prerelease, "include-prerelease", false, "with --fix, upgrade to prereleases too")
	f.BoolVar(&flags.dryRun, "dry-run", false, "with --fix, only show what would change")
	f.BoolVarP(&flags.yes, "yes", "y", false, "with --fix, do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"force", "include-prerelease", "dry-run", "yes"} {
			if f.Changed(name) && !flags.fix {
				return usageError(cmd, fmt.Errorf("--%s needs --fix", name))
			}
		}
		if flags.fix {
			return a.fix(cmd.Context(), flags)
		}
		return a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			audit, err := helper.Audit(ctx, &api.AuditRequest{Caller: caller, UpdateDb: flags.updateDB}, noSizeLimit)
			if err != nil {
				return err
			}
			return a.showAudit(audit, flags)
		})
	}
	return cmd
}

// showAudit shows an audit, and returns its exit status.
func (a *app) showAudit(audit *api.AuditResponse, flags auditFlags) error {
	report := audit.GetReport()
	if !flags.json {
		a.writeAudit(audit)
	} else if err := writeJSON(a.out, auditJSONOf(audit)); err != nil {
		return err
	}
	if len(audit.GetLockfiles()) > 1 {
		a.say.notef("read %s, as each could be installed", strings.Join(audit.GetLockfiles(), " and "))
	}
	if audit.GetUnlocked() != "" {
		a.say.notices(&api.Notice{
			Text: "left out what package.json asks for and the lockfile lacks: " + audit.GetUnlocked(),
			Hint: "the lockfile is out of date or cut short; an install brings it up to date",
		})
	}
	if audit.GetUnpinned() != "" {
		a.say.notices(&api.Notice{Text: "left out requirements that name no exact version: " + audit.GetUnpinned(), Hint: "pin each with ==, as `pip freeze` does"})
	}
	if report.GetPrivate() > 0 {
		a.say.notef("left out %s whose scope has a private registry in your npm configuration", plural(report.GetPrivate(), "package"))
	}
	if report.GetUnchecked() > 0 {
		a.say.failure(hint.Wrap(
			fmt.Errorf("not audited: %s whose name or version OSV does not take: %s", plural(report.GetUnchecked(), "package"), strings.Join(report.GetUncheckedExamples(), ", ")),
			"look at where each comes from in the lockfile"))
	}
	if audit.GetUnaudited() != "" {
		a.say.failure(hint.Wrap(errors.New(audit.GetUnaudited()), "%s", audit.GetUnauditedHint()))
	}
	switch {
	case len(report.GetFindings()) > 0:
		return exitStatus(statusFindings)
	case !isComplete(audit):
		return exitStatus(api.StatusFailed)
	}
	return nil
}

func isComplete(audit *api.AuditResponse) bool {
	return audit.GetReport().GetUnchecked() == 0 && audit.GetUnaudited() == ""
}

func (a *app) writeAudit(audit *api.AuditResponse) {
	report := audit.GetReport()
	scope := plural(report.GetChecked(), "package") + " of " + safe(strings.Join(audit.GetLockfiles(), " and "))
	if len(report.GetFindings()) == 0 {
		fmt.Fprintf(a.out, "No known malware or vulnerabilities in %s.\n", scope)
		return
	}
	writeFindings(a.out, report.GetFindings())
	fmt.Fprintf(a.out, "\n%s in %d of %s.\n", countFindings(report.GetFindings()), len(audit.GetUpgrades()), scope)
	kinds := auditJSONOf(audit)
	needed := "--include-prerelease"
	for _, u := range audit.GetUpgrades() {
		if u.GetPrerelease() && u.GetBreaking() {
			needed = "--include-prerelease --force"
		}
	}
	for _, advice := range []struct {
		count int
		text  string
	}{
		{len(kinds.Safe) + len(kinds.SafeOverride), "a compatible fix: fend audit --fix"},
		{len(kinds.Breaking), "a fix that may break something: fend audit --fix --force"},
		{len(kinds.Prerelease), "a fix in a prerelease: fend audit --fix " + needed},
		{len(kinds.Manual), "a fix that fend does not make: upgrade with pip, uv or poetry"},
		{len(kinds.NoFix), "no known fix: replace or remove"},
	} {
		if advice.count > 0 {
			fmt.Fprintf(a.out, "  %d with %s\n", advice.count, advice.text)
		}
	}
}

type auditJSON struct {
	Clean         bool          `json:"clean"`
	TotalPackages int64         `json:"totalPackages"`
	Findings      []findingJSON `json:"findings"`
	Safe          []upgradeJSON `json:"safe"`
	SafeOverride  []upgradeJSON `json:"safeOverride"`
	Breaking      []upgradeJSON `json:"breaking"`
	Prerelease    []upgradeJSON `json:"prerelease"`
	NoFix         []upgradeJSON `json:"noFix"`
	Manual        []upgradeJSON `json:"manual"`
}

type findingJSON struct {
	Package   string `json:"package"`
	Version   string `json:"version"`
	ID        string `json:"id"`
	Severity  string `json:"severity"`
	Summary   string `json:"summary"`
	Fixed     string `json:"fixed"`
	Ecosystem string `json:"ecosystem"`
}

type upgradeJSON struct {
	Package   string `json:"package"`
	Version   string `json:"version"`
	Fixed     string `json:"fixed"`
	Ecosystem string `json:"ecosystem"`
}

func auditJSONOf(audit *api.AuditResponse) auditJSON {
	report, none := audit.GetReport(), []upgradeJSON{}
	out := auditJSON{
		Clean: len(report.GetFindings()) == 0 && isComplete(audit), TotalPackages: report.GetChecked(),
		Findings: []findingJSON{}, Safe: none, SafeOverride: none, Breaking: none, Prerelease: none, NoFix: none, Manual: none,
	}
	for _, f := range report.GetFindings() {
		out.Findings = append(out.Findings, findingJSON{f.GetPackage(), f.GetVersion(), f.GetId(), f.GetSeverity(), f.GetSummary(), f.GetFixed(), f.GetEcosystem()})
	}
	for _, u := range audit.GetUpgrades() {
		list := &out.SafeOverride
		switch {
		case u.GetFixed() == "":
			list = &out.NoFix
		case u.GetEcosystem() == python:
			list = &out.Manual
		case u.GetPrerelease():
			list = &out.Prerelease
		case u.GetBreaking():
			list = &out.Breaking
		case u.GetDirect():
			list = &out.Safe
		}
		*list = append(*list, upgradeJSON{u.GetPackage(), u.GetVersion(), u.GetFixed(), u.GetEcosystem()})
	}
	return out
}
