package inject

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"
)

const (
	// When there are more than maxMasks values, the oldest is forgotten. Only the user can
	// add values, so a guest cannot force one out.
	maxMasks = 256
	// A value that went to more hosts than this is masked for all.
	maxMaskHosts = 64
	maxEncodings = 8
	maxMatchers  = 256
	// A base64 pattern shorter than this would match unrelated text.
	minBase64 = 4
	// A shorter password may be an ordinary word, such as a package's name.
	minMaskedPassword = 12
)

// A mask is a value that some hosts have been sent.
type mask struct {
	pattern
	hosts []string
	// encodings are the latest Basic credentials that held the value.
	encodings []pattern
}

func (m *mask) covers(host string) bool {
	return len(m.hosts) > maxMaskHosts || slices.Contains(m.hosts, host)
}

// masks holds the values that each host has been sent. It lasts as long as the sandbox,
// because a server may echo a value in a later connection or to a later command.
type masks struct {
	mu sync.Mutex
	// all has the most recently sent last.
	all      []*mask
	matchers map[string]*matcher
}

// add has value masked in all that host sends from now on.
func (ms *masks) add(host, value, replacement string) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := &mask{pattern: pattern{text: value}}
	if i := ms.index(value); i >= 0 {
		m = ms.all[i]
		ms.all = slices.Delete(ms.all, i, i+1)
	} else if len(ms.all) == maxMasks {
		ms.all = slices.Delete(ms.all, 0, 1)
	}
	ms.all = append(ms.all, m)
	if !m.covers(host) {
		m.hosts, ms.matchers = append(m.hosts, host), nil
	}
	if m.replacement != replacement {
		m.replacement, ms.matchers = replacement, nil
	}
}

// addEncoding registers the base64 of Basic credentials that hold value, so that an echo of
// them is replaced by exactly what the guest sent. The value inside them is masked even
// without this.
func (ms *masks) addEncoding(value string, p pattern) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	i := ms.index(value)
	if i < 0 || len(p.text) > 2*MaxValueSize || slices.Contains(ms.all[i].encodings, p) {
		return
	}
	m := ms.all[i]
	m.encodings = slices.Insert(m.encodings[:min(len(m.encodings), maxEncodings-1)], 0, p)
	ms.matchers = nil
}

// addAuthorization masks the secret parts of a header that has no placeholder.
func (ms *masks) addAuthorization(host, header string) {
	ms.add(host, strings.TrimSpace(header[strings.IndexByte(header, ' ')+1:]), redacted)
	_, pair := basicCredentials(header)
	user, password, ok := strings.Cut(pair, ":")
	if !ok {
		return
	}
	if len(pair) > 1 {
		ms.add(host, pair, redacted)
	}
	if len(password) >= minMaskedPassword {
		ms.add(host, password, redacted)
	} else if password == "" && len(user) >= minMaskedPassword {
		ms.add(host, user, redacted)
	}
}

func (ms *masks) index(value string) int {
	return slices.IndexFunc(ms.all, func(m *mask) bool { return m.text == value })
}

// matcher returns what to look for in host's answers at this moment.
func (ms *masks) matcher(host string) *matcher {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.matchers[host]; m != nil {
		return m
	}
	var patterns []pattern
	for _, m := range ms.all {
		if m.covers(host) {
			patterns = slices.Concat(patterns, []pattern{m.pattern}, m.encodings, inBase64(m.pattern))
		}
	}
	if ms.matchers == nil || len(ms.matchers) >= maxMatchers {
		ms.matchers = map[string]*matcher{}
	}
	ms.matchers[host] = newMatcher(patterns)
	return ms.matchers[host]
}

// inBase64 returns how p looks inside any longer base64, at each of the three
// places in a group where it may begin.
func inBase64(p pattern) []pattern {
	var forms []pattern
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			// The characters at either end depend on the neighbours too.
			core := func(s string) string {
				padded := strings.Repeat(" ", offset) + s
				return encoding.EncodeToString([]byte(padded))[(offset*8+5)/6 : len(padded)*8/6]
			}
			text := core(p.text)
			if len(text) >= minBase64 && !slices.ContainsFunc(forms, func(f pattern) bool { return f.text == text }) {
				forms = append(forms, pattern{text, core(p.replacement)})
			}
		}
	}
	return forms
}
