//go:build linux

package nested

import (
	"errors"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
)

// Openers are the names under which programs look for a browser. With no display,
// Python and the xdg-open that npm's `open` brings along both try www-browser.
// A Mac's scripts call open.
var Openers = []string{"xdg-open", "www-browser", "x-www-browser", "sensible-browser", "open"}

// openPage asks the helper to open a page in the host's browser.
func openPage(args []string) int {
	if len(args) != 1 {
		return fail(errors.New("the sandbox's opener takes one URL, and no flags"), "try `xdg-open http://localhost:3000`")
	}
	// Keep one byte more than the limit, so that the helper refuses a URL that is too long.
	url := args[0][:min(len(args[0]), api.MaxURL+1)]
	conn, err := dial(&control.Call{Call: &control.Call_Page{Page: &control.Page{Url: []byte(url)}}})
	if err != nil {
		return fail(err, "open the address yourself")
	}
	defer conn.Close()
	return report(conn.answer())
}
