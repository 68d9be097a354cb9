package toolchain

import (
	"github.com/fend-dev/fend/ecosystem/programs"

	"github.com/fend-dev/fend/ecosystem/install"
)

func installsGlobally(words []string) bool {
	global, ok := install.GlobalOf(words)
	return ok && global.Verb != "rm"
}

func usesPythonIndex(words []string) bool {
	target, _ := install.TargetOf(words)
	return target == install.TargetPython || programs.Of(words[0]).Name == programs.Uv
}
