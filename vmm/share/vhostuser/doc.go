// Package vhostuser is the back end of a virtio device on Linux: QEMU hands it
// the guest's memory and queues over a socket, and it passes each request to a
// function.
//
// go-fuse has one inside its virtiofs package, which does not suit a hostile
// guest: it follows a circular descriptor chain until the host's memory is
// gone. It also never answers the request that stops a ring, which QEMU waits
// for when the guest powers off.
package vhostuser
