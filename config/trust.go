package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/jsonstore"
)

var trustStore = jsonstore.File{Name: "trust.json", Loss: facts.TrustLoss}

// Widening is one value, or one item of a list, by which a project's file would
// widen the boundary. Its fields are safe to print.
type Widening struct {
	// File is relative to the project's root.
	File string
	Key  string
	// Value is canonical, so another spelling of it needs no new approval.
	Value string
	// Effect completes "this would …".
	Effect string
}

type approval struct {
	File  string `json:"file"`
	Key   string `json:"key"`
	Value string `json:"value"`
}

type storedTrust struct {
	jsonstore.Header
	Approved []approval `json:"approved"`
}

func (w Widening) approval() approval { return approval{w.File, w.Key, w.Value} }

// Digest identifies a list of widenings. Comparing the digest of those that the
// user saw with that of a fresh [Load] tells whether a file changed meanwhile.
func Digest(widenings []Widening) string {
	var text []byte
	for _, w := range widenings {
		text = fmt.Appendf(text, "%q %q %q\n", w.File, w.Key, w.Value)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// Trust approves exactly these values for the project whose state is in stateDir.
// Earlier approvals stay.
func Trust(stateDir string, widenings []Widening) error {
	return trustStore.Update(stateDir, func() (any, error) {
		approved, err := readApprovals(stateDir)
		if err != nil {
			return nil, err
		}
		for _, w := range widenings {
			approved[w.approval()] = true
		}
		return storedTrust{jsonstore.Current(), slices.SortedFunc(maps.Keys(approved), func(a, b approval) int {
			return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
		})}, nil
	})
}

func readApprovals(stateDir string) (map[approval]bool, error) {
	var stored storedTrust
	if err := trustStore.Read(stateDir, &stored); err != nil {
		return nil, err
	}
	approved := map[approval]bool{}
	for _, a := range stored.Approved {
		approved[a] = true
	}
	return approved, nil
}

// A trustGate is the only way for a widening to get into a [Config].
type trustGate struct {
	config            *Config
	approved, refused map[approval]bool
}

// admits lists w as untrusted unless it is approved.
func (g trustGate) admits(w Widening) bool {
	a := w.approval()
	if !g.approved[a] && !g.refused[a] {
		g.refused[a] = true
		g.config.Untrusted = append(g.config.Untrusted, w)
	}
	return g.approved[a]
}
