package inject

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
)

const standIn = "<PLACEHOLDER>"

func maskerFor(values ...string) masker {
	var ms masks
	for _, v := range values {
		ms.add(host, v, standIn)
	}
	return masker{current: func() *matcher { return ms.matcher(host) }}
}

func maskAll(k masker, text string) string { return string(k.mask(nil, []byte(text), true)) }

func jsonEscape(s string) string {
	quoted := must(json.Marshal(s))
	return string(quoted[1 : len(quoted)-1])
}

var escapers = []func(string) string{
	func(s string) string { return s },
	url.QueryEscape,
	url.PathEscape,
	html.EscapeString,
	jsonEscape,
	func(s string) string { return strings.ReplaceAll(jsonEscape(s), "/", `\/`) },
	func(s string) string { return formatEach("%%%02x", []rune(latin1(s))) },
	func(s string) string { return formatEach(`\u%04X`, []rune(s)) },
	func(s string) string { return jsonEscape(latin1(s)) },
}

func latin1(s string) string {
	var runes []rune
	for _, b := range []byte(s) {
		runes = append(runes, rune(b))
	}
	return string(runes)
}

func TestMaskingDoesNotDependOnChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 25))
	// Few characters make for many near misses, and these are the awkward ones.
	alphabet := []rune(`aab25u0%\"/+& é€`)
	word := func(n int) string {
		runes := make([]rune, n)
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for range 1000 {
		values := []string{word(12 + random.IntN(20)), word(12 + random.IntN(20))}
		values = append(values, values[0]+"z"+word(3))
		var text, want strings.Builder
		for range random.IntN(8) {
			value := values[random.IntN(len(values))]
			piece := escapers[random.IntN(len(escapers))](value)
			masked := standIn
			if random.IntN(3) == 0 {
				piece = value[:random.IntN(8)] + word(random.IntN(4))
				masked = piece
			}
			text.WriteString(piece + "|")
			want.WriteString(masked + "|")
		}
		text.WriteString(values[1][:5])
		want.WriteString(values[1][:5])

		k := maskerFor(values...)
		var got []byte
		for rest, largest := []byte(text.String()), 1+random.IntN(40); len(rest) > 0; {
			n := min(random.IntN(largest+1), len(rest))
			got, rest = k.mask(got, rest[:n], false), rest[n:]
			if n > 0 && bytes.HasSuffix([]byte(text.String())[:text.Len()-len(rest)], []byte("|")) && len(k.held) > 0 {
				t.Fatalf("%q is held back, though it begins none of %q", k.held, values)
			}
		}
		if got = k.mask(got, nil, true); string(got) != want.String() {
			t.Fatalf("values %q\nin   %q\ngot  %q\nwant %q", values, &text, got, &want)
		}
	}
}

func TestOnlyAPossibleStartIsHeldBack(t *testing.T) {
	for chunk, want := range map[string]string{
		"data: x\n\n": "data: x\n\n", "a s3c": "a ", "a s3cr%2": "a ", "a s3x": "a s3x", "a " + secret: "a " + standIn,
	} {
		k := maskerFor(secret)
		equal(t, chunk, string(k.mask(nil, []byte(chunk), false)), want)
	}
}

func TestAValueIsMaskedInsideAnyBase64(t *testing.T) {
	const value = "??>>~~0123456789??>>~~"
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, before := range []string{"", "a", "a:", "ab:"} {
			encoded := encoding.EncodeToString([]byte(before + value + "!!"))
			for _, text := range []string{encoded, url.QueryEscape(encoded)} {
				if got := maskAll(maskerFor(value), text); strings.Contains(got, encoded[12:20]) {
					t.Errorf("%q became %q", text, got)
				}
			}
		}
	}
}

func TestAGuestCannotCrowdOutAMask(t *testing.T) {
	var ms masks
	ms.add(host, secret, standIn)
	equal(t, "patterns for another host", len(ms.matcher("other.example.test").patterns), 0)
	for i := range 2 * maxMasks {
		ms.add(fmt.Sprint(i, ".example.test"), secret, fmt.Sprint("p", i))
		ms.addEncoding(secret, pattern{fmt.Sprint("credentials", i), "x"})
		ms.matcher(fmt.Sprint(i, ".example.test"))
	}
	for _, name := range []string{host, "500.example.test"} {
		equal(t, name, maskAll(masker{current: func() *matcher { return ms.matcher(name) }}, secret), "p511")
	}
	if m := ms.all[0]; len(m.hosts) > maxMaskHosts+1 || len(m.encodings) > maxEncodings || len(ms.matchers) > maxMatchers {
		t.Errorf("%d hosts, %d encodings, %d matchers", len(m.hosts), len(m.encodings), len(ms.matchers))
	}
}

func BenchmarkMaskMetadata(b *testing.B) {
	random := rand.NewChaCha8([32]byte{})
	var text []byte
	for digest := make([]byte, 64); len(text) < 4<<20; {
		must(random.Read(digest))
		text = fmt.Appendf(text, `{"name":"left-pad","version":"1.3.0","dependencies":{"npm":"^7"},"integrity":"sha512-%s"},`, base64.StdEncoding.EncodeToString(digest))
	}
	k := maskerFor("npm_0123456789abcdefghijklmnopqrstuvwxyz")
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		must(io.Copy(io.Discard, maskStream(bytes.NewReader(text), k)))
	}
}
