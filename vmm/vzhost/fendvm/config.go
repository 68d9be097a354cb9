package fendvm

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"unicode/utf8"
)

const (
	mebibyte      = 1 << 20
	maxSerial     = 20
	maxTag        = 35
	minMTU        = 1500
	maxMTU        = 65535
	macAddressLen = 6
)

// Config describes a VM in the framework's own terms.
type Config struct {
	Kernel      string `json:"kernel"`
	Initramfs   string `json:"initramfs"`
	CommandLine string `json:"command_line"`
	CPUs        uint   `json:"cpus"`
	// Memory is in bytes.
	Memory uint64 `json:"memory"`
	Disks  []Disk `json:"disks"`
	// Shares maps tags to the folders that the guest mounts by them.
	Shares map[string]Share `json:"shares"`
	MAC    net.HardwareAddr `json:"mac"`
	MTU    int              `json:"mtu"`
}

// A Disk is a raw image.
type Disk struct {
	Path     string `json:"path"`
	Serial   string `json:"serial"`
	ReadOnly bool   `json:"read_only"`
}

// A Share is a folder of the host.
type Share struct {
	Dir      string `json:"dir"`
	ReadOnly bool   `json:"read_only"`
}

// Limits are the sizes of VM that a Mac allows.
type Limits struct {
	MinCPUs, MaxCPUs     uint
	MinMemory, MaxMemory uint64
}

// Validate finds the mistakes that the framework would answer with an
// exception, which no Go code can catch, or with no explanation.
func (c Config) Validate() error {
	paths := []string{c.Kernel, c.Initramfs}
	for tag, share := range c.Shares {
		if tag == "" || len(tag) > maxTag || !utf8.ValidString(tag) {
			return fmt.Errorf("share tag %q is not 1 to %d bytes of UTF-8", tag, maxTag)
		}
		paths = append(paths, share.Dir)
	}
	serials := map[string]bool{}
	for _, disk := range c.Disks {
		if !isSerial(disk.Serial) || serials[disk.Serial] {
			return fmt.Errorf("disk serial %q is not 1 to %d ASCII characters, or is used twice", disk.Serial, maxSerial)
		}
		serials[disk.Serial] = true
		paths = append(paths, disk.Path)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) || !utf8.ValidString(path) {
			return fmt.Errorf("%q is not an absolute path in UTF-8", path)
		}
	}
	switch {
	case c.CPUs == 0 || c.Memory == 0:
		return errors.New("a VM needs a CPU and memory")
	case len(c.MAC) != macAddressLen:
		return fmt.Errorf("%q is not an Ethernet address", c.MAC)
	case c.MTU < minMTU || c.MTU > maxMTU:
		return fmt.Errorf("MTU %d is outside %d to %d", c.MTU, minMTU, maxMTU)
	}
	return nil
}

func isSerial(s string) bool {
	for _, r := range s {
		if r < ' ' || r > '~' {
			return false
		}
	}
	return s != "" && len(s) <= maxSerial
}

// clamped returns c with the nearest size that the Mac allows.
func (c Config) clamped(l Limits) Config {
	c.CPUs = min(max(c.CPUs, l.MinCPUs), l.MaxCPUs)
	c.Memory = min(max(c.Memory, l.MinMemory+mebibyte-1), l.MaxMemory) &^ (mebibyte - 1)
	return c
}
