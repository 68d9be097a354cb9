package facts

// A Step is what a long job is doing, for the line that shows its progress. Its text is
// private, so that every step is worded here. The arguments must be safe to print.
type Step struct{ text string }

func (s Step) String() string { return s.text }

// The steps of building the image, and of fetching Node and the package managers.

func WaitingFor(layer string) Step       { return Step{"Waiting for " + layer} }
func LookingFor(version string) Step     { return Step{"Looking for " + version} }
func Contacting(mirror string) Step      { return Step{"Contacting " + mirror} }
func Downloading(release string) Step    { return Step{"Downloading " + release} }
func Unpacking(layer string) Step        { return Step{"Unpacking " + layer} }
func Writing(layer string) Step          { return Step{"Writing " + layer} }
func CopyingNode(version string) Step    { return Step{"Copying Node " + version + " from this machine"} }
func CopyingImage() Step                 { return Step{"Copying the guest image"} }
func DownloadingIndex(suite string) Step { return Step{"Downloading the package list of " + suite} }
func ReadingIndex(suite string) Step     { return Step{"Reading the package list of " + suite} }
func DownloadingDebian() Step            { return Step{"Downloading Debian packages"} }
func UnpackingDebian() Step              { return Step{"Unpacking Debian packages"} }

// The steps of a command.

func InstallingTool(spec string) Step { return Step{"installing " + spec} }
func CopyingPackages() Step           { return Step{"copying node_modules into the sandbox"} }
func Auditing() Step                  { return Step{"auditing the project's packages"} }
func FetchingHostPackages() Step      { return Step{"fetching your editor's packages"} }
