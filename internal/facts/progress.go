package facts

// A Step is what a long job is doing, for the line that shows its progress. Its text is
// private, so that every step is worded here. The arguments must be safe to print.
type Step struct{ text string }

func (s Step) String() string { return s.text }

// WaitingFor is the wait for a layer that another process is building.
func WaitingFor(layer string) Step { return Step{"Waiting for " + layer} }

// LookingFor is the search for a release of Node or of a package manager.
func LookingFor(version string) Step { return Step{"Looking for " + version} }

// Contacting is the first request to a Debian mirror.
func Contacting(mirror string) Step { return Step{"Contacting " + mirror} }

// Downloading is the download of Node or of a package manager.
func Downloading(release string) Step { return Step{"Downloading " + release} }

// Unpacking is the extraction of an archive or of a layer.
func Unpacking(layer string) Step { return Step{"Unpacking " + layer} }

// Writing is the writing of a layer's disk image.
func Writing(layer string) Step { return Step{"Writing " + layer} }

// CopyingNode makes a layer of the host's own Node.
func CopyingNode(version string) Step { return Step{"Copying Node " + version + " from this machine"} }

// CopyingImage starts the image that has runtime.packages.
func CopyingImage() Step { return Step{"Copying the guest image"} }

// DownloadingIndex fetches the index of a Debian suite.
func DownloadingIndex(suite string) Step { return Step{"Downloading the package list of " + suite} }

// ReadingIndex parses the index of a Debian suite.
func ReadingIndex(suite string) Step { return Step{"Reading the package list of " + suite} }

// DownloadingDebian fetches the image's packages.
func DownloadingDebian() Step { return Step{"Downloading Debian packages"} }

// UnpackingDebian extracts the image's packages.
func UnpackingDebian() Step { return Step{"Unpacking Debian packages"} }

// InstallingTool is npm's install of one of the user's tools.
func InstallingTool(spec string) Step { return Step{"installing " + spec} }

// CopyingPackages brings the host's node_modules into the sandbox.
func CopyingPackages() Step { return Step{"copying node_modules into the sandbox"} }

// Auditing is the audit before a command.
func Auditing() Step { return Step{"auditing the project's packages"} }

// FetchingHostPackages gets the optional packages for the host's platform.
func FetchingHostPackages() Step { return Step{"fetching your editor's packages"} }
