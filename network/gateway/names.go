package gateway

import (
	"container/list"
	"net/netip"
	"sync"
)

// syntheticRange holds the addresses that stand for names. It is part of the reserved 240/4,
// and overlaps neither the links' addresses nor guest.HostLoopback.
var syntheticRange = netip.MustParsePrefix("244.0.0.0/6")

// A name is a host name that the guest has asked about.
type name struct {
	text string
	addr netip.Addr

	// users counts the flows to the name. While there are any, idle is nil.
	users int
	idle  *list.Element

	resolution resolution
}

// A nameTable gives names their synthetic addresses. When it is full it forgets
// the name that has been idle longest. Addresses are handed out in order, so
// that of a forgotten name leads nowhere until 67 million others have been used.
type nameTable struct {
	limit int

	mu     sync.Mutex
	byText map[string]*name
	byAddr map[netip.Addr]*name
	idle   list.List // of *name, oldest first
	last   netip.Addr
}

func newNameTable(limit int) *nameTable {
	return &nameTable{limit: limit, byText: map[string]*name{}, byAddr: map[netip.Addr]*name{}, last: syntheticRange.Addr()}
}

func (t *nameTable) addressOf(text string) netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n, ok := t.byText[text]; ok {
		if n.idle != nil {
			t.idle.MoveToBack(n.idle)
		}
		return n.addr
	}
	for t.idle.Len() >= t.limit {
		oldest := t.idle.Remove(t.idle.Front()).(*name)
		delete(t.byText, oldest.text)
		delete(t.byAddr, oldest.addr)
	}
	n := &name{text: text, addr: t.nextAddress()}
	n.idle = t.idle.PushBack(n)
	t.byText[text], t.byAddr[n.addr] = n, n
	return n.addr
}

func (t *nameTable) nextAddress() netip.Addr {
	for {
		if t.last = t.last.Next(); !syntheticRange.Contains(t.last) {
			t.last = syntheticRange.Addr().Next()
		}
		if t.byAddr[t.last] == nil {
			return t.last
		}
	}
}

// acquire returns the name that addr stands for, or nil. The name stays in the table until release.
func (t *nameTable) acquire(addr netip.Addr) *name {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.byAddr[addr]
	if n == nil {
		return nil
	}
	if n.users++; n.users == 1 {
		t.idle.Remove(n.idle)
		n.idle = nil
	}
	return n
}

func (t *nameTable) release(n *name) {
	if n == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.users--; n.users == 0 {
		n.idle = t.idle.PushBack(n)
	}
}
