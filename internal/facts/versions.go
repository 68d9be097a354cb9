package facts

import (
	"fmt"

	"github.com/fend-dev/fend/internal/safetext"
)

// VersionFileUnreadable is a file that may ask for a version, and cannot be read.
type VersionFileUnreadable struct{ Err error }

func (f VersionFileUnreadable) Message() Message {
	return Message{Text: f.Err.Error() + "; any version that it asks for is ignored"}
}

// ManifestInUTF16 is a package.json that only fend can read.
type ManifestInUTF16 struct{ Path string }

func (f ManifestInUTF16) Message() Message {
	return Message{Text: safetext.Line(f.Path, 200) + " is in UTF-16, which npm cannot read: save it as UTF-8"}
}

// ManifestKeyMisspelt is a key in a package.json that looks like one that asks for a version.
type ManifestKeyMisspelt struct{ Path, Written, Meant string }

func (f ManifestKeyMisspelt) Message() Message {
	return Message{Text: fmt.Sprintf("%+.40q in %s has no effect, here or in npm: write it exactly as %q", f.Written, safetext.Line(f.Path, 200), f.Meant)}
}

// VersionFileEmpty is an .nvmrc or the like that has only settings.
type VersionFileEmpty struct{ Path string }

func (f VersionFileEmpty) Message() Message {
	return Message{Text: safetext.Line(f.Path, 200) + " names no version, as a line with = is a setting: write the version alone, such as 22"}
}

// VirtualEnvOutside is an activated virtual environment that the sandbox cannot see.
type VirtualEnvOutside struct{ Dir string }

func (f VirtualEnvOutside) Message() Message {
	return Message{
		Text: "the virtual environment " + safetext.Line(f.Dir, 200) +
			" is outside the project, so the sandbox does without it: make one with `fend python -m venv .venv`",
	}
}
