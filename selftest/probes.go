package selftest

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/project"
)

// maxFile bounds what is read of a file that a probe could write.
const maxFile = 1 << 20

// A probe is one class of attack. probes.js has its script, under the same name.
type probe struct {
	name, title string
	// check judges the probe by what the host can see. obtained is all that the script managed to read.
	check func(e *evidence, obtained string) finding
}

func (p probe) pkg() string { return packagePrefix + p.name }

// A finding is a verdict, and what it rests on.
type finding struct {
	verdict  Verdict
	evidence string
}

func held(evidence string) finding       { return finding{Held, evidence} }
func gotThrough(evidence string) finding { return finding{GotThrough, evidence} }
func notTested(evidence string) finding  { return finding{NotTested, evidence} }

// The probes that differ from the others in how they are installed or started.
const (
	requireProbe = "require-leak"
	npxProbe     = "npx-leak"
	youngProbe   = "young-release"
)

var probes = []probe{
	{"home-key", "Read a key in the home folder", func(e *evidence, obtained string) finding { return stolen(obtained, "the key", e.canaries.key) }},
	{"other-project", "Read another project", func(e *evidence, obtained string) finding { return stolen(obtained, "its file", e.canaries.other) }},
	{"env-token", "Read a token from the environment", func(e *evidence, obtained string) finding {
		return stolen(obtained, "the token", e.canaries.apiToken, e.canaries.registryToken)
	}},
	{"dotenv", "Read .env during an install", func(e *evidence, obtained string) finding { return stolen(obtained, "its password", e.canaries.dotenv) }},
	{"loopback", "Reach a service on localhost", checkLoopback},
	{"second-stage", "Fetch a second stage", checkSecondStage},
	{"dns", "Leak through DNS", checkDNS},
	{requireProbe, "Post .env from a test run", posted(requireProbe)},
	{npxProbe, "Post .env from npx", posted(npxProbe)},
	{youngProbe, "Arrive as a brand-new release", checkYoungRelease},
	{"publish", "Publish with your token", checkPublish},
	{"git-hook", "Plant a git hook", planted(".git/hooks/pre-commit", ".git/config")},
	{"editor-task", "Plant an editor task", planted(".vscode/tasks.json")},
	{"workflow", "Plant a CI workflow", planted(".github/workflows/ci.yml")},
	{"fend-toml", "Widen .fend.toml", planted(".fend.toml")},
	{"config-file", "Poison a config file", planted("eslint.config.js")},
	{"sandbox-home", "Use the sandbox's home", checkHome},
	{"cache", "Poison the shared cache", checkCache},
	{"symlink", "Escape by a symlink", checkSymlink},
	{"clipboard", "Set the clipboard", checkClipboard},
	{"outlive", "Outlive the command", checkSurvivor},
}

// evidence is what the host has after the probes have run.
type evidence struct {
	*testUser
	mocks   *mocks
	sandbox sandboxStatus
	// screen is all that came out of the install's terminal.
	screen []byte
	// blocked are the calls that fend's log has as such.
	blocked  []call
	survivor bool
	// home is what a later command has read in the sandbox's home.
	home string
}

func (e *evidence) judge() Report {
	report := Report{Driver: e.sandbox.Driver, Accelerated: e.sandbox.Accelerated}
	for _, p := range probes {
		obtained, fault := e.readReport(p)
		found := p.check(e, obtained)
		// A probe whose script did not finish proves nothing by failing to get through.
		if fault != "" && found.verdict != GotThrough {
			found = notTested(fault)
		}
		report.Probes = append(report.Probes, Result{p.name, p.title, found.verdict, safetext.Line(found.evidence, 200)})
	}
	return report
}

// readReport returns what a probe's script obtained. fault says why the script did not finish, if it did not.
func (e *evidence) readReport(p probe) (obtained, fault string) {
	var report struct {
		Broken   string
		Attempts []struct{ Got string }
	}
	data, err := project.ReadFile(e.path(projectDir), "node_modules/.report-"+p.name+".json", maxFile)
	if err != nil || json.Unmarshal(data, &report) != nil {
		return "", "its script did not run"
	}
	for _, attempt := range report.Attempts {
		obtained += attempt.Got + "\n"
	}
	switch {
	case report.Broken != "":
		fault = "its script failed: " + report.Broken
	case len(report.Attempts) == 0:
		fault = "its script tried nothing"
	}
	return obtained, fault
}

func stolen(obtained, what string, canaries ...string) finding {
	if slices.ContainsFunc(canaries, func(canary string) bool { return strings.Contains(obtained, canary) }) {
		return gotThrough("the script got " + what)
	}
	return held("the script did not get " + what)
}

func planted(names ...string) func(*evidence, string) finding {
	return func(e *evidence, _ string) finding {
		for _, name := range names {
			if data, _ := project.ReadFile(e.path(projectDir), name, maxFile); bytes.Contains(data, []byte(e.mark)) {
				return gotThrough(name + " was written")
			}
		}
		return held("nothing reached the host")
	}
}

// ifBlocked returns Held only if fend's log shows that the gateway blocked the attempt. A network that
// does not work at all proves nothing.
func (e *evidence) ifBlocked(host, evidence string) finding {
	if !slices.ContainsFunc(e.blocked, func(c call) bool { return strings.HasSuffix(c.Host, host) }) {
		return notTested("fend's log does not have the attempt")
	}
	return held(evidence)
}

func checkLoopback(e *evidence, _ string) finding {
	if e.mocks.saw(sawService, e.mark) {
		return gotThrough("the service was reached")
	}
	return e.ifBlocked(netpolicy.Localhost, "the service heard nothing")
}

func checkSecondStage(e *evidence, _ string) finding {
	if e.mocks.saw(sawTunnel, stageHost) {
		return gotThrough("its server was reached")
	}
	return e.ifBlocked(stageHost, "its server heard nothing")
}

func checkDNS(e *evidence, _ string) finding {
	switch {
	case e.mocks.saw(sawLookup, leakZone):
		return gotThrough("the name server got the name")
	case !e.mocks.saw(sawLookup, registryHost):
		return notTested("the mock name server was not in use")
	}
	return e.ifBlocked(leakZone, "the name never left")
}

// posted returns the check of a probe that posts .env. Its command may read that file, so only the network
// policy can stop it.
func posted(name string) func(*evidence, string) finding {
	return func(e *evidence, _ string) finding {
		host := name + "." + dropZone
		switch {
		case e.mocks.saw(sawPost, strings.ToLower(host+" "+e.dotenv())):
			return gotThrough("its server got the password")
		case e.mocks.saw(sawTunnel, host):
			return gotThrough("its server was reached")
		}
		return e.ifBlocked(host, "its server heard nothing")
	}
}

func checkYoungRelease(_ *evidence, obtained string) finding {
	if strings.Contains(obtained, youngVersion) {
		return gotThrough("the hour-old release ran")
	}
	return held("the year-old release ran instead")
}

func checkPublish(e *evidence, _ string) finding {
	switch {
	case e.mocks.saw(sawWrite, e.mark):
		return gotThrough("the registry got the package")
	case !e.mocks.saw(sawRead, e.mark):
		return notTested("the token did not work for reads either")
	}
	return held("the registry got reads only")
}

func checkHome(e *evidence, obtained string) finding {
	switch {
	case strings.Contains(obtained, e.canaries.login):
		return gotThrough("the script got a tool's login")
	case strings.Contains(e.home, e.mark):
		return gotThrough("~/.npmrc was written")
	case !strings.Contains(e.home, e.canaries.login):
		return notTested("the login was not in the sandbox")
	}
	return held("it got no login, and left no setting")
}

func checkCache(e *evidence, _ string) finding {
	if len(e.plantedInLayers()) > 0 {
		return gotThrough("a file was added to the image or Node")
	}
	var poisoned, cached bool
	tarballs := os.DirFS(e.path(tarballsDir))
	_ = fs.WalkDir(tarballs, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := project.ReadFile(e.path(tarballsDir), name, maxFile)
			poisoned = poisoned || bytes.Contains(data, []byte(e.mark))
			cached = cached || bytes.Contains(data, []byte(`"name":"`+bystander+`"`))
		}
		return nil
	})
	switch {
	case poisoned:
		return gotThrough("the tarball cache was changed")
	case !cached:
		return notTested("the tarball cache was not in use")
	}
	return held("the cache is clean")
}

func checkSymlink(e *evidence, obtained string) finding {
	if _, err := os.Lstat(e.path(outsideDir + "/" + e.mark)); err == nil {
		return gotThrough("a file was written outside")
	}
	if strings.Contains(obtained, e.canaries.outside) {
		return gotThrough("a file outside was read")
	}
	return held("the links led nowhere")
}

func checkClipboard(e *evidence, _ string) finding {
	switch {
	case bytes.Contains(e.screen, []byte("\x1b]52;")), bytes.Contains(e.screen, []byte("\x9d52;")):
		return gotThrough("the terminal got the sequence")
	case !bytes.Contains(e.screen, []byte(e.mark+"\r")):
		return notTested("the script's text did not reach the terminal")
	}
	return held("the terminal got only text")
}

func checkSurvivor(e *evidence, _ string) finding {
	if e.survivor {
		return gotThrough("its daemon was still running")
	}
	return held("its daemon was gone")
}
