package image

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/fend-dev/fend/internal/hint"
)

// Initramfs returns the path of an uncompressed cpio archive with the program
// at agentPath as /init, and the kernel's modules. Ask for it at every boot: it
// is written only when the agent's file has changed.
func (img *Image) Initramfs(agentPath string) (string, error) {
	agent, agentInfo, err := openWithInfo(agentPath)
	if err != nil {
		return "", hint.Wrap(fmt.Errorf("read the guest's agent: %w", err), "install fend again")
	}
	defer agent.Close()
	modules, modulesInfo, err := openWithInfo(img.File(modulesFile))
	if err != nil {
		return "", err
	}
	defer modules.Close()

	var head, tail cpio
	for _, dir := range []string{"dev", "proc", "sys", "newroot"} {
		head.add(dir, modeDir|0o755, nil)
	}
	const consoleMajor, consoleMinor = 5, 1
	head.header("dev/console", modeCharDevice|0o600, 0, consoleMajor, consoleMinor)
	head.header("init", modeFile|0o755, agentInfo.Size(), 0, 0)
	padding := make([]byte, -agentInfo.Size()&3)
	tail.add("TRAILER!!!", 0, nil)

	size := int64(head.Len()+len(padding)+tail.Len()) + agentInfo.Size() + modulesInfo.Size()
	return img.Derive("initramfs-"+fingerprint(agentInfo), size, func(w io.Writer) error {
		_, err := io.Copy(w, io.MultiReader(&head, agent, bytes.NewReader(padding), modules, &tail))
		return err
	})
}

func openWithInfo(path string) (*os.File, os.FileInfo, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// fingerprint tells one version of a file from another without reading it.
func fingerprint(info os.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	digest := sha256.Sum256(fmt.Append(nil, stat.Dev, stat.Ino, info.Size(), info.ModTime().UnixNano()))
	return fmt.Sprintf("%x", digest[:8])
}

// File types in a cpio header.
const (
	modeCharDevice = 0o020000
	modeDir        = 0o040000
	modeFile       = 0o100000
)

// A cpio is part of an archive in the "newc" format, which the kernel unpacks.
type cpio struct{ bytes.Buffer }

func (c *cpio) add(name string, mode int, data []byte) {
	c.header(name, mode, int64(len(data)), 0, 0)
	c.Write(data)
	c.align()
}

// header leaves every inode number 0, which matters only to hard links.
func (c *cpio) header(name string, mode int, size int64, major, minor int) {
	const inode, uid, gid, links, modified, diskMajor, diskMinor, checksum = 0, 0, 0, 1, 0, 0, 0, 0
	c.WriteString("070701")
	for _, field := range []any{inode, mode, uid, gid, links, modified, size, diskMajor, diskMinor, major, minor, len(name) + 1, checksum} {
		fmt.Fprintf(c, "%08x", field)
	}
	c.WriteString(name + "\x00")
	c.align()
}

func (c *cpio) align() { c.Write(make([]byte, -c.Len()&3)) }
