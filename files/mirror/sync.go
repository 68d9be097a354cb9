package mirror

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/facts"
)

// maxRounds bounds the tries for entries that change while they are being copied.
const maxRounds = 4

// sync makes the two sides equal, and reports whether it wrote to the host. The caller holds m.mu.
func (m *Mirror) sync() (wrote bool, err error) {
	for range maxRounds {
		if err := m.scan(guest); err != nil {
			return wrote, err
		}
		if err := m.scan(host); err != nil {
			return wrote, err
		}
		if err := cmp.Or(m.ignoreTouches(host), m.ignoreTouches(guest)); err != nil {
			m.outOfSync = true
			return wrote, err
		}
		p := m.plan()
		wrote = wrote || len(p.steps[host]) > 0
		done, err := m.execute(p)
		for _, f := range m.folders {
			m.nodes -= f.prune()
		}
		if m.outOfSync = err != nil; err != nil {
			return wrote, err
		}
		if done {
			break
		}
	}
	m.markFinished()
	return wrote, nil
}

func (m *Mirror) plan() *plan {
	m.skipHostOnly()
	p := &plan{}
	for _, path := range m.paths() {
		if f := m.folders[path]; f.pending {
			p.caseInsensitive = isCaseInsensitive(filepath.Join(m.Project, path))
			p.unicodeOnly = p.caseInsensitive || runtime.GOOS == "darwin"
			p.outermost(path, &f.node)
		}
	}
	if len(p.clashing) > 0 {
		m.notify(facts.NamesClash{Paths: p.clashing})
	}
	if len(p.tooLong) > 0 {
		m.notify(facts.PathsTooLong{Paths: p.tooLong, Max: replica.MaxPath})
	}
	return p
}

// isCaseInsensitive reports whether the disk of a node_modules ignores letter case.
var isCaseInsensitive = func(dir string) bool {
	asSpelled, err := os.Lstat(dir)
	inCapitals, missing := os.Lstat(filepath.Join(filepath.Dir(dir), strings.ToUpper(protect.Packages)))
	return err == nil && missing == nil && os.SameFile(asSpelled, inCapitals)
}

// execute reports whether it has made every step, and nothing is left to plan.
func (m *Mirror) execute(p *plan) (done bool, _ error) {
	if len(p.steps[host])+len(p.steps[guest])+len(p.conflicts) == 0 {
		return true, nil
	}
	defer m.saveSoon()
	setAside, err := m.compare(p.conflicts)
	if err != nil {
		return false, err
	}
	toHost, hostErr := false, m.markUnfinished(p.steps[host])
	if hostErr == nil {
		toHost, hostErr = m.transfer(host, p.steps[host])
	}
	toGuest, guestErr := m.transfer(guest, append(p.steps[guest], setAside...))
	// With a whole copy on the host, commands can do without the sandbox's disk.
	if guestErr != nil && toHost && len(p.conflicts) == 0 && m.life.Err() == nil {
		m.markFinished()
		m.leaveOnHost(outermostOf(p.steps[guest]), guestErr)
		return false, nil
	}
	return toHost && toGuest && len(p.conflicts) == 0, cmp.Or(hostErr, guestErr)
}

func outermostOf(steps []step) (paths []string) {
	for _, s := range steps {
		if outermost, _, _ := replica.Split(s.path); !slices.Contains(paths, outermost) {
			paths = append(paths, outermost)
		}
	}
	return paths
}
