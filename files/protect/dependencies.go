package protect

// InDependencies is like the function [InDependencies], but also counts the project's
// virtual environments.
func (p *Policy) InDependencies(rel string) bool { return p.parse(rel).inDependencies() }
