package project

func storedSpelling(dir string) string { return dir }

func routesTo(path string) []string { return []string{path} }
