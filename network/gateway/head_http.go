package gateway

import (
	"bytes"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fend-dev/fend/netpolicy"
)

// lineTail is how much is kept of a first line that is too long to keep.
const lineTail = 256

var httpVersion = regexp.MustCompile(`^(?i:HTTP)/[0-9]+(\.[0-9]+)?$`)

// readHTTP returns the hosts in a request's target and Host header. Anything that a lenient
// server would accept counts as HTTP. A request whose host servers would read differently is
// errMalformed.
func (h *head) readHTTP(port uint16) ([]netpolicy.Call, error) {
	method, target, err := h.readRequestLine()
	if err != nil {
		return nil, err
	}
	h.holding = true

	var calls []netpolicy.Call
	if authority, defaultPort, ok := authorityOf(method, target); ok {
		host, portText := splitAuthority(authority)
		port = defaultPort
		if portText != "" {
			n, err := strconv.ParseUint(portText, 10, 16)
			if err != nil || n == 0 {
				return nil, errMalformed
			}
			port = uint16(n)
		}
		call, err := hostCall(host, port)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}

	value, err := h.readHostHeader()
	if err != nil || value == "" {
		return calls, err
	}
	host, _ := splitAuthority(value)
	call, err := hostCall(host, port)
	if err != nil {
		return nil, err
	}
	if len(calls) == 0 || calls[0].Target() != call.Target() {
		calls = append(calls, call)
	}
	return calls, nil
}

func (h *head) readRequestLine() (method, target string, err error) {
	for {
		b, err := h.peek(1)
		if err != nil {
			return "", "", err
		}
		if httpguts.IsTokenRune(rune(b[0])) {
			break
		}
		if len(bytes.TrimSpace(b)) > 0 {
			return "", "", errOtherProtocol
		}
		if h.parsed++; h.parsed == len(h.buf) && h.full() {
			if err := h.discardStart(0); err != nil {
				return "", "", err
			}
		}
	}
	line, err := h.readLine()
	if err != nil {
		return "", "", err
	}
	fields := strings.Fields(line)
	switch {
	case strings.Contains(line, "\r") && slices.ContainsFunc(fields, httpVersion.MatchString):
		// A carriage return alone ends the line for some servers, and not for others.
		return "", "", errMalformed
	case len(fields) == 0 || !httpVersion.MatchString(fields[len(fields)-1]):
		return "", "", errOtherProtocol
	case h.overflowed:
		return "", "", errMalformed
	case len(fields) < 3, len(fields) > 3 && fields[1][0] != '/' && !strings.Contains(fields[1], "://"):
		return "", "", errOtherProtocol
	}
	return fields[0], fields[1], nil
}

func (h *head) readHostHeader() (value string, err error) {
	seen, afterHost := false, false
	for {
		line, err := h.readLine()
		if err != nil || line == "" {
			return value, err
		}
		name, rest, _ := strings.Cut(line, ":")
		isHost := strings.EqualFold(strings.TrimSpace(name), "host")
		folded := line[0] == ' ' || line[0] == '\t'
		if (isHost && seen) || (folded && afterHost) || strings.Contains(line, "\r") {
			return "", errMalformed
		}
		if afterHost = isHost; isHost {
			seen, value = true, strings.TrimSpace(rest)
		}
	}
}

// readLine returns the next line without its ending.
func (h *head) readLine() (string, error) {
	for searched := h.parsed; ; {
		if i := bytes.IndexByte(h.buf[searched:], '\n'); i >= 0 {
			line := h.buf[h.parsed : searched+i]
			h.parsed = searched + i + 1
			return string(bytes.TrimSuffix(line, []byte("\r"))), nil
		}
		// Another protocol may have a first line of any length, and only the end of the line
		// shows whether it is HTTP.
		if !h.holding && h.full() {
			if err := h.discardStart(lineTail); err != nil {
				return "", err
			}
		}
		searched = len(h.buf)
		if err := h.fill(); err != nil {
			return "", err
		}
	}
}

// discardStart forwards a full buffer, and keeps only its last keep bytes.
func (h *head) discardStart(keep int) error {
	if err := h.flush(); err != nil {
		return err
	}
	h.buf = append(h.buf[:0], h.buf[len(h.buf)-keep:]...)
	h.parsed, h.forwarded, h.overflowed = 0, keep, true
	return nil
}

// authorityOf returns the host and port that a request for a proxy names.
func authorityOf(method, target string) (authority string, defaultPort uint16, ok bool) {
	if target[0] == '/' {
		return "", 0, false
	}
	if strings.EqualFold(method, "CONNECT") {
		return target, 443, true
	}
	scheme, rest, ok := strings.Cut(target, ":")
	authority = strings.TrimLeft(rest, "/")
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	// Parsers disagree on whether a backslash ends the authority. Left in, it makes the host invalid.
	if !strings.Contains(authority, `\`) {
		authority = authority[strings.LastIndexByte(authority, '@')+1:]
	}
	if strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "wss") {
		return authority, 443, ok
	}
	return authority, 80, ok
}

// splitAuthority cuts off a port. Anything else after a colon stays, and makes the host invalid.
func splitAuthority(authority string) (host, port string) {
	if host, port, err := net.SplitHostPort(authority); err == nil && strings.Trim(port, "0123456789") == "" {
		return host, port
	}
	return authority, ""
}

func hostCall(host string, port uint16) (netpolicy.Call, error) {
	call, err := netpolicy.NewCall(host, port)
	if err != nil {
		// Drop err, which quotes the host: that text could be anything, even a secret.
		return call, errMalformed
	}
	return call, nil
}
