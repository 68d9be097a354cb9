package menu

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
)

func project(folder, state string) *api.Project {
	return &api.Project{Sandbox: &api.Sandbox{Project: folder, State: state, Network: "log", Driver: "vz"}}
}

func connected(projects ...*api.Project) State {
	return State{Version: "1.0.0", Home: "/Users/ada", Helper: Helper{Connection: Connected, Overview: &api.Overview{Version: "1.0.0", Projects: projects}}}
}

// outline writes what the user sees. What cannot be clicked is in brackets.
func outline(items []Item, indent string) string {
	var text strings.Builder
	for _, item := range items {
		title := item.Title
		switch {
		case item.Hidden:
			continue
		case item.Separator:
			title = "--"
		case item.Disabled:
			title = "[" + title + "]"
		case item.Checked:
			title += " ✓"
		}
		text.WriteString(indent + title + "\n" + outline(item.Children, indent+"  "))
	}
	return text.String()
}

func TestTheWholeMenu(t *testing.T) {
	shop := project("/Users/ada/code/shop", "running")
	shop.Sandbox.Network, shop.Sandbox.Commands, shop.Sandbox.Ports = "deny", 1, []uint32{3000}
	shop.Blocked = []*api.BlockedHost{
		{Host: "db.example.com", Port: 5432, Allow: "10.0.0.5:5432"},
		{Host: "ads.example.com", Port: 443, Rule: "deny ads.example.com"},
		{Host: "api.example.com", Port: 443, Package: "left-pad@1.3.0", Allow: "api.example.com:443"},
	}
	shop.Secrets = []*api.ProjectSecret{{Name: "API_KEY", Hosts: []string{"api.example.com"}, Approved: true}, {Name: "OTHER", Hosts: []string{"example.org"}}}
	shop.Held = []*api.ChangeSummary{{Count: 1, Changes: &api.ChangeSet{Id: "k3f9", Command: "npm ci", Files: []*api.ChangedFile{{Path: []byte(".husky"), Change: "added", Folder: true}}}}}
	shop.Recent = []*api.ChangeSummary{{Count: 12, Changes: &api.ChangeSet{Id: "a7c2", Command: "npm run build", Files: []*api.ChangedFile{{Path: []byte("a.js"), Change: "modified"}}}}}
	state := connected(shop)
	state.StartsAtLogin = true
	state.Questions = []*api.Question{{Id: "q", Kind: "network", Project: root(shop), Command: "npm install", Host: "cdn.example.com", Port: 443}}
	const want = `[1 sandbox is running]
1 Question Is Waiting
  Connect to cdn.example.com:443?
    [Project: ~/code/shop]
    [Command: npm install]
    --
    Deny
    Allow Once
    Always for This Project
Held Changes (1)
  shop: npm ci — 1 change
    Review and Apply…
    Discard
    --
    [added .husky/]
--
shop — running
  [~/code/shop]
  [1 command in a virtual machine]
  --
  [Network: allowed hosts only]
  Allow
  Log
  Ask
  Deny ✓
  Off
  --
  Ports (1)
    Open localhost:3000
  Blocked Hosts (3)
    Allow 10.0.0.5:5432 for db.example.com
    Allow api.example.com:443 — from left-pad@1.3.0
    [ads.example.com:443 — deny ads.example.com]
  Secrets (2)
    Revoke API_KEY for api.example.com
    [OTHER for example.org — asks first]
  Held Changes (1)
    npm ci — 1 change
      Review and Apply…
      Discard
      --
      [added .husky/]
  Recent Changes (1)
    npm run build — 12 changes
      Show Diff and Hosts…
      Undo
      --
      [modified a.js]
      [and 11 more]
  --
  Pause
  Stop
  --
  Show Log
  Show Commands
  Show Rules
  Show Stopped Packages
--
Open Log Viewer
Start at Login ✓
--
Quit
`
	if got := outline(Build(state).Items, ""); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEachStateHasItsIconAndWords(t *testing.T) {
	with := func(s State, edit func(*State)) State { edit(&s); return s }
	broken := func(state string) *api.Project {
		p := project("/a", state)
		p.Problem = &api.Notice{Text: "line 3 of .fend.toml", Hint: "mend it"}
		return p
	}
	failure := &Failure{What: "Could Not Pause", Cause: "it is gone", Remedy: "try again"}
	for _, c := range []struct {
		state State
		icon  Icon
		shows string
	}{
		{State{}, Idle, "[Starting…]\n--"},
		{State{Helper: Helper{Connection: NotRunning}}, Idle, "[The helper is not running]\nStart Helper\n--"},
		{State{Helper: Helper{Connection: NotRunning, Trouble: failure}}, Attention, "[it is gone]"},
		{connected(), Idle, "No projects yet"},
		{with(connected(), func(s *State) { s.Version = "0.9.0" }), Idle, "[The helper is version 1.0.0, and this app 0.9.0]"},
		{with(connected(), func(s *State) { s.OffersCommand = true }), Idle, "Put fend on the PATH…"},
		{with(connected(), func(s *State) { s.Failure = failure }), Attention, "Could Not Pause\n  [it is gone]\n  [try again]\n  Dismiss"},
		{connected(project("/a", "stopped")), Idle, "[Pause]\n  [Stop]"},
		{connected(project("/a", "paused")), Idle, "--\n  Resume\n  Stop"},
		{connected(project("/a", "running"), project("/b", "running")), Running, "2 sandboxes are running"},
		{connected(broken("running")), Attention, "[line 3 of .fend.toml]\n    [mend it]"},
		{connected(broken("stopped")), Idle, "Its Settings Cannot Be Read"},
		{with(connected(), func(s *State) { s.Questions = []*api.Question{{Id: "q"}} }), Attention, "1 Question Is Waiting"},
	} {
		m := Build(c.state)
		if got := outline(m.Items, ""); m.Icon != c.icon || !strings.Contains(got, c.shows) {
			t.Errorf("want icon %d and %q, got icon %d and\n%s", c.icon, c.shows, m.Icon, got)
		}
	}
}

func TestProjectsOfOneNameAreToldApart(t *testing.T) {
	names := Names(connected(project("/work/shop/web", ""), project("/work/blog/web", ""), project("/work/api", "")).Overview)
	if got := fmt.Sprint(names); got != "map[/work/api:api /work/blog/web:blog/web /work/shop/web:shop/web]" {
		t.Error(got)
	}
}

func TestRunningProjectsStayAtTheTopLevel(t *testing.T) {
	var projects []*api.Project
	for i := range 100 {
		projects = append(projects, project(fmt.Sprintf("/p%02d", i), "stopped"))
	}
	projects[99].Sandbox.State = "running"
	got := outline(Build(connected(projects...)).Items, "")
	for _, want := range []string{"\np06 — stopped\n", "\np99 — running\n", "\nOther Projects\n  p07 — stopped\n", "\n  [and 72 more]\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("the menu lacks %q", want)
		}
	}
}

func TestALongHostShowsWhoseItIs(t *testing.T) {
	host := "trusted.example.com." + strings.Repeat("x.", 100) + "evil.example"
	p := project("/a", "running")
	p.Blocked = []*api.BlockedHost{{Host: host, Port: 443, Allow: host + ":443"}}
	if got := blockedItems(p)[0].Title; !strings.HasSuffix(got, ".evil.example:443") || strings.Contains(got, "trusted") {
		t.Errorf("the item is %q", got)
	}
	if got := PromptFor(&api.Question{Kind: "network", Host: host, Port: 443}, "").Text(); !strings.HasPrefix(strings.ReplaceAll(got, "\n", ""), "Connect to "+host+":443?") {
		t.Errorf("the dialog has %q", got)
	}
}

func TestEachKindOfQuestionSaysWhatItsAnswersMean(t *testing.T) {
	for kind, want := range map[string][]string{
		"network":        {"Connect to api.example.com:443?", "Package: pad@1.0.0", "Allow Once ANSWER_ONCE", "Always for This Project ANSWER_ALWAYS"},
		"secret":         {"Send your secret TOKEN to api.example.com:443?", "Always for This Project ANSWER_ALWAYS"},
		"registry_write": {"Write to the registry", "Request: PUT /pad", "Always for This Command ANSWER_ALWAYS"},
		"audit":          {"known problems?", "pad@1.0.0 (critical): bad", "and 2 more", "[{Install Anyway ANSWER_ONCE}]"},
		"browser":        {"Open api.example.com:443 in your browser?", "Page: https://api.example.com/login", "[{Open Page ANSWER_ONCE}]"},
		"future":         {"newer version", "[]"},
	} {
		p := PromptFor(&api.Question{
			Kind: kind, Host: "api.example.com", Port: 443, Package: "pad@1.0.0", Secret: "TOKEN", Request: "PUT /pad", Url: "https://api.example.com/login",
			Findings: slices.Repeat([]*api.Finding{{Package: "pad", Version: "1.0.0", Severity: "critical", Summary: "bad"}}, 8),
		}, "")
		for _, part := range want {
			if got := p.Text() + fmt.Sprint(p.Grants); !strings.Contains(got, part) {
				t.Errorf("%s: want %q in %q", kind, part, got)
			}
		}
	}
}
