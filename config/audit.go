package config

import (
	"fmt"
	"slices"
	"strings"
)

// The audit levels, from loosest to strictest.
const (
	AuditOff      = "off"
	AuditWarn     = "warn"
	AuditStandard = "standard"
	AuditStrict   = "strict"
)

var (
	auditLevels = []string{AuditOff, AuditWarn, AuditStandard, AuditStrict}
	severities  = []string{"malware", "critical", "high", "medium", "low"}
)

// Audit is how installs are checked against known advisories.
type Audit struct {
	Level string
	// Block and Prompt are as they were set; see [Audit.Blocks] and [Audit.Prompts].
	Block, Prompt Severities
	// AutoApproveInCI answers the audit's question with a yes where CI is set.
	AutoApproveInCI bool
	// Rebuild is false if install scripts are not to run at all.
	Rebuild                         bool
	FixOnInstall, IncludePrerelease bool
}

func defaultAudit() Audit {
	return Audit{Level: AuditStandard, Block: Severities{"malware"}, Prompt: Severities{"critical"}, Rebuild: true}
}

// Severities is a set of severities, worst first.
type Severities []string

func (s Severities) String() string { return "[" + strings.Join(s, ", ") + "]" }

// Blocks reports whether a finding of that severity stops an install.
func (a Audit) Blocks(severity string) bool {
	if a.Level == AuditStrict && slices.Contains(severities[:3], severity) {
		return true
	}
	return a.enforces() && slices.Contains(a.Block, severity)
}

// Prompts reports whether the user is asked about a finding that does not block.
func (a Audit) Prompts(severity string) bool {
	return a.enforces() && slices.Contains(a.Prompt, severity)
}

func (a Audit) enforces() bool { return a.Level == AuditStandard || a.Level == AuditStrict }

func parseSeverities(raw any) (Severities, error) {
	items, ok := raw.([]any)
	if !ok {
		return nil, wrongType(raw, "a list", `["malware", "critical"]`)
	}
	var named []string
	for _, item := range items {
		severity, err := oneOf(severities...)(item)
		if err != nil {
			return nil, err
		}
		named = append(named, severity)
	}
	return slices.DeleteFunc(slices.Clone(severities), func(s string) bool { return !slices.Contains(named, s) }), nil
}

func widensAuditLevel(user *Config, level string) string {
	if slices.Index(auditLevels, level) >= slices.Index(auditLevels, user.Audit.Level) {
		return ""
	}
	return fmt.Sprintf("loosen the audit of installs from %s to %s", user.Audit.Level, level)
}

func widensBlock(user *Config, block Severities) string {
	return leavesOut(user.Audit.Block, block, "let an install go on despite findings that are ")
}

func widensPrompt(user *Config, prompt Severities) string {
	return leavesOut(user.Audit.Prompt, prompt, "not ask you about findings that are ")
}

func leavesOut(users, projects Severities, effect string) string {
	missing := slices.DeleteFunc(slices.Clone(users), func(s string) bool { return slices.Contains(projects, s) })
	if len(missing) == 0 {
		return ""
	}
	return effect + strings.Join(missing, " or ")
}

func widensAutoApprove(user *Config, approve bool) string {
	if !approve || user.Audit.AutoApproveInCI {
		return ""
	}
	return "answer the audit's questions with a yes where CI is set"
}

func widensRebuild(user *Config, rebuild bool) string {
	if !rebuild || user.Audit.Rebuild {
		return ""
	}
	return "run install scripts, which you have turned off"
}
