package netpolicy

// Names reports whether r matches the host and port of c. For a call by name, the address
// that the name resolves to is ignored.
func (r Rule) Names(c Call) bool {
	c, ok := c.normalized()
	return ok && r.hasPort(c.Port) && r.hasTarget(c)
}

// Covers reports whether r matches every call that other matches.
func (r Rule) Covers(other Rule) bool {
	switch {
	case !r.hasPort(other.port):
		return false
	case other.prefix.IsValid():
		return r.prefix.Contains(other.prefix.Addr()) && r.prefix.Bits() <= other.prefix.Bits()
	case other.subdomains:
		return r.subdomains && (r.name == other.name || r.hasName(other.name))
	}
	return r.hasName(other.name)
}

// Overlaps reports whether some call matches both r and other.
func (r Rule) Overlaps(other Rule) bool {
	if !r.hasPort(other.port) && !other.hasPort(r.port) {
		return false
	}
	r.port, other.port = 0, 0
	return r.Covers(other) || other.Covers(r)
}
