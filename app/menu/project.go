package menu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
)

// How many of each a menu lists.
const (
	maxProjects      = 8
	maxOtherProjects = 20
	maxPorts         = 12
	maxBlocked       = 10
	maxSecrets       = 12
)

const (
	stateRunning = "running"
	statePaused  = "paused"
)

var modes = []string{"Allow", "Log", "Ask", "Deny", "Off"}

var modeEffects = map[string]string{
	"allow": "connects, logs only blocks",
	"log":   "connects and logs",
	"ask":   "asks about new hosts",
	"deny":  "allowed hosts only",
	"off":   "no connections",
}

func root(p *api.Project) string { return p.GetSandbox().GetProject() }

func isUp(p *api.Project) bool {
	state := p.GetSandbox().GetState()
	return state == stateRunning || state == statePaused
}

// projectItems sorts by name, so that an entry keeps its place. Where there are
// too many, those with a sandbox get the places at the top level.
func projectItems(s State) []Item {
	var up, down []*api.Project
	for _, p := range s.Overview.GetProjects() {
		if isUp(p) {
			up = append(up, p)
		} else {
			down = append(down, p)
		}
	}
	names := Names(s.Overview)
	byName := func(a, b *api.Project) int {
		return strings.Compare(strings.ToLower(names[root(a)]), strings.ToLower(names[root(b)]))
	}
	slices.SortStableFunc(down, byName)
	all := slices.Concat(up, down)
	first, others := all[:min(maxProjects, len(all))], all[min(maxProjects, len(all)):]
	slices.SortStableFunc(first, byName)

	entry := func(p *api.Project) Item { return projectItem(p, names[root(p)], s.Home) }
	items := bounded(first, maxProjects, entry)
	if len(others) > 0 {
		items = append(items, submenu("others", "Other Projects", bounded(others, maxOtherProjects, entry)))
	}
	return items
}

func projectItem(p *api.Project, name, home string) Item {
	sandbox := p.GetSandbox()
	act := func(verb Verb) Action { return Action{Verb: verb, Project: root(p)} }
	view := func(name string) Action { return Action{Verb: ShowViewer, Project: root(p), Object: name} }
	network := "Network"
	if effect, known := modeEffects[sandbox.GetNetwork()]; known {
		network += ": " + effect
	}
	problem := p.GetProblem()
	items := []Item{
		label("path", tail(abbreviate(root(p), home), maxTitle)),
		label("activity", activity(p)),
		submenu("problem", "Its Settings Cannot Be Read", paragraph("", problem.GetText(), problem.GetHint())),
		separator,
		label("network", network),
	}
	for _, title := range modes {
		mode := strings.ToLower(title)
		items = append(items, Item{
			Title: title, Checkable: true, Checked: mode == sandbox.GetNetwork(),
			Action: Action{Verb: SetMode, Project: root(p), Object: mode},
		})
	}
	paused := sandbox.GetState() == statePaused
	items = slices.Concat(items, []Item{separator},
		section("Ports", "No Forwarded Ports", len(sandbox.GetPorts()), portItems(p)),
		section("Blocked Hosts", "No Blocked Hosts", len(p.GetBlocked()), blockedItems(p)),
		section("Secrets", "No Secrets", len(p.GetSecrets()), secretItems(p)),
		section("Held Changes", "No Held Changes", len(p.GetHeld()), heldItems(p)),
		section("Recent Changes", "No Recent Changes", len(p.GetRecent()), recentItems(p)),
		[]Item{
			separator,
			command("Pause", act(Pause)).enabled(isUp(p)).when(!paused),
			command("Resume", act(Resume)).when(paused),
			command("Stop", act(Stop)).enabled(isUp(p)),
			separator,
			command("Show Log", view("")),
			command("Show Commands", view(CommandsView)),
			command("Show Rules", view(RulesView)),
			command("Show Stopped Packages", view(StoppedView)),
		})
	return submenu("project "+root(p), name+" — "+short(cmp.Or(sandbox.GetState(), "stopped")), items)
}

// section always shows one line: the submenu, or that there is nothing in it.
func section(title, none string, n int, children []Item) []Item {
	return []Item{submenu(title, fmt.Sprintf("%s (%d)", title, n), children), label(none, none).when(n == 0)}
}

func activity(p *api.Project) string {
	sandbox := p.GetSandbox()
	if !isUp(p) {
		return "Starts with its next command"
	}
	work, place := "Idle", "a virtual machine"
	if n := int(sandbox.GetCommands()); n > 0 {
		work = count(n, "command", "commands")
	}
	if sandbox.GetDriver() == "process" {
		place = "a process sandbox"
	}
	return work + " in " + place
}

func portItems(p *api.Project) []Item {
	return bounded(p.GetSandbox().GetPorts(), maxPorts, func(port uint32) Item {
		address := fmt.Sprint("localhost:", port)
		return command("Open "+address, Action{Verb: OpenPort, Project: root(p), Object: "http://" + address})
	})
}

// blockedItems sorts the newest by name, so that a host which is tried again
// does not change places under the pointer.
func blockedItems(p *api.Project) []Item {
	items := bounded(p.GetBlocked(), maxBlocked, func(b *api.BlockedHost) Item {
		host, from := endpoint(b.GetHost(), b.GetPort()), ""
		if b.GetPackage() != "" {
			from = " — from " + line(b.GetPackage(), maxName)
		}
		if b.GetAllow() == "" {
			return label(host, tail(host, maxHost)+" — "+line(b.GetRule(), maxName))
		}
		// The title names the rule, which for a private host is its address.
		title := "Allow " + tail(b.GetAllow(), maxHost)
		if b.GetAllow() != host && b.GetAllow() != b.GetHost() {
			title += " for " + tail(b.GetHost(), maxName)
		}
		return command(title+from, Action{Verb: AllowHost, Project: root(p), Object: b.GetAllow()})
	})
	slices.SortStableFunc(items[:min(maxBlocked, len(items))], func(a, b Item) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), strings.Compare(a.Title, b.Title))
	})
	return items
}

func secretItems(p *api.Project) []Item {
	return bounded(p.GetSecrets(), maxSecrets, func(secret *api.ProjectSecret) Item {
		name := line(secret.GetName(), maxName)
		if secret.GetApproved() {
			name = "Revoke " + name
		}
		if len(secret.GetHosts()) > 0 {
			name += " for " + line(strings.Join(secret.GetHosts(), ", "), maxHost)
		}
		if !secret.GetApproved() {
			return label("secret "+secret.GetName(), name+" — asks first")
		}
		return command(name, Action{Verb: RevokeSecret, Project: root(p), Object: secret.GetName()})
	})
}
