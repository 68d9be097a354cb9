package pages

import (
	"context"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
)

func TestAURLHasOneReading(t *testing.T) {
	for address, want := range map[string]string{
		"HTTPS://Login.Example.Test.:443":        "https://login.example.test",
		"https://a.example.test:80?q=1#f":        "https://a.example.test:80?q=1#f",
		"https://bücher.example.test/ü":          "https://xn--bcher-kva.example.test/%C3%BC",
		"https://a.example.test/ --x\n\x1b\\`\"": "https://a.example.test/%20--x%0A%1B%5C%60%22",
		"https://a.example.test/?to=b@c%2F":      "https://a.example.test/?to=b@c%2F",
		"http://2130706433:3000/":                "local http://127.0.0.1:3000/",
		"https://[::ffff:127.0.0.1]":             "local https://127.0.0.1",
		"https://ｌocalhost.:8443":                "local https://localhost:8443",
		"http://app.localhost:3000":              "local http://app.localhost:3000",
		"http://[::]:3000":                       "local http://[::]:3000",
		"https://0/":                             "local https://0.0.0.0/",

		"http://notlocalhost:3000":                            "",
		"http://localhost.example.test":                       "",
		"http://localhost:3000@a.example.test":                "",
		"https://a.example.test\\@b.example.test":             "",
		"https://a.example.test\\.b.example.test":             "",
		"https://local\thost":                                 "",
		"https://%6cocalhost":                                 "",
		"https:///localhost":                                  "",
		"https:localhost":                                     "",
		"https://a.example.test:0":                            "",
		"https://a.example.test:65979":                        "",
		" https://a.example.test":                             "",
		"file:///etc/passwd":                                  "",
		"https://a.example.test/" + strings.Repeat("ü", 2000): "",
	} {
		var got string
		if page, err := parse(address); err == nil && page.isLocal() {
			got = "local " + page.String()
		} else if err == nil {
			got = page.String()
		}
		if got != want {
			t.Errorf("%.60q: got %q, want %q", address, got, want)
		}
	}
}

func FuzzAPageReadsTheSameAgain(f *testing.F) {
	f.Add("https://a.example.test:8/b c?d#e")
	f.Add("http://[::1]:3000")
	f.Fuzz(func(t *testing.T, address string) {
		page, err := parse(address)
		if err != nil {
			return
		}
		if again, err := parse(page.String()); err != nil || again.String() != page.String() {
			t.Fatalf("%q became %q, and then %q, %v", address, page, again, err)
		}
		if u, err := url.Parse(page.String()); err == nil && u.Hostname() != page.Target() {
			t.Fatalf("%q has the host %q, not %q", page, u.Hostname(), page.Target())
		}
	})
}

func testCommand(opened, notices *atomic.Int64) Command {
	return Command{
		Budget: &Budget{}, HostPort: func(port uint16) uint16 { return port },
		Judge: netpolicy.Policy{Mode: netpolicy.ModeAsk}.Decide,
		Open:  func(string) { opened.Add(1) }, Notify: func(...facts.Fact) { notices.Add(1) },
		Ask: func(ctx context.Context, _ questions.Question) (questions.Answer, error) {
			<-ctx.Done()
			return questions.Deny, ctx.Err()
		},
	}
}

func TestACommandAndThoseThatItStartsOpenOnlySoMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var opened, notices atomic.Int64
		cmd := testCommand(&opened, &notices)
		for minute := range int64(20) {
			o := NewOpener(t.Context(), cmd)
			for range 100 {
				_ = o.Request("http://localhost:3000", nil)
			}
			time.Sleep(time.Minute)
			if o.End(false); opened.Load() != min((minute+1)*maxInMinute, maxInAll) || notices.Load() != 1 {
				t.Fatalf("after minute %d: %d pages, and %d notices", minute, opened.Load(), notices.Load())
			}
		}
	})
}

func TestAnInterruptedCommandWaitsForNoAnswer(t *testing.T) {
	var opened, notices atomic.Int64
	o := NewOpener(t.Context(), testCommand(&opened, &notices))
	if err := o.Request("https://a.example.test", nil); err != nil {
		t.Fatal(err)
	}
	if o.End(true); opened.Load() != 0 {
		t.Error("the page was opened")
	}
}
