// Package menu says what the menu bar shows. It does no I/O: [Build] turns a
// [State] into items, and each item carries the [Action] that a click asks for.
package menu

import (
	"fmt"
	"slices"

	"github.com/fend-dev/fend/api"
)

// A Connection is the state of the app's connection to the helper.
type Connection int

// The states of the connection.
const (
	Connecting Connection = iota
	Connected
	NotRunning
)

// Helper is what is known of the helper.
type Helper struct {
	Connection Connection
	Overview   *api.Overview
	// Questions wait for the user, oldest first.
	Questions []*api.Question
	// Trouble is why a helper that may be running cannot be followed.
	Trouble *Failure
}

// A Failure is something that went wrong, in words for the user.
type Failure struct{ What, Cause, Remedy string }

// State is all that the menu depends on.
type State struct {
	Helper
	// Version is the app's, and Home is the user's home folder.
	Version, Home string
	StartsAtLogin bool
	// OffersCommand says that fend is not on the user's PATH.
	OffersCommand bool
	// Failure is that of the user's last action, until it is dismissed.
	Failure *Failure
}

// An Icon is one of three shapes.
type Icon int

// The icons.
const (
	Idle Icon = iota
	Running
	Attention
)

// A Menu is the icon and what opens under it.
type Menu struct {
	Icon    Icon
	Tooltip string
	Items   []Item
}

// An Item is a line of a menu. With neither an action nor children it is a label.
//
// A list that has separators keeps its length as the state changes, apart from
// the top level's projects: what does not apply is hidden. So an open menu
// stays open, and nothing that a sandbox does moves Pause or Stop.
type Item struct {
	// Key tells apart the labels and submenus of one list, whose titles may change.
	Key                string
	Title              string
	Separator, Hidden  bool
	Checkable, Checked bool
	Disabled           bool
	Action             Action
	Children           []Item
}

// An Action is what a click asks for. It names its object in full, so it means
// the same however late it arrives.
type Action struct {
	Verb Verb
	// Project is a root folder.
	Project string
	// Object is a mode, a rule, a URL, a secret's name, a view, or the id of a question or of changes.
	Object string
	Answer api.AnswerRequest_Answer
}

// A Verb is a kind of action. The zero value does nothing.
type Verb int

// The verbs.
const (
	SetMode Verb = iota + 1
	AllowHost
	OpenPort
	RevokeSecret
	Pause
	Resume
	Stop
	// ShowViewer shows every project if the action names none.
	ShowViewer
	ShowChanges
	Discard
	Undo
	Answer
	StartHelper
	EnableLogin
	DisableLogin
	InstallCommand
	Dismiss
	Quit
)

// The views of the log viewer. It shows the calls if none is named.
const (
	CommandsView = "commands"
	RulesView    = "rules"
	StoppedView  = "stopped"
)

// Build returns the menu for s.
func Build(s State) Menu {
	icon, status := summarize(s)
	version := s.Overview.GetVersion()
	items := []Item{
		label("status", status),
		label("version", fmt.Sprintf("The helper is version %s, and this app %s", short(version), s.Version)).
			when(s.Connection == Connected && version != s.Version),
		command("Start Helper", Action{Verb: StartHelper}).when(s.Connection == NotRunning),
		failureItem("trouble", s.Trouble),
		failureItem("failure", s.Failure, command("Dismiss", Action{Verb: Dismiss})),
		questionsItem(s),
		heldItem(s),
		separator,
	}
	if projects := projectItems(s); len(projects) > 0 {
		items = append(append(items, projects...), separator)
	}
	return Menu{Icon: icon, Tooltip: "fend: " + status, Items: append(items,
		command("Open Log Viewer", Action{Verb: ShowViewer}),
		command("Put fend on the PATH…", Action{Verb: InstallCommand}).when(s.OffersCommand),
		Item{Title: "Start at Login", Checkable: true, Action: Action{Verb: EnableLogin}}.when(!s.StartsAtLogin),
		Item{Title: "Start at Login", Checkable: true, Checked: true, Action: Action{Verb: DisableLogin}}.when(s.StartsAtLogin),
		separator,
		command("Quit", Action{Verb: Quit}),
	)}
}

func summarize(s State) (Icon, string) {
	icon, status := Idle, "No sandbox is running"
	running, needsUser := 0, len(s.Questions) > 0 || s.Failure != nil
	for _, project := range s.Overview.GetProjects() {
		if project.GetSandbox().GetState() == stateRunning {
			running++
		}
		needsUser = needsUser || len(project.GetHeld()) > 0 || (isUp(project) && project.GetProblem() != nil)
	}
	switch {
	case s.Connection == Connecting:
		status = "Starting…"
	case s.Trouble != nil:
		icon, status = Attention, "Not connected"
	case s.Connection == NotRunning:
		status = "The helper is not running"
	case running > 0:
		icon, status = Running, count(running, "sandbox is", "sandboxes are")+" running"
	case len(s.Overview.GetProjects()) == 0:
		status = "No projects yet: try “fend npm install” in one"
	}
	if needsUser {
		icon = Attention
	}
	return icon, status
}

func failureItem(key string, f *Failure, more ...Item) Item {
	if f == nil {
		return Item{Key: key, Hidden: true}
	}
	return submenu(key, short(f.What), slices.Concat(paragraph("", f.Cause, f.Remedy), more))
}

var separator = Item{Separator: true}

func label(key, title string) Item { return Item{Key: key, Title: title, Disabled: true} }

func command(title string, action Action) Item { return Item{Title: title, Action: action} }

// submenu is hidden while it is empty.
func submenu(key, title string, children []Item) Item {
	return Item{Key: key, Title: title, Children: children, Hidden: len(children) == 0}
}

func (i Item) when(shown bool) Item {
	i.Hidden = i.Hidden || !shown
	return i
}

func (i Item) enabled(enabled bool) Item {
	i.Disabled = !enabled
	return i
}

// bounded returns an item for each of the first limit elements, and counts the rest.
func bounded[T any](list []T, limit int, item func(T) Item) (items []Item) {
	for _, element := range list[:min(limit, len(list))] {
		items = append(items, item(element))
	}
	if len(list) > limit {
		items = append(items, label("more", fmt.Sprintf("and %d more", len(list)-limit)))
	}
	return items
}
