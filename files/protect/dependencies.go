package protect

// InDependencies is the function [InDependencies], for a policy that also knows the project's virtual environments.
func (p *Policy) InDependencies(rel string) bool { return p.parse(rel).inPackages() }
