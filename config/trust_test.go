package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/netpolicy"
)

func pending(c *Config) []string {
	var list []string
	for _, w := range c.Untrusted {
		list = append(list, w.Key+"="+w.Value)
	}
	return list
}

func TestTrustApprovesExactlyTheValuesShown(t *testing.T) {
	m := newMachine(t)
	const file = "env = ['TOKEN']\n[vm]\ncpus = 1024\nmemory = '1TB'\n[network]\nmode = 'allow'\ninstall = '%s'\ndeny = ['x.test']\nallow = [%s]"
	m.write(t, projectTOML, fmt.Sprintf(file, "log", "'a.test', 'A.test.'"))
	before := m.load(t)
	expect(t, "untrusted", pending(before), "[env=TOKEN vm.cpus=1024 vm.memory=1TB network.mode=allow network.install=log network.allow=a.test]")
	expect(t, "policy", before.Policy(true, Flags{}, ""), "{ask [] [x.test] [] [] true []}")
	if len(before.Env) != 0 || before.VM.CPUs != defaultCPUs || before.VM.Memory != defaultMemory {
		t.Errorf("before trust: %+v", before)
	}

	must(t, Trust(m.StateDir, before.Untrusted))
	after := m.load(t)
	if len(after.Untrusted) != 0 || len(after.Env) != 1 || after.VM.CPUs != 1024 || after.VM.Memory != units.TB || after.Network.Install != netpolicy.ModeLog {
		t.Errorf("after trust: %+v", after)
	}

	m.write(t, projectTOML, fmt.Sprintf(file, "allow", "'b.test', 'a.test'"))
	changed := m.load(t)
	expect(t, "untrusted", pending(changed), "[network.install=allow network.allow=b.test]")
	expect(t, "policy", changed.Policy(true, Flags{}, ""), "{ask [a.test] [x.test] [] [] true []}")
	expect(t, "mode", changed.Network.Mode, "allow")
	if Digest(changed.Untrusted) == Digest(before.Untrusted) || Digest(changed.Untrusted) != Digest(m.load(t).Untrusted) {
		t.Error("the digest does not follow the values")
	}

	m.StateDir += "-of-another-project"
	expect(t, "untrusted elsewhere", len(m.load(t).Untrusted), "7")
}

func networkTable(mode, install string) string {
	text := "[network]\n"
	for name, value := range map[string]string{"mode": mode, "install": install} {
		if value != "" {
			text += fmt.Sprintf("%s = %q\n", name, value)
		}
	}
	return text
}

func (m machine) setMode(t fataler, mode string) {
	text := fmt.Sprintf(`{"version": 1, "mode": %q}`, mode)
	m.write(t, "fend/state/settings.json", text)
}

func TestModeOfInstalls(t *testing.T) {
	for _, c := range []struct{ userMode, userInstall, projectMode, projectInstall, settings, want string }{
		{"", "", "", "", "", "ask"},
		{"allow", "", "", "", "", "ask"},
		{"deny", "", "", "", "", "deny"},
		{"deny", "log", "", "", "", "log"},
		{"", "allow", "", "", "", "allow"},
		{"off", "log", "", "", "", "off"},
		{"", "log", "deny", "", "", "deny"},
		{"deny", "", "", "log", "", "log"},
		{"", "", "deny", "ask", "", "ask"},
		{"", "", "off", "ask", "", "off"},
		{"", "", "", "log", "deny", "deny"},
		{"", "deny", "", "", "allow", "deny"},
	} {
		m := newMachine(t)
		m.write(t, userTOML, networkTable(c.userMode, c.userInstall))
		m.write(t, projectTOML, networkTable(c.projectMode, c.projectInstall))
		m.setMode(t, c.settings)
		must(t, Trust(m.StateDir, m.load(t).Untrusted))
		config := m.load(t)
		expect(t, fmt.Sprint(c), config.Policy(true, Flags{}, "").Mode, c.want)
		expect(t, "with --network", config.Policy(true, Flags{Mode: netpolicy.ModeAllow}, "").Mode, "allow")
	}
}

var modes = []string{"", "allow", "log", "ask", "deny", "off"}

func TestNoPairOfModesLoosensWithoutTrust(t *testing.T) {
	m := newMachine(t)
	for user := range len(modes) * len(modes) {
		userTable := networkTable(modes[user/len(modes)], modes[user%len(modes)])
		m.write(t, userTOML, userTable)
		for project := range len(modes) * len(modes) {
			projectTable := networkTable(modes[project/len(modes)], modes[project%len(modes)])
			m.write(t, projectTOML, projectTable)
			with := m.load(t).Network
			without, err := Load(Sources{FendHome: m.FendHome})
			must(t, err)
			for mode := range netpolicy.ModeOff + 1 {
				got, base := with, without.Network
				got.apply(Settings{Mode: mode})
				base.apply(Settings{Mode: mode})
				if got.Mode < base.Mode || got.Install < base.Install {
					t.Fatalf("user %q, project %q, settings %v: %+v is looser than %+v", userTable, projectTable, mode, got, base)
				}
			}
		}
	}
}

func TestUntrustedProjectWidensNothing(t *testing.T) {
	m := newMachine(t)
	someOf := func(t *rapid.T, items ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(items), 0, 3).Draw(t, "items"), ", ")
	}
	file := func(t *rapid.T) string {
		hosts := []string{"'a.test'", "'*.test'", "'a.test:443'", "'localhost:22'", "'10.0.0.0/8'"}
		return fmt.Sprintf("env = [%s]\n[vm]\ncpus = %d\nmemory = '%dGB'\n%sallow = [%s]\ndeny = [%s]\n",
			someOf(t, "'A'", "'B'", "'C'"), rapid.IntRange(1, maxCPUs).Draw(t, "cpus"), rapid.IntRange(1, 1024).Draw(t, "memory"),
			networkTable(rapid.SampledFrom(modes).Draw(t, "mode"), rapid.SampledFrom(modes).Draw(t, "install")), someOf(t, hosts...), someOf(t, hosts...))
	}
	rapid.Check(t, func(t *rapid.T) {
		m.write(t, userTOML, file(t))
		m.setMode(t, rapid.SampledFrom(modes).Draw(t, "settings"))
		m.write(t, projectTOML, "")
		m.write(t, "shop/.npmrc", "")
		base := m.load(t)
		m.write(t, projectTOML, file(t))
		m.write(t, "shop/.npmrc", "registry=http://"+rapid.SampledFrom([]string{"a.test", "localhost:22", "10.0.0.1"}).Draw(t, "registry"))
		got := m.load(t)

		if !slices.Equal(got.Env, base.Env) || widensCPUs(base, got.VM.CPUs) != "" || widensMemory(base, size(got.VM.Memory)) != "" {
			t.Fatalf("%+v is wider than %+v", got, base)
		}
		for _, target := range []string{"a.test:443", "a.test:80", "b.test:443", "other.example:443", "localhost:22", "10.0.0.1:80"} {
			call, err := netpolicy.ParseCall(target)
			must(t, err)
			for _, install := range []bool{false, true} {
				with, without := got.Policy(install, Flags{}, ""), base.Policy(install, Flags{}, "")
				if with.Mode < without.Mode || with.Decide(call).Action > without.Decide(call).Action {
					t.Fatalf("%v is looser than %v for %s", with, without, target)
				}
			}
		}
	})
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	m := newMachine(t)
	var updates sync.WaitGroup
	for i := range 16 {
		added := rules(t, fmt.Sprintf("host%d.test", i), "common.test")
		updates.Go(func() {
			err := UpdateSettings(m.StateDir, func(s *Settings) error {
				s.Deny = append(s.Deny, added...)
				return nil
			})
			if _, loadErr := Load(m.Sources); err != nil || loadErr != nil {
				t.Error(err, loadErr)
			}
		})
	}
	updates.Wait()
	expect(t, "rules", len(m.load(t).Network.Deny), "17")
}

func TestFailedUpdateSavesNothing(t *testing.T) {
	m := newMachine(t)
	for _, change := range []func(*Settings) error{
		func(s *Settings) error { s.Mode = netpolicy.ModeOff; return errors.New("no") },
		func(s *Settings) error { s.Mode, s.Allow = netpolicy.ModeOff, []netpolicy.Rule{{}}; return nil },
	} {
		if UpdateSettings(m.StateDir, change) == nil {
			t.Error("the update succeeded")
		}
		expect(t, "mode", m.load(t).Network.Mode, "ask")
	}
}

func TestNewerOrDamagedStoreIsRefusedUntouched(t *testing.T) {
	for _, name := range []string{settingsStore.Name, trustStore.Name} {
		for text, remedy := range map[string]string{
			`{"version": 3, "deny": {}}`: "upgrade", `{"version": 1, "de`: "mend", "": "mend", "{}": "mend",
			`{"version": 1, "deny": ["*"], "approved": 1}`: "mend",
		} {
			m := newMachine(t)
			m.write(t, "fend/state/"+name, text)
			if _, err := Load(m.Sources); !strings.Contains(hint.Of(err), remedy) {
				t.Errorf("%s holding %q: %v (%s)", name, text, err, hint.Of(err))
			}
			err := errors.Join(UpdateSettings(m.StateDir, func(*Settings) error { return nil }), Trust(m.StateDir, nil))
			if kept, _ := os.ReadFile(filepath.Join(m.StateDir, name)); err == nil || string(kept) != text {
				t.Errorf("%s holding %q became %q: %v", name, text, kept, err)
			}
		}
	}
}
