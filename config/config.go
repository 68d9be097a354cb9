// Package config works out a project's settings from layers: defaults, the user's config.toml, the
// project's .fend.toml, and the project's settings on the host. Start with [Load].
//
// A project's own files arrive with a clone, so whatever in them would widen the
// boundary stays out of the result until [Trust] has approved that very value.
package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/fend-dev/fend/ecosystem/userconfig"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/project"
)

const (
	userFile = "config.toml"

	defaultCPUs   = 2
	defaultMemory = 2 * units.GB
)

// Sources says where the layers are.
type Sources struct {
	// FendHome holds config.toml.
	FendHome string
	// Root is the project, and StateDir its folder on the host. Either may be empty.
	Root, StateDir string
	// Env is the caller's environment.
	Env environ.Env
}

// Config is what applies. It holds no credential of the user's npm configuration.
type Config struct {
	Host Host
	VM   VM
	// Node, Bun and Python are the keys of [runtime] as they were written, or empty.
	Node, Bun, Python   string
	NodeLayer, BunLayer Layer
	// Packages are Debian's, to add to the image.
	Packages []string
	// Env names more variables to forward.
	Env []string
	// Secrets names those that every command but an install gets a placeholder for.
	Secrets  []string
	Network  Network
	Registry userconfig.Registry
	Files    Files
	Ports    Ports
	Watch    Watch
	Audit    Audit
	// ReleaseAge is audit.min_age and audit.min_age_exclude.
	ReleaseAge ReleaseAge
	// Untrusted lists the settings in the project's files that are ignored until `fend trust` approves them.
	Untrusted []Widening
	// Notices tell of other settings that have no effect. They are safe to print.
	Notices []facts.Fact

	npmrc      []byte
	registries []netpolicy.Rule
	sources    []userconfig.RegistrySource
}

// Host is the table that only the user can set. An empty mirror is the default one.
type Host struct {
	// Isolation is "auto", "vm" or "process".
	Isolation                         string
	IdlePause, IdleStop, LogRetention time.Duration
	// GuestTimeout is how long a guest may take to boot, or to answer.
	GuestTimeout                     time.Duration
	OSVURL, NodeMirror, DebianMirror string
	// UndoRetention and UndoSize, in bytes, limit the old contents that are kept for undo.
	UndoRetention time.Duration
	UndoSize      int64
	// ImageRefresh is the age at which an image is rebuilt. Zero is "off".
	ImageRefresh time.Duration
}

// VM is the size of a sandbox. Memory and Disk are in bytes.
type VM struct {
	CPUs         int
	Memory, Disk int64
}

// Layer is where a value was set. A greater layer wins.
type Layer uint8

// The layers, weakest first.
const (
	LayerDefault Layer = iota
	LayerUser
	LayerProject
	LayerSettings
)

// String returns the layer as the user knows it.
func (l Layer) String() string {
	return [...]string{"default", userFile, project.ConfigFile, facts.NetCommand}[l]
}

// Load reads the layers afresh. An error names the file, the line and a remedy.
func Load(s Sources) (*Config, error) {
	c := &Config{
		Host: Host{
			Isolation: "auto", IdlePause: 5 * time.Minute, IdleStop: 30 * time.Minute, GuestTimeout: 30 * time.Second,
			LogRetention: 30 * units.Day, OSVURL: "https://api.osv.dev", UndoRetention: 7 * units.Day, UndoSize: 2 * units.GB,
			ImageRefresh: 30 * units.Day,
		},
		VM:         VM{CPUs: defaultCPUs, Memory: defaultMemory, Disk: 32 * units.GB},
		Network:    Network{Mode: netpolicy.ModeAsk, Install: netpolicy.ModeAsk, Builtin: true},
		Audit:      defaultAudit(),
		ReleaseAge: ReleaseAge{Min: defaultMinAge},
		Ports:      Ports{Forward: true},
		Watch:      Watch{Mode: "auto", PollInterval: 500 * time.Millisecond},
	}
	if err := c.loadUser(s); err != nil {
		return nil, err
	}
	if s.Root != "" {
		if err := c.loadProject(s); err != nil {
			return nil, err
		}
		c.noticeOddPatterns(s.Root)
	}
	settings, err := readSettings(s.StateDir)
	if err != nil {
		return nil, err
	}
	c.Network.apply(settings)
	return c, nil
}

func (c *Config) loadUser(s Sources) error {
	if err := c.checkName(s.FendHome, userFile); err != nil {
		return err
	}
	path := filepath.Join(s.FendHome, userFile)
	text, err := textfile.LoadSettingsText(path)
	if err != nil {
		return err
	}
	fromFile, err := parseFile(path, text, LayerUser)
	if err != nil {
		return err
	}
	fromEnv, err := parseEnv(s.Env)
	if err != nil {
		return err
	}
	for _, a := range append(fromFile, fromEnv...) {
		a.apply(c, LayerUser)
	}
	return c.loadUserNpm(s)
}

func (c *Config) loadProject(s Sources) error {
	if err := c.checkName(s.Root, project.ConfigFile); err != nil {
		return err
	}
	text, err := readProjectText(s.Root, project.ConfigFile)
	if err != nil {
		return err
	}
	assignments, err := parseFile(filepath.Join(s.Root, project.ConfigFile), text, LayerProject)
	if err != nil {
		return err
	}
	approved, err := readApprovals(s.StateDir)
	if err != nil {
		return err
	}
	// Compare each value with the user's own settings alone, so that approving one value never changes
	// whether another needs approval.
	user := *c
	gate := trustGate{config: c, approved: approved, refused: map[approval]bool{}}
	for _, a := range assignments {
		effect := ""
		if a.widens != nil {
			effect = a.widens(&user)
		}
		if effect == "" || gate.admits(Widening{File: project.ConfigFile, Key: a.key, Value: a.value, Effect: effect}) {
			a.apply(c, LayerProject)
		}
	}
	c.loadProjectNpm(s.Root, gate)
	return nil
}

func (c *Config) notice(fact facts.Fact) { c.Notices = append(c.Notices, fact) }

// parseEnv reads the FEND_* variables that stand for the keys of [host].
func parseEnv(env environ.Env) ([]assignment, error) {
	var all []assignment
	for _, k := range keys {
		if name := k.variable(); name != "" && env[name] != "" {
			a, err := k.read(env[name])
			if err != nil {
				return nil, hint.Wrap(fmt.Errorf("%s: %w", name, err), "%s", cmp.Or(hint.Of(err), "correct or unset the variable"))
			}
			all = append(all, a)
		}
	}
	return all, nil
}
