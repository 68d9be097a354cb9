package mirror

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
)

const (
	// manifestFile is in the state folder. It has both sides' stamps from the last sync,
	// which show who changed a file while the sandbox was stopped. Without it, the host's
	// copy wins.
	manifestFile   = "node-modules.gob"
	manifestFormat = 1
	// saveDelay moves the save to after the command. An outdated manifest is safe: it only
	// costs a comparison of the files that it does not know.
	saveDelay = time.Second
)

// A savedNode is one record of the manifest. The file has its format number, and then each
// node followed by its children.
type savedNode struct {
	// Name is a path for an outermost folder, which alone has a Store.
	Name, Store string
	Agreed      [2]uint64
	Sum         uint64
	Children    int
}

func (m *Mirror) load() error {
	if err := m.loadHostOnly(); err != nil {
		return err
	}
	path := filepath.Join(m.StateDir, manifestFile)
	file, err := os.Open(path)
	if err != nil {
		return nil // without a manifest, the host's copy wins
	}
	defer file.Close()
	records := gob.NewDecoder(bufio.NewReader(file))
	var format int
	if err = records.Decode(&format); format > manifestFormat {
		return hint.Wrap(fmt.Errorf("%s has format %d, and this version of fend knows only %d", path, format, manifestFormat), "upgrade fend")
	}
	for err == nil && !m.LostWrites {
		f := &folder{hasMarker: true} // a crash may have left a marker
		var saved savedNode
		if saved, err = m.loadNode(records, &f.node); err == nil && m.mayStore(saved.Name) {
			f.name, m.folders[saved.Name] = saved.Store, f
		}
	}
	if !errors.Is(err, io.EOF) {
		// The manifest is damaged, or the sandbox's disk lost writes. Delete it, so that a
		// later boot does not trust the disk either.
		clear(m.folders)
		m.nodes = 0
		return os.Remove(path)
	}
	return nil
}

func (m *Mirror) loadNode(records *gob.Decoder, n *node) (saved savedNode, err error) {
	if err := records.Decode(&saved); err != nil {
		return saved, err
	}
	if n.synced, n.sum, n.pending = saved.Agreed, saved.Sum, true; saved.Children > 0 {
		n.children = make(map[string]*node, min(saved.Children, replica.MaxEntries))
	}
	for range saved.Children {
		child := new(node)
		inner, err := m.loadNode(records, child)
		if err != nil || !replica.ValidName(inner.Name) {
			return saved, io.ErrUnexpectedEOF
		}
		n.children[inner.Name], m.nodes = child, m.nodes+1
	}
	return saved, nil
}

func (m *Mirror) saveSoon() {
	if m.saving != nil || m.root < 0 {
		return
	}
	m.saving = time.AfterFunc(saveDelay, func() {
		defer panics.Recover(m.life)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.save()
	})
}

// save writes the manifest if it is out of date.
func (m *Mirror) save() {
	if m.saving == nil {
		return
	}
	m.saving.Stop()
	m.saving = nil
	var content bytes.Buffer
	records := gob.NewEncoder(&content)
	_ = records.Encode(manifestFormat) // writing to a buffer cannot fail
	var write func(saved savedNode, n *node)
	write = func(saved savedNode, n *node) {
		saved.Agreed, saved.Sum, saved.Children = n.synced, n.sum, len(n.children)
		_ = records.Encode(&saved)
		for name, child := range n.children {
			write(savedNode{Name: name}, child)
		}
	}
	for path, f := range m.folders {
		if !f.filling {
			write(savedNode{Name: path, Store: f.name}, &f.node)
		}
	}
	// It is not flushed to the disk: one that is cut short counts as none.
	if path := filepath.Join(m.StateDir, manifestFile); os.WriteFile(path+".new", content.Bytes(), 0o600) == nil {
		_ = os.Rename(path+".new", path) // on failure the earlier manifest stays
	}
}
