package sandbox

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/toolchain"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// activate gives the command the caller's virtual environment. An install can put any program in it,
// so only Python and pip come before the sandbox's own programs on the PATH.
func (l *Lease) activate(env *toolchain.VirtualEnv) error {
	if env == nil {
		return nil
	}
	_, fetchedByUv := guest.Below(guest.Home, env.Home)
	if fits := fetchedByUv || env.Home == "/usr/bin" && env.Version != "" && l.in.image.CheckPython(env.Version) == nil; !fits {
		if !env.Required {
			return nil
		}
		dir := safetext.Line(env.Dir, 200)
		return hint.Wrap(fmt.Errorf("your virtual environment %s was made with a Python that the sandbox does not have", dir),
			"%s", facts.RemakeVirtualEnv(dir))
	}
	dir := path.Join(l.Places.Project, env.Dir)
	for _, name := range []string{"python", "python3", "pip", "pip3"} {
		l.runtime.Scripts["bin/"+name] = fmt.Appendf(nil, "#!/bin/sh\nexec '%s/bin/%s' \"$@\"\n", strings.ReplaceAll(dir, "'", `'\''`), name)
	}
	i := slices.IndexFunc(l.Env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") })
	l.Env[i] = strings.Replace(l.Env[i], ":"+guest.Home, ":"+dir+"/bin:"+guest.Home, 1)
	l.Env = append(l.Env, "VIRTUAL_ENV="+dir)
	return nil
}
