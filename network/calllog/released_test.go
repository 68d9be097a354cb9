package calllog

import (
	"bytes"
	"compress/gzip"
	"io"
	"reflect"
	"slices"
	"testing"
	"time"
)

// The file was written by the first release, and must never be written anew.
func TestAReleasedFileOpensWholeAndUnchanged(t *testing.T) {
	packed, err := gzip.NewReader(bytes.NewReader(contents(t, "testdata/format1.db.gz")))
	must(t, err)
	released, err := io.ReadAll(packed)
	must(t, err)
	var want []Call
	for i := range 60 {
		c := call([]string{"/shop", "/blog"}[i%2], numbered(i%7))
		c.ID, c.Time = uint64(i+1), epoch.Add(time.Duration(i-60)*20*time.Minute)
		if i%5 == 0 {
			c = blocked(c)
			c.Secret = "TOKEN"
		}
		want = append(want, c)
	}

	path := saved(t, released)
	l := open(t, path, Options{Now: new(clock).now})
	expectAgreement(t, l, Filter{}, want, want)
	expectAgreement(t, l, Filter{BlockedOnly: true}, slices.DeleteFunc(slices.Clone(want), func(c Call) bool { return !c.Blocked }), want)
	if got := readCommands(t, l, Query{}); !reflect.DeepEqual(got, []Command{{99, epoch, "/shop", "npm install", true, "ask", true, 1, time.Second, nil, 0}}) {
		t.Errorf("the commands are %+v", got)
	}
	if projects, err := l.Projects(); !slices.Equal(projects, []string{"/blog", "/shop"}) {
		t.Errorf("the projects are %v, %v", projects, err)
	}
	must(t, l.Close())
	if !bytes.Equal(contents(t, path), released) {
		t.Error("reading changed the file")
	}
}
