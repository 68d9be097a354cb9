package ui

import (
	"strings"
	"testing"
)

func TestBothLinksCarryTheStart(t *testing.T) {
	for start, want := range map[Start]string{
		{}:                                    "",
		{View: "stopped"}:                     "view=stopped",
		{Project: "/a&b", View: "rules"}:      "project=%2Fa%26b&view=rules",
		{Project: "/shop", ChangesID: "k3xq"}: "changes=k3xq&project=%2Fshop&view=commands",
	} {
		lasting, once, err := newFixture(t).Links(start, nil)
		for _, link := range []string{lasting, once} {
			if _, got, _ := strings.Cut(link, "&"); got != want || err != nil {
				t.Errorf("%+v: got %s, %v", start, link, err)
			}
		}
	}
}

func TestAMalformedStartIsRefused(t *testing.T) {
	for _, start := range []Start{
		{View: "Commands"}, {View: "rules&token=x"}, {ChangesID: "k3xq"},
		{Project: "/shop", ChangesID: "../k3xq"}, {Project: "/shop", ChangesID: "k3xq\n"}, {Project: "/shop", ChangesID: strings.Repeat("a", 33)},
	} {
		if lasting, _, err := newFixture(t).Links(start, nil); err == nil {
			t.Errorf("%+v: got %s", start, lasting)
		}
	}
}
