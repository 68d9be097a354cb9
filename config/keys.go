package config

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/netpolicy"
)

// keys is every key of config.toml and .fend.toml. One entry gives a key its
// parsing, its errors, its place in the layers, and its need for trust.
var keys = []key{
	list("env", parseVariable, func(c *Config, v string, _ Layer) { addOnce(&c.Env, v) }, widensEnv),
	list("secrets", parseSecret, func(c *Config, v string, _ Layer) { addOnce(&c.Secrets, v) }, widensSecrets),
	scalar("runtime.node", parseVersion, func(c *Config, v string, l Layer) { c.Node, c.NodeLayer = v, l }, nil),
	scalar("runtime.bun", parseVersion, func(c *Config, v string, l Layer) { c.Bun, c.BunLayer = v, l }, nil),
	scalar("runtime.python", parseVersion, func(c *Config, v string, _ Layer) { c.Python = v }, nil),
	list("runtime.packages", parsePackage, func(c *Config, v string, _ Layer) { addOnce(&c.Packages, v) }, nil),

	scalar("vm.cpus", parseCPUs, func(c *Config, v int, _ Layer) { c.VM.CPUs = v }, widensCPUs),
	scalar("vm.memory", sizeBetween(128*units.MB, units.TB), func(c *Config, v size, _ Layer) { c.VM.Memory = int64(v) }, widensMemory),
	scalar("vm.disk", sizeBetween(32*units.MB, 8*units.TB), func(c *Config, v size, _ Layer) { c.VM.Disk = int64(v) }, nil),

	scalar("network.mode", parseMode, func(c *Config, v netpolicy.Mode, l Layer) { c.Network.setMode(v, l) }, widensMode),
	scalar("network.install", parseMode, func(c *Config, v netpolicy.Mode, l Layer) { c.Network.setInstall(v, l) }, widensInstall),
	list("network.allow", parseRule, func(c *Config, v netpolicy.Rule, l Layer) { c.Network.Allow = append(c.Network.Allow, Rule{v, l}) }, widensAllow),
	list("network.allow_read", parseReadRule, func(c *Config, v netpolicy.PathRule, l Layer) { c.Network.addRead(v, l) }, widensAllowRead),
	scalar("network.builtin", parseBool, func(c *Config, v bool, _ Layer) { c.Network.Builtin = v }, widensBuiltin),
	list("network.deny", parseRule, func(c *Config, v netpolicy.Rule, l Layer) { c.Network.Deny = append(c.Network.Deny, Rule{v, l}) }, nil),

	list("files.deny_read", parsePattern, func(c *Config, v string, _ Layer) { addOnce(&c.Files.DenyRead, v) }, nil),
	list("files.deny_write", parsePattern, func(c *Config, v string, _ Layer) { addOnce(&c.Files.DenyWrite, v) }, nil),
	list("files.allow_write", parsePattern, func(c *Config, v string, _ Layer) { addOnce(&c.Files.AllowWrite, v) }, widensAllowWrite),
	scalar("files.allow_git", parseBool, func(c *Config, v bool, _ Layer) { c.Files.AllowGit = v }, widensAllowGit),
	list("files.private", parsePrivate, func(c *Config, v string, _ Layer) { addOnce(&c.Files.Private, v) }, nil),

	scalar("ports.forward", parseBool, func(c *Config, v bool, _ Layer) { c.Ports.Forward = v }, widensForward),
	scalar("watch.mode", oneOf("auto", "native", "polling"), func(c *Config, v string, _ Layer) { c.Watch.Mode = v }, nil),
	scalar("watch.poll_interval_ms", parsePollInterval, func(c *Config, v time.Duration, _ Layer) { c.Watch.PollInterval = v }, nil),

	scalar("host.isolation", oneOf("auto", "vm", "process"), func(c *Config, v string, _ Layer) { c.Host.Isolation = v }, nil),
	scalar("host.idle_pause", parseDuration, func(c *Config, v time.Duration, _ Layer) { c.Host.IdlePause = v }, nil),
	scalar("host.idle_stop", parseDuration, func(c *Config, v time.Duration, _ Layer) { c.Host.IdleStop = v }, nil),
	scalar("host.guest_timeout", parseDuration, func(c *Config, v time.Duration, _ Layer) { c.Host.GuestTimeout = v }, nil),
	scalar("host.log_retention", parseDuration, func(c *Config, v time.Duration, _ Layer) { c.Host.LogRetention = v }, nil),
	scalar("host.undo_retention", parseDuration, func(c *Config, v time.Duration, _ Layer) { c.Host.UndoRetention = v }, nil),
	scalar("host.undo_size", sizeBetween(units.MB, 8*units.TB), func(c *Config, v size, _ Layer) { c.Host.UndoSize = int64(v) }, nil),
	scalar("host.image_refresh", parseImageRefresh, func(c *Config, v MinAge, _ Layer) { c.Host.ImageRefresh = time.Duration(v) }, nil),
	scalar("host.osv_url", parseServer, func(c *Config, v string, _ Layer) { c.Host.OSVURL = v }, nil),
	scalar("host.node_mirror", parseServer, func(c *Config, v string, _ Layer) { c.Host.NodeMirror = v }, nil),
	scalar("host.debian_mirror", parseServer, func(c *Config, v string, _ Layer) { c.Host.DebianMirror = v }, nil),

	scalar("audit.level", oneOf(auditLevels...), func(c *Config, v string, _ Layer) { c.Audit.Level = v }, widensAuditLevel),
	scalar("audit.block", parseSeverities, func(c *Config, v Severities, _ Layer) { c.Audit.Block = v }, widensBlock),
	scalar("audit.prompt", parseSeverities, func(c *Config, v Severities, _ Layer) { c.Audit.Prompt = v }, widensPrompt),
	scalar("audit.auto_approve_in_ci", parseBool, func(c *Config, v bool, _ Layer) { c.Audit.AutoApproveInCI = v }, widensAutoApprove),
	scalar("audit.rebuild", parseBool, func(c *Config, v bool, _ Layer) { c.Audit.Rebuild = v }, widensRebuild),
	scalar("audit.fix_on_install", parseBool, func(c *Config, v bool, _ Layer) { c.Audit.FixOnInstall = v }, nil),
	scalar("audit.include_prerelease", parseBool, func(c *Config, v bool, _ Layer) { c.Audit.IncludePrerelease = v }, nil),
	scalar("audit.min_age", parseMinAge, func(c *Config, v MinAge, _ Layer) { c.ReleaseAge.Min = v }, widensMinAge),
	list("audit.min_age_exclude", parseAgeExclude, func(c *Config, v string, _ Layer) { addOnce(&c.ReleaseAge.Exclude, v) }, widensAgeExclude),
}

type key struct {
	name string
	// isList is true if the value is a list, whose items are read and trusted one by one.
	isList bool
	read   func(value any) (assignment, error)
}

// assignment is one valid value of a key, or one item of a list.
type assignment struct {
	key, value string
	apply      func(*Config, Layer)
	// widens, unless nil, says how the value goes beyond what the user has, or is "".
	widens func(user *Config) string
}

func scalar[T any](name string, parse func(any) (T, error), set func(*Config, T, Layer), widens func(*Config, T) string) key {
	return key{name: name, read: func(raw any) (assignment, error) {
		value, err := parse(raw)
		a := assignment{key: name, value: fmt.Sprint(value), apply: func(c *Config, l Layer) { set(c, value, l) }}
		if widens != nil {
			a.widens = func(user *Config) string { return widens(user, value) }
		}
		return a, err
	}}
}

func list[T any](name string, parse func(any) (T, error), add func(*Config, T, Layer), widens func(*Config, T) string) key {
	k := scalar(name, parse, add, widens)
	k.isList = true
	return k
}

// variable returns the name under which the environment may set k, or "".
func (k key) variable() string {
	if name, ok := strings.CutPrefix(k.name, "host."); ok {
		return "FEND_" + strings.ToUpper(name)
	}
	return ""
}

func addOnce(list *[]string, item string) {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

func parseImageRefresh(raw any) (MinAge, error) {
	return fromString(raw, `"30d" or "off"`, ParseMinAge)
}

func widensEnv(user *Config, name string) string {
	if slices.Contains(user.Env, name) {
		return ""
	}
	return "pass your variable " + name + " to every command"
}

func widensSecrets(user *Config, name string) string {
	if slices.Contains(user.Secrets, name) {
		return ""
	}
	return "give every command but installs a placeholder for your secret " + name + ", which asks before its first use"
}

func widensCPUs(user *Config, cpus int) string {
	if cpus <= max(user.VM.CPUs, defaultCPUs, runtime.NumCPU()/2) {
		return ""
	}
	return fmt.Sprintf("give the sandbox %d CPUs, more than half of this machine's", cpus)
}

func widensMemory(user *Config, memory size) string {
	if int64(memory) <= max(user.VM.Memory, defaultMemory, hostMemory()/2) {
		return ""
	}
	return fmt.Sprintf("give the sandbox %v of memory, more than half of this machine's", memory)
}
