package ui

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	"github.com/fend-dev/fend/internal/hint"
)

var changesID = regexp.MustCompile(`^[0-9A-Za-z]{1,32}$`)

// A Start is what the page shows first. The zero value is the calls of all projects.
type Start struct {
	Project string
	View    string
	// ChangesID names one of the project's commands, whose diff is opened.
	ChangesID string
}

// route returns the start as page/route.js reads it.
func (s Start) route() (url.Values, error) {
	switch {
	case !slices.Contains([]string{"", "commands", "rules", "stopped"}, s.View):
		return nil, hint.Wrap(fmt.Errorf("the viewer has no view %.40q", s.View), "use commands, rules or stopped, or none for the calls")
	case s.ChangesID == "":
	case !changesID.MatchString(s.ChangesID):
		return nil, hint.Wrap(fmt.Errorf("%.40q is not the id of a command's changes", s.ChangesID), "`fend changes` lists them")
	case s.Project == "":
		return nil, hint.Wrap(errors.New("the id of a command's changes needs a project"), "name the project's root")
	default:
		s.View = "commands"
	}
	route := url.Values{}
	for name, value := range map[string]string{"project": s.Project, "view": s.View, "changes": s.ChangesID} {
		if value != "" {
			route.Set(name, value)
		}
	}
	return route, nil
}

// Links returns two addresses of the page. The first holds the token. The second holds a ticket that
// can be exchanged for the token once. From now on the viewer's calls use environ as their
// environment.
func (v *Viewer) Links(start Start, environ [][]byte) (lasting, once string, err error) {
	route, err := start.route()
	if err != nil {
		return "", "", err
	}
	v.environ.Store(&environ)
	link := func(name, secret string) string {
		link := "http://" + v.guard.address + "/#" + name + "=" + secret
		if len(route) > 0 {
			link += "&" + route.Encode()
		}
		return link
	}
	return link("token", v.guard.token), link("ticket", v.guard.issueTicket()), nil
}
