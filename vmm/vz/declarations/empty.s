// The compiler accepts functions without bodies in a package that has assembly.
