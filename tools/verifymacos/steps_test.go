package main

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
)

func TestTheRunGoesOnAfterAFailureAndSaysWhatItSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ends := func(err error) func(context.Context, *user) (string, error) {
			return func(context.Context, *user) (string, error) { return "shown", err }
		}
		var printed strings.Builder
		r := &report{to: &printed, redact: newRedactor(map[string]string{"ada": "<user>"})}
		runSteps(t.Context(), nil, []step{
			{name: "broken", run: ends(errors.New("ada's \x1b[2Jfault"))},
			{name: "dependent", needs: "broken", run: ends(nil)},
			{name: "slow", run: func(ctx context.Context, _ *user) (string, error) { <-ctx.Done(); return "", ctx.Err() }},
			{name: "stuck", run: func(context.Context, *user) (string, error) { <-t.Context().Done(); return "", nil }},
			{name: "mac", macOnly: "launchd", run: ends(nil)},
			{name: "unable", run: ends(skip("no sqlite3"))},
			{name: "sound", run: ends(nil)},
		}, "linux", r)
		r.summary(nil)
		for _, want := range []string{
			`FAILED +broken .*<user>'s [^\x1b]*fault`, `skipped +dependent .*needs the step "broken"`, `FAILED +slow .*not done after 3m`,
			`FAILED +stuck .*not done after 3m`, `skipped +mac .*only a Mac has launchd`, `skipped +unable .*no sqlite3`, `ok +sound .*shown`,
			`1 passed, 3 failed, 3 skipped`,
		} {
			if !regexp.MustCompile(want).MatchString(printed.String()) {
				t.Errorf("no %s in:\n%s", want, &printed)
			}
		}
	})
}

func TestEachStepAloneGetsWhatItNeeds(t *testing.T) {
	for _, s := range steps {
		ran := map[string]bool{"": true}
		for _, chosen := range choose(steps, regexp.MustCompile("^"+s.name+"$")) {
			if !ran[chosen.needs] || ran[chosen.name] {
				t.Errorf("%s: %s comes twice, or before %s", s.name, chosen.name, chosen.needs)
			}
			ran[chosen.name] = true
		}
		if !ran[s.name] || len(ran) > 5 {
			t.Errorf("%s: chose %v", s.name, ran)
		}
	}
}
