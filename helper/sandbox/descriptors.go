package sandbox

// runningVMs counts the VMs that share the host's limit on file descriptors. A paused VM uses none of it.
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
