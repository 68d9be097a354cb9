package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/network/inject"
)

// tarballWith has its package.json between files that are larger than any buffer.
func tarballWith(manifest string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	noise := make([]byte, 100<<10)
	rand.Read(noise)
	for _, file := range [][2]string{{"a.bin", string(noise)}, {"package.json", manifest}, {"z.bin", string(noise)}} {
		must(0, files.WriteHeader(&tar.Header{Name: "package/" + file[0], Size: int64(len(file[1]))}))
		must(files.Write([]byte(file[1])))
	}
	must(0, errors.Join(files.Close(), zipped.Close()))
	return out.String()
}

func pythonAt(path string) Registry {
	index := at(path)
	index.Python = true
	return index
}

func TestEveryArchiveIsVettedUnderItsRealName(t *testing.T) {
	named, nameless := tarballWith(`{"name": "inside", "version": "2.0.0"}`), tarballWith("{}")
	content := func(path string) string {
		return map[bool]string{true: nameless, false: named}[strings.Contains(path, "nameless")]
	}
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, "moved"):
			http.Redirect(w, r, "https://files.example.test/1", http.StatusFound)
		case strings.Contains(r.URL.Path, "missing"):
			http.NotFound(w, r)
		case strings.Contains(r.URL.Path, "list"):
			answerOK(w, r)
		default:
			fmt.Fprint(w, content(r.URL.Path))
		}
	})
	const unidentified = "{  false}"
	for path, want := range map[string]string{
		"/npm/a/-/a-1.0.0.tgz":                "{a 1.0.0 false}",
		"/npm/@s%2fa/-/a-1.0.0.tgz/?x=1":      "{@s/a 1.0.0 false}",
		"/npm/a/-/a-1.0.0-0123abc.tgz":        "{a 1.0.0-0123abc false} {inside 2.0.0 false}",
		"/npm/a/-/other.tgz":                  "{inside 2.0.0 false}",
		"/npm/blob/123":                       "{inside 2.0.0 false}",
		"/npm/a-1.0.0.tgz":                    "{inside 2.0.0 false}",
		"/beside/x.tgz":                       "{inside 2.0.0 false}",
		"/beside/a/-/a-1.0.0.tgz":             "{a 1.0.0 false}",
		"/npm/a/-/nameless.tgz":               unidentified,
		"/npm/a/-/moved.tgz":                  unidentified,
		"/npm/a/-/missing.tgz":                "",
		"/npm/list":                           "",
		"/simple/list/":                       "",
		"/simple/a/A_b-1.0-py3-none-any.whl":  "{A_b 1.0 true}",
		"/packages/a-b-1.0%2Bcpu.tar.gz":      "{a-b 1.0+cpu true}",
		"/simple/a/nameless.tar.gz":           unidentified,
		"/p/list-1-py3-none-any.whl.metadata": "",
	} {
		for _, refuses := range []bool{false, true} {
			var vetted list[archive.Release]
			p := newProject(t, m, &Guard{
				Registries: []Registry{at("/npm"), pythonAt("/simple")}, HostAllowed: func(*http.Request) bool { return true },
				Vet: func(_ context.Context, release archive.Release, _ string) error {
					vetted.add(release)
					return map[bool]error{true: errors.New("listed")}[refuses]
				},
			})
			switch res := p.do("GET " + path); {
			case refuses && want != "":
				res.expectRefusal(t, "listed")
			case strings.Trim(fmt.Sprint(vetted.all()), "[]") != want:
				t.Errorf("%s: vetted %v, want %s", path, vetted.all(), want)
			case res.StatusCode == http.StatusOK && res.text != content(path) && res.text != "{}":
				t.Errorf("%s: got %d bytes, and %v", path, len(res.text), res.err)
			}
		}
	}
}

func TestAHostThatIsNoRegistryHasArchivesVettedByPath(t *testing.T) {
	refuse := Vet(func(_ context.Context, release archive.Release, _ string) error { return errors.New(release.Name) })
	p := newProject(t, newMock(t, answerOK), nil, func(target *inject.Target, _ *net.TCPAddr) { target.Middleware = refuse.Wrap })
	p.do("GET /x/listed/-/listed-1.0.0.tgz").expectRefusal(t, "listed")
	p.do("GET /releases/wheel-1.0-py3-none-any.whl").expectRefusal(t, "wheel")
	equal(t, "another archive", p.do("GET /releases/tool-1.0.0.tar.gz").StatusCode, http.StatusOK)
}

func TestATarballWaitsForTheMetadataThatItNeeds(t *testing.T) {
	for status, want := range map[int]int{200: 200, 404: 200, 403: 403, 429: 429, 503: 503} {
		steps := make(chan string, 10)
		p := newProject(t, newMock(t, answerOK), &Guard{
			Registries:    []Registry{at("/npm")},
			NeedsMetadata: func(release archive.Release, _ string) bool { return release.Name != "locked" },
			FilterMetadata: func(r *http.Request, name string, _ http.RoundTripper) (*http.Response, error) {
				steps <- name + " at " + r.URL.RequestURI()
				return inject.Answer(r, status, "application/json", "{}"), nil
			},
			Vet: func(_ context.Context, release archive.Release, _ string) error {
				steps <- "vet " + release.Name
				return nil
			},
		})
		equal(t, "a locked tarball", p.do("GET /npm/locked/-/locked-1.0.0.tgz").StatusCode, http.StatusOK)
		equal(t, "another", p.do("GET /npm/@s/a/-/a-1.0.0.tgz").StatusCode, want)
		equal(t, "the steps", <-steps+", "+<-steps+", "+<-steps, "vet locked, @s/a at /npm/@s%2Fa, vet @s/a")
	}
}

func TestAPythonIndexIsReadOnlyAndHasNoMetadataFilter(t *testing.T) {
	m := newMock(t, answerOK)
	p := newProject(t, m, &Guard{
		Registries: []Registry{pythonAt("/simple")}, Token: giving("Bearer " + token), MayWrite: func(context.Context, Request) error { return nil },
		FilterMetadata: func(*http.Request, string, http.RoundTripper) (*http.Response, error) {
			return nil, errors.New("filtered")
		},
	})
	for _, line := range []string{"POST /simple/ {}", "POST /legacy/ {}", "GET /simple/a/ body", "POST /simple/-/npm/v1/security/audits {}"} {
		p.do(line).expectRefusal(t, "may only read")
	}
	equal(t, "requests that arrived", m.count(), 0)
	equal(t, "a read", p.do("GET /simple/auth/", "Authorization", "Bearer mine").StatusCode, http.StatusOK)
	equal(t, "its credentials", m.last().Header.Get("Authorization"), "")
}

func TestAnUnapprovedRegistryIsReadOnlyAndGetsNoStoredToken(t *testing.T) {
	m, unapproved := newMock(t, answerOK), at("/npm")
	unapproved.Unapproved = true
	p := newProject(t, m, &Guard{Registries: []Registry{unapproved}, Token: giving("Bearer " + token)})
	p.do("PUT /npm/a {}").expectRefusal(t, "may only read")
	p.do("GET /npm/a")
	equal(t, "with no credentials", m.last().Header.Get("Authorization"), "")
	p.do("GET /npm/a", "Authorization", "Bearer mine")
	equal(t, "with its own", m.last().Header.Get("Authorization"), "Bearer mine")
}
