// Package weakened turns single guards off in a special build, so that a test can
// show that each probe of `fend selftest` gets through without its guard. Only a
// build with the tag "weakened" can do so. In any other, the compiler removes the checks.
package weakened

import "net/http"

// The guards that can be turned off. The program's folder has a file named "off" with one of these in it.
const (
	ReadOnlyLayers   = "read-only Node"
	ReadOnlyRegistry = "read-only registry"
	OwnFetch         = "the host's own fetch"
	TerminalFilter   = "terminal filter"
	KillAtEnd        = "end of the process tree"
	// InstallHome is followed by an entry of the home folder, which an install then gets.
	InstallHome = "an install's home: "
	// Expose is followed by a path from the project to a folder of the host, which the sandbox then sees.
	Expose = "expose "
)

// WithUserAgent lets a guest's header into the requests that the host makes for its shared cache.
type WithUserAgent struct {
	Next      http.RoundTripper
	UserAgent string
}

// RoundTrip implements [http.RoundTripper].
func (w WithUserAgent) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("User-Agent", w.UserAgent)
	return w.Next.RoundTrip(r)
}
