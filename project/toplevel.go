package project

// RepositoryAbove returns the top level of the git repository that root is only
// a part of, or "". The sandbox cannot see that repository.
func RepositoryAbove(root string, s Search) string {
	if folderAt(root).has(".git") {
		return ""
	}
	for _, f := range candidates(root, newOffLimits(s))[1:] {
		if f.has(".git") {
			return f.path
		}
	}
	return ""
}
