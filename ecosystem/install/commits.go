package install

import "slices"

// Commits reports whether argv is a command that the user types in order to write to the
// repository: git itself, or a package manager's version command. In doubt the answer is no,
// since a yes lets the command write to .git.
func Commits(argv []string) bool {
	if len(argv) > 1 && argv[0] == "corepack" {
		argv = argv[1:]
	}
	if len(argv) == 0 {
		return false
	}
	switch name, args := argv[0], argv[1:]; name {
	case "git", "/usr/bin/git":
		return true
	case "npm", "pnpm", "yarn":
		return slices.Equal(tools[name].leadingWords(args, 1), []string{"version"})
	case "bun":
		return slices.Equal(tools[name].leadingWords(args, 2), []string{"pm", "version"})
	}
	return false
}

// leadingWords returns up to n words from the verb on, or none if a flag that
// fend does not know may have taken one as its value.
func (t tool) leadingWords(args []string, n int) (found []string) {
	for i := 0; i < len(args) && len(found) < n; i++ {
		switch word := args[i]; {
		case slices.Contains(t.valued, word):
			i++
		case isFlag(word):
		case i > 0 && !slices.Contains(t.valued, args[i-1]) && t.mayBeValue(args[i-1], word):
			return nil
		default:
			found = append(found, word)
		}
	}
	return found
}
