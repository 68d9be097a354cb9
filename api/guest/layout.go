// Package guest holds the names and addresses that the helper and the agent
// inside a sandbox must agree on. Both ship in one release, so neither this
// package nor those below it are a public API.
package guest

// The account that commands run as.
const (
	UID  = 1000
	GID  = 1000
	User = "fend"
)

// Paths inside the guest.
const (
	// Workspace is a symlink to the project, or the project itself if that cannot keep the host's path.
	Workspace = "/workspace"
	Home      = "/home/fend"
	// RuntimeDir is where each command sees its own layers: Node, package managers and tools.
	RuntimeDir = "/usr/local"
	// GitDir is where a linked worktree's main git folder is mounted, if it cannot keep the host's path.
	GitDir = "/run/git"
	// FilesDir holds the files that the host supplies, which the image's /etc links to.
	FilesDir = "/run/fend"
	// CallersDir is where a command's Node processes record which package opened a connection.
	// Each command has its own.
	CallersDir = FilesDir + "/callers"
	// ModulesDir is in the initramfs. The agent loads what it holds, in name order.
	ModulesDir = "/modules"
)

// Path is the PATH of a command that has no tool's layer.
const Path = RuntimeDir + "/bin:/usr/bin:/bin:/usr/sbin:/sbin:" + Home + "/.local/bin"

// ToolDir returns where a command sees the layer of a tool.
func ToolDir(name string) string { return RuntimeDir + "/tools/" + name }

// Files in [FilesDir].
const (
	HostsFile      = "hosts"
	ResolvFile     = "resolv.conf"
	RootsFile      = "ca-certificates.crt"
	ExtraRootsFile = "extra-certificates.crt"
	NpmrcFile      = "npmrc"
)

// Serial numbers of a VM's disks, by which the agent tells them apart.
const (
	RootDisk = "fend-root"
	DataDisk = "fend-data"
)

// VirtioFS tags of the project's share, of a linked worktree's git folder, and of
// the read-only folder that has the disk image of each layer, under its ID.
const (
	WorkspaceTag = "workspace"
	GitTag       = "git"
	LayersTag    = "layers"
)

// How the agent finds the control stream. A driver passes one transport as the
// agent's first argument; in a VM that is the end of the kernel's command line,
// after "--".
const (
	// TransportSerial is the virtio-serial port named [ControlPort].
	TransportSerial = "serial"
	// TransportVsock is the first connection to [VsockPort].
	TransportVsock = "vsock"
	// TransportProcess is a socket that the agent inherits.
	TransportProcess = "process"

	ControlPort = "fend.control"
	VsockPort   = 1024
)

// What the agent inherits with [TransportProcess]. Its arguments after the
// transport are the host's root, data and workspace folders, and then
// the git folder, which may be empty.
const (
	ControlFD = 3
	// FramesFD is a socket on which the agent sends back its TAP device.
	FramesFD = 4
	// LayersFD is a datagram socket on which each layer arrives: its ID, with a detached mount of its folder.
	LayersFD = 5
)

// SendLayerRole is the first argument with which the process driver runs the agent's program
// outside the sandbox, to send it a layer. The layer's ID and folder follow, and [LayersFD]
// is the sending end of the socket.
const SendLayerRole = "send-layer"
