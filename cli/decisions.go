package cli

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/api"
)

func endpoint(host string, port uint32) string {
	if port == 0 {
		return safe(host)
	}
	return safe(net.JoinHostPort(host, strconv.Itoa(int(port))))
}

// actor names the package and the process that made a call, as the sandbox reports them.
func actor(pkg, process string) string {
	switch {
	case pkg != "" && process != "":
		return safe(pkg + " (" + process + ")")
	case pkg != "" || process != "":
		return safe(pkg + process)
	}
	return "an unknown process"
}

func describe(d *api.Decision) string {
	text := endpoint(d.GetHost(), d.GetPort())
	if d.GetProtocol() != "tcp" {
		text += " (" + d.GetProtocol() + ")"
	}
	return fmt.Sprintf("%s from %s: %s", text, actor(d.GetPackage(), d.GetProcess()), d.GetVerdict().GetRule())
}

// A callDetails is a question, or a call that was blocked.
type callDetails interface {
	GetRequest() string
	GetWhy() string
	GetSecretFiles() []string
}

// details returns what else the user should know before they allow a call.
func details(c callDetails) (lines []string) {
	if c.GetWhy() != "" {
		lines = append(lines, safe(c.GetWhy()))
	}
	if c.GetRequest() != "" {
		lines = append(lines, "request: "+safe(c.GetRequest()))
	}
	if files := c.GetSecretFiles(); len(files) > 0 {
		lines = append(lines, "the command has read "+safe(strings.Join(files, ", ")))
	}
	return lines
}

func (p *printer) decision(d *api.Decision) {
	text := d.GetVerdict().GetVerdict() + " " + describe(d)
	if d.GetFailure() != "" {
		text += "; it failed: " + d.GetFailure()
	}
	p.write(text, "")
}

// maxSummary is how many lines of blocked calls follow a command.
const maxSummary = 10

func (p *printer) blockedSummary(blocked *api.Blocked) {
	if blocked == nil || p.quiet {
		return
	}
	for _, d := range blocked.GetFailed() {
		p.write(fmt.Sprintf("could not connect to %s: %s", endpoint(d.GetHost(), d.GetPort()), d.GetFailure()), d.GetVerdict().GetRemedy())
	}
	if len(blocked.GetDecisions()) == 0 {
		return
	}
	var lines, remedies []string
	total, unlisted := blocked.GetMore(), blocked.GetMore()
	for i, d := range blocked.GetDecisions() {
		total += d.GetCount()
		if i >= maxSummary {
			unlisted += d.GetCount()
			continue
		}
		line := describe(d)
		if d.GetCount() > 1 {
			line += fmt.Sprintf(" (%d times)", d.GetCount())
		}
		lines = append(lines, line)
		for _, detail := range details(d) {
			lines = append(lines, "  "+detail)
		}
		if remedy := d.GetVerdict().GetRemedy(); remedy != "" && !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	if unlisted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more: see `fend log --blocked`", unlisted))
	}
	p.write(fmt.Sprintf("blocked %s\n%s", plural(total, "connection"), strings.Join(lines, "\n")), "")
	for _, remedy := range remedies {
		fmt.Fprintf(p.to, "hint: if you trust it: %s\n", safe(remedy))
	}
}
