package tools

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/secrets/agents"
)

// A Want is what the user has asked for. An update asks for the same again.
type Want struct {
	Package string `json:"package"`
	// Versions is a version, a range or a tag.
	Versions string `json:"wanted"`
	// AllowScripts runs install scripts, whatever the user's settings of npm say.
	AllowScripts bool `json:"allow_scripts,omitempty"`
	// Implicit marks an agent that was added by its first use. It gets no shim.
	Implicit bool `json:"implicit,omitempty"`
}

const (
	latest  = "latest"
	maxWant = 214
)

// npm takes other spellings for a folder, a URL or another package's alias, which the audit could not name.
var (
	packageName = regexp.MustCompile(`^(@[A-Za-z0-9][\w.-]*/[\w.-]+|[A-Za-z0-9][\w.-]*)$`)
	versions    = regexp.MustCompile(`^[\w^~<>=*][\w.^~<>=*|+ -]*$`)
	archiveName = regexp.MustCompile(`(?i)\.(tgz|tar\.gz|tar)$`)
)

// ParseWant reads PACKAGE[@VERSION]. An agent's name stands for its package.
func ParseWant(text string) (Want, error) {
	w := Want{Package: text, Versions: latest}
	if at := strings.LastIndexByte(text, '@'); at > 0 {
		w.Package, w.Versions = text[:at], cmp.Or(text[at+1:], latest)
	}
	if agent := agents.Named(w.Package); agent != nil {
		w.Package = agent.Package
	}
	if !w.isValid() {
		err := fmt.Errorf("%q is not a package in an npm registry", safetext.Line(text, maxWant))
		return Want{}, hint.Wrap(err, "write a name, as in wrangler, wrangler@4 or @scope/name@1.2.3; a folder, a URL or an alias cannot be a tool")
	}
	return w, nil
}

func (w Want) isValid() bool {
	return len(w.String()) <= maxWant && packageName.MatchString(w.Package) && versions.MatchString(w.Versions) && !archiveName.MatchString(w.String())
}

func (w Want) String() string {
	if w.Versions == latest {
		return w.Package
	}
	return w.Package + "@" + w.Versions
}

// Agent returns the coding agent that the package is, or nil.
func (w Want) Agent() *agents.Agent { return agents.InPackage(w.Package) }

// RunsScripts reports whether the install overrules the settings that forbid scripts.
func (w Want) RunsScripts() bool { return w.AllowScripts || w.Agent() != nil && w.Agent().NeedsScript }

// MountName is the name under which a sandbox shows the tool's layer.
func (w Want) MountName() string { return strings.Replace(w.Package, "/", "+", 1) }
