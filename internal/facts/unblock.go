package facts

import (
	"fmt"
	"strings"
)

// An Unblock is what lets a blocked call through. The zero value says that nothing does.
type Unblock struct {
	// Remove is the deny rule that blocks the call. File is the file that holds it, unless `fend net` set it.
	Remove, File string
	// Allow is the narrowest rule that allows the call.
	Allow string
	// Tool is the tool whose install made the call, quoted for a shell. A project's rules do not apply to that install.
	Tool string
	// Off is what set mode off, if that mode blocks the call.
	Off ModeSource
}

// A ModeSource is what set a command's network mode.
type ModeSource int

// The sources of a mode.
const (
	ModeFromFlag ModeSource = iota + 1
	ModeFromInstallSetting
	ModeFromProject
)

// Remedy returns the command to run, or the edit to make.
func (u Unblock) Remedy() string {
	switch {
	case u.File != "":
		return fmt.Sprintf("delete the deny rule %s from %s", u.Remove, u.File)
	case u.Remove != "":
		return "fend net remove " + shellWord(u.Remove)
	case u.Allow != "" && u.Tool != "":
		return fmt.Sprintf("fend tool add --allow %s %s", shellWord(u.Allow), u.Tool)
	case u.Allow != "":
		return "fend net allow " + shellWord(u.Allow)
	case u.Off == ModeFromFlag:
		return "leave out --network off"
	case u.Off == ModeFromInstallSetting:
		return "put --network ask before the command, or change network.install"
	case u.Off == ModeFromProject:
		return "fend net mode ask"
	}
	return ""
}

func shellWord(word string) string {
	const plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_./:-"
	if strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
