package vzhost

// macOS has no parent-death signal.
func ignoreParentDeath() {}
