package install

import "slices"

// Operands returns the words after an install's verb, without flags and their values. plain
// is a result of [Plain].
func Operands(plain []string) (operands []string) {
	verb, before := Verb(plain)
	if verb == "" || plain[0] == "corepack" {
		return nil
	}
	for i := len(before) + 2; i < len(plain); i++ {
		if !isFlag(plain[i]) && !slices.Contains(tools[plain[0]].valued, plain[i-1]) {
			operands = append(operands, plain[i])
		}
	}
	return operands
}
