package sandbox

// runningVMs counts those that share the host's descriptors. A paused one has given its part back.
func (m *Manager) runningVMs() (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sandboxes {
		if in := s.instance; in != nil && in.info.VM && !in.gone() && !s.state.frozen() {
			n++
		}
	}
	return n
}
