// Package menutest makes up states of the menu for property tests, hostile names included.
package menutest

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/menu"
)

// Check runs a property from a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}

// The alphabet is small, so that names often meet.
var names = rapid.SampledFrom([]string{
	"web", "Web", "api.example.com", "", " ", "-e", "a_b", "<b>x</b>&", "two\nlines", "\u202emoc.live", "\x1b[2J", "\xff", "\u2028",
	strings.Repeat("long", 100) + "1", strings.Repeat("long", 100) + "2", strings.Repeat("\x00", 99),
})

// Project makes up the project at root.
func Project(t *rapid.T, root string) *api.Project {
	name := func() string { return names.Draw(t, "name") }
	few := func() int { return rapid.SampledFrom([]int{0, 0, 1, 3, 20}).Draw(t, "count") }
	p := &api.Project{Sandbox: &api.Sandbox{
		Project: root, Commands: int32(few()),
		State:   rapid.SampledFrom([]string{"running", "paused", "stopped"}).Draw(t, "state"),
		Network: rapid.SampledFrom([]string{"allow", "log", "ask", "deny", "off", ""}).Draw(t, "mode"),
	}}
	for i := range few() {
		p.Sandbox.Ports = append(p.Sandbox.Ports, uint32(3000+i))
	}
	for range few() {
		p.Blocked = append(p.Blocked, &api.BlockedHost{Host: name(), Port: 443, Package: name(), Rule: name(), Allow: name()})
	}
	for range few() {
		p.Secrets = append(p.Secrets, &api.ProjectSecret{Name: name(), Hosts: []string{name()}, Approved: few() > 0})
	}
	for _, list := range []*[]*api.ChangeSummary{&p.Held, &p.Recent} {
		for i := range rapid.SampledFrom([]int{0, 0, 0, 2}).Draw(t, "commands") {
			changes := &api.ChangeSet{Id: fmt.Sprint(i), Command: name()}
			for range few() {
				changes.Files = append(changes.Files, &api.ChangedFile{Path: []byte(name()), Change: "added"})
			}
			*list = append(*list, &api.ChangeSummary{Changes: changes, Count: int64(len(changes.Files))})
		}
	}
	if few() > 3 {
		p.Problem = &api.Notice{Text: name(), Hint: name()}
	}
	return p
}

// Questions makes up the questions that wait.
func Questions(t *rapid.T) (questions []*api.Question) {
	name := func() string { return names.Draw(t, "name") }
	for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 20), 0, 12, rapid.ID).Draw(t, "questions") {
		questions = append(questions, &api.Question{
			Id: fmt.Sprint(id), Kind: rapid.SampledFrom([]string{"network", "secret", "audit", "registry_write", "future"}).Draw(t, "kind"),
			Project: name(), Command: name(), Process: name(), Package: name(), Host: name(), Secret: name(), Request: name(),
			Findings: []*api.Finding{{Package: name(), Severity: name(), Summary: name()}},
		})
	}
	return questions
}

// State makes up a state in which the helper is connected.
func State(t *rapid.T) menu.State {
	s := menu.State{Helper: menu.Helper{Connection: menu.Connected, Overview: &api.Overview{}, Questions: Questions(t)}}
	roots := rapid.Custom(func(t *rapid.T) string {
		return "/" + strings.Join(rapid.SliceOfN(names, 1, 6).Draw(t, "folders"), "/")
	})
	for _, root := range rapid.SliceOfNDistinct(roots, 0, 40, rapid.ID).Draw(t, "roots") {
		s.Overview.Projects = append(s.Overview.Projects, Project(t, root))
	}
	if rapid.Bool().Draw(t, "failed") {
		s.Failure = &menu.Failure{What: "Could Not", Cause: names.Draw(t, "cause")}
	}
	return s
}
