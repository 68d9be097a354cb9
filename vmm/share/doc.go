// Package share serves the project folder to a QEMU guest over VirtioFS, in a process of its
// own that needs neither root nor a user namespace. Start at [Main].
//
// The guest's kernel is hostile, so no request is trusted to be one that Linux would send. A
// file is reached by a path that the host's kernel resolves beneath the project folder
// without following any symlink, and is then checked to be the file that the guest means
// (see resolve_linux.go). Only regular files and folders are ever opened. Where the host has
// Landlock, it confines the process too.
package share

// Command is the first argument that makes fend-helper call [Main].
const Command = "serve-share"

// ReadOnly is an optional argument after the folder. The guest can then only read files by
// name: it cannot write or list.
const ReadOnly = "read-only"
