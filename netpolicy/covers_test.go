package netpolicy

import (
	"strings"
	"testing"
)

func TestARuleCoversOnlyNarrowerOnes(t *testing.T) {
	for pair, want := range map[string]bool{
		"a.example.test a.example.test:443": true, "a.example.test:443 a.example.test": false, "a.example.test:443 a.example.test:80": false,
		"*.example.test a.example.test": true, "*.example.test *.a.example.test": true, "*.example.test *.example.test": true,
		"*.example.test example.test": false, "*.example.test badexample.test": false, "example.test *.example.test": false,
		"192.0.2.7 192.0.2.7:443": true, "192.0.2.0/24 192.0.2.7": true, "192.0.2.0 192.0.2.0/24": false,
		"a.example.test 192.0.2.7": false, "192.0.2.7 a.example.test": false, "localhost:80 127.0.0.1:80": true,
	} {
		wide, narrow, _ := strings.Cut(pair, " ")
		r, err := ParseRule(wide)
		other, otherErr := ParseRule(narrow)
		if got := r.Covers(other); got != want || err != nil || otherErr != nil {
			t.Errorf("%s covers %s: %v, %v, %v", wide, narrow, got, err, otherErr)
		}
	}
}

func TestRulesOverlapWhereTheyShareACall(t *testing.T) {
	for pair, want := range map[string]bool{
		"a.example.test a.example.test:8443": true, "a.example.test *.example.test:8443": true, "192.0.2.0/24 192.0.2.7:80": true,
		"a.example.test:443 a.example.test:8443": false, "example.test *.example.test": false, "localhost:80 localhost:81": false,
	} {
		rules, err := ParseRules(strings.Fields(pair))
		if err != nil || rules[0].Overlaps(rules[1]) != want || rules[1].Overlaps(rules[0]) != want {
			t.Errorf("%s: want %v, %v", pair, want, err)
		}
	}
}
