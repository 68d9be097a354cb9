package guest

// GitProgramsVariable has a line of KEY=VALUE for each setting of the project's repository
// that names an editor or a pager. The launcher removes it before the command starts.
const GitProgramsVariable = "FEND_GIT_PROGRAMS"

// Opener asks the helper to open a URL in the host's browser. It is not named
// xdg-open, since the real one ignores a BROWSER of that name.
const Opener = FilesDir + "/bin/www-browser"
