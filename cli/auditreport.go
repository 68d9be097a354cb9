package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/fend-dev/fend/api"
)

// python is the ecosystem of Python's packages.
const python = "PyPI"

// writeFindings lists findings under their packages, in the order given.
func writeFindings(to io.Writer, findings []*api.Finding) {
	heading := ""
	for _, f := range findings {
		separator := "@"
		if f.GetEcosystem() == python {
			separator = "=="
		}
		if release := safe(f.GetPackage() + separator + f.GetVersion()); release != heading {
			if heading != "" {
				fmt.Fprintln(to)
			}
			heading = release
			fmt.Fprintln(to, heading)
		}
		remedy := "no fix is known"
		if f.GetFixed() != "" {
			remedy = "fixed in " + safe(f.GetFixed())
		} else if f.GetSeverity() == "malware" {
			remedy = "do not use this version"
		}
		fmt.Fprintf(to, "  %-8s  %s\n  %8s  %s: %s\n", safe(f.GetSeverity()), safe(f.GetSummary()), "", remedy, safe(f.GetLink()))
	}
}

// countFindings returns words such as "3 findings (1 malware, 2 high)".
func countFindings(findings []*api.Finding) string {
	counts := map[string]int{}
	for _, f := range findings {
		counts[f.GetSeverity()]++
	}
	var parts []string
	for _, severity := range []string{"malware", "critical", "high", "medium", "low"} {
		if counts[severity] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[severity], severity))
		}
	}
	return fmt.Sprintf("%s (%s)", plural(int64(len(findings)), "finding"), strings.Join(parts, ", "))
}
