package secrets

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/secrets/keyring"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

type fixture struct {
	*Store
	ring     *keyringtest.Memory
	stateDir string
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	return fixture{In(t.TempDir()), &keyringtest.Memory{}, t.TempDir()}
}

func (f fixture) set(t *testing.T, name, value string, hosts ...string) Secret {
	t.Helper()
	secret, err := New(name, hosts...)
	check(t, err)
	check(t, f.Set(t.Context(), f.ring, secret, value))
	return secret
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || hint.Of(err) == "" {
		t.Fatalf("got %v (hint %q), want %q and a hint", err, hint.Of(err), cause)
	}
}

func TestTwoHomesShareAKeyringAndNoValue(t *testing.T) {
	first, second := newFixture(t), newFixture(t)
	second.ring = first.ring
	secret := first.set(t, "TOKEN", "one", "api.example.test")
	second.set(t, "TOKEN", "two", "api.example.test")
	check(t, second.Remove(t.Context(), second.ring, "TOKEN"))
	if value, err := first.value(t.Context(), first.ring, secret); value.Reveal() != "one" {
		t.Errorf("got %q, %v", value.Reveal(), err)
	}
}

func TestAValueDoesNotFollowOtherHosts(t *testing.T) {
	f := newFixture(t)
	old := f.set(t, "TOKEN", "one", "api.example.test")
	check(t, f.grant(f.stateDir, old))
	edited := Secret{Name: "TOKEN", Hosts: []string{"other.example.test"}}
	_, err := f.value(t.Context(), f.ring, edited)
	wantError(t, err, "no value for TOKEN")

	for host, want := range map[string]bool{"API.example.test.": true, "other.example.test": false} {
		if granted, err := f.Granted(f.stateDir, f.set(t, "TOKEN", "two", host)); granted != want || err != nil {
			t.Errorf("set again for %s: granted is %v, %v", host, granted, err)
		}
		if f.ring.Len() != 1 {
			t.Errorf("the keyring has %d items", f.ring.Len())
		}
	}
}

func TestAFailingKeyringChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.set(t, "KEPT", "value", "api.example.test")
	f.ring.Err = keyring.ErrLocked
	for _, err := range []error{f.Set(t.Context(), f.ring, Secret{Name: "NEW"}, "value"), f.Remove(t.Context(), f.ring, "KEPT")} {
		if !errors.Is(err, keyring.ErrLocked) {
			t.Errorf("got %v", err)
		}
	}
	if all, _ := f.List(); len(all) != 1 || all[0].Name != "KEPT" {
		t.Errorf("the index has %v", all)
	}
}

func TestNewerAndDamagedFilesAreLeftAlone(t *testing.T) {
	for content, cause := range map[string]string{`{"version": 2, "secrets": 1}`: "has format 2", `{"secrets": []}`: "no format version", `{`: "read "} {
		f := newFixture(t)
		paths := []string{filepath.Join(f.home, indexFile.Name), filepath.Join(f.stateDir, grantsFile.Name)}
		for _, path := range paths {
			check(t, os.WriteFile(path, []byte(content), 0o600))
		}
		wantError(t, f.Set(t.Context(), f.ring, Secret{Name: "TOKEN"}, "value"), cause)
		wantError(t, f.grant(f.stateDir, Secret{Name: "TOKEN"}), cause)
		for _, path := range paths {
			if now, _ := os.ReadFile(path); string(now) != content || f.ring.Len() != 0 {
				t.Errorf("%s became %q, and the keyring has %d items", path, now, f.ring.Len())
			}
		}
		// A command that asked for no secret still runs.
		if access, err := f.Open(t.Context(), Command{}); err != nil || len(access.Notices) != 1 {
			t.Errorf("Open = %v, %v", access, err)
		}
	}
}

func TestWideHostsAreRefused(t *testing.T) {
	for _, host := range []string{"*", "*.com", "*.com:443", "10.0.0.0/8", "https://api.example.test/", ""} {
		if _, err := New("TOKEN", host); err == nil || hint.Of(err) == "" {
			t.Errorf("%q: got %v", host, err)
		}
	}
}

func TestEachRegistryKeepsANameOfItsOwn(t *testing.T) {
	f := newFixture(t)
	f.set(t, "NPM_TAKEN_EXAMPLE_TEST", "mine", "api.example.test")
	names := map[string]string{}
	for range 2 {
		for _, text := range []string{
			"https://registry.example.test/a-b/", "https://registry.example.test/a/b/", "https://taken.example.test/",
			"https://registry.example.test:8443/" + strings.Repeat("long/", 40),
		} {
			u, err := url.Parse(text)
			check(t, err)
			secret, err := f.ForRegistry(u, false)
			check(t, err)
			check(t, f.Set(t.Context(), f.ring, secret, "value"))
			names[secret.Name] = text
		}
	}
	if len(names) != 4 || f.ring.Len() != 5 || names["NPM_REGISTRY_EXAMPLE_TEST_A_B"] != "https://registry.example.test/a-b/" {
		t.Errorf("%d items, named %v", f.ring.Len(), names)
	}
}
