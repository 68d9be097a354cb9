package upstream

import (
	"cmp"
	"fmt"
	"net"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
)

// parseScutil reads the output of macOS's `scutil --proxy`.
func parseScutil(output string) proxySettings {
	values := map[string]string{}
	var exceptions, open []string
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " : ")
		switch {
		case strings.HasSuffix(strings.TrimSpace(line), "{"):
			open = append(open, key)
		case key == "}" && len(open) > 0:
			open = open[:len(open)-1]
		case len(open) == 1: // deeper ones are for single interfaces
			values[key] = value
		case len(open) == 2 && open[1] == "ExceptionsList":
			exceptions = append(exceptions, bypassEntry(value))
		}
	}
	proxy := func(kind, scheme string) setting {
		if values[kind+"Enable"] != "1" || values[kind+"Proxy"] == "" {
			return setting{}
		}
		return setting{"the system's " + kind + " proxy setting", scheme + "://" + net.JoinHostPort(values[kind+"Proxy"], values[kind+"Port"])}
	}
	s := proxySettings{
		plain:        cmp.Or(proxy("HTTP", "http"), proxy("SOCKS", "socks5")),
		secure:       cmp.Or(proxy("HTTPS", "http"), proxy("SOCKS", "socks5")),
		bypass:       strings.Join(exceptions, ","),
		bypassSimple: values["ExcludeSimpleHostnames"] == "1",
	}
	if values["ProxyAutoConfigEnable"] == "1" {
		s.notice = facts.SystemProxyIsPAC{}
	}
	return s
}

// bypassEntry writes macOS's "169.254/16" and "10.*" as the ranges that they mean.
func bypassEntry(entry string) string {
	address, bits, isRange := strings.Cut(entry, "/")
	start := strings.TrimRight(address, ".*")
	octets := strings.Count(start, ".") + 1
	if start == "" || strings.Trim(start, "0123456789.") != "" || octets >= 4 || (!isRange && start == address) {
		return entry
	}
	return start + strings.Repeat(".0", 4-octets) + "/" + cmp.Or(bits, fmt.Sprint(8*octets))
}
