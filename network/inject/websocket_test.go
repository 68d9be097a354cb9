package inject

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	opText = 1
	opPing = 9
)

func frame(first byte, payload string) []byte { return appendFrame(nil, first, []byte(payload)) }

// readFrames returns the payloads of a stream's whole messages, and of its control frames.
func readFrames(t *testing.T, stream []byte) (messages, controls []string) {
	t.Helper()
	var message []byte
	for len(stream) > 0 {
		first, length, rest := stream[0], int(stream[1]), stream[2:]
		switch length {
		case length16:
			length, rest = int(binary.BigEndian.Uint16(rest)), rest[2:]
		case length64:
			length, rest = int(binary.BigEndian.Uint64(rest)), rest[8:]
		}
		payload := rest[:length]
		stream = rest[length:]
		if first&controlBit != 0 {
			equal(t, "a control frame fits", length <= maxShortLength, true)
			controls = append(controls, string(payload))
		} else if message = append(message, payload...); first&finalBit != 0 {
			messages, message = append(messages, string(message)), nil
		}
	}
	return messages, controls
}

func TestFramesAreMaskedMessageByMessage(t *testing.T) {
	long := strings.Repeat("x", maxFragment-5)
	stream := slices.Concat(
		frame(opText, "a "+secret[:9]), frame(finalBit|opPing, secret), frame(0, ""), frame(finalBit, secret[9:]+" b"),
		frame(finalBit|opText, "ends like "+secret[:4]),
		frame(finalBit|opText, long+secret+long),
	)
	out := must(io.ReadAll(maskFrames(bytes.NewReader(stream), maskerFor(secret))))
	messages, controls := readFrames(t, out)
	equal(t, "messages", slices.Equal(messages, []string{"a " + standIn + " b", "ends like " + secret[:4], long + standIn + long}), true)
	equal(t, "ping", controls[0], standIn+strings.Repeat("*", len(secret)-len(standIn)))

	large := out[bytes.Index(out, []byte("xxxx"))-10:]
	equal(t, "first fragment", large[0], opText)
	equal(t, "second of three fragments", large[10+len(long)], 0)
}

func TestFramesThatHideTheirPayloadAreRefused(t *testing.T) {
	for name, stream := range map[string][]byte{
		"compressed":   frame(finalBit|0x40|opText, "x"),
		"masked":       {finalBit | opText, maskedBit | 1, 1, 2, 3, 4, 'x'},
		"long control": frame(finalBit|opPing, strings.Repeat("x", 200)),
		"endless":      {opText, length64, 0xff, 0, 0, 0, 0, 0, 0, 0},
	} {
		if out, err := io.ReadAll(maskFrames(bytes.NewReader(stream), maskerFor(secret))); len(out) > 0 || !errors.Is(err, ErrUnreadable) {
			t.Errorf("%s: %q, %v", name, out, err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	const value = "token123"
	f.Add(slices.Concat(frame(opText, "tok"), frame(finalBit|opPing, value), frame(finalBit, "en123")))
	f.Add(frame(finalBit|opText, strings.Repeat("%74oken123", 30)))
	f.Add([]byte{opText, length64, 0, 0, 0, 1, 0, 0, 0, 0, 't'})
	k := maskerFor(value)
	f.Fuzz(func(t *testing.T, stream []byte) {
		out, err := io.ReadAll(maskFrames(iotest.HalfReader(bytes.NewReader(stream)), k))
		messages, controls := readFrames(t, out)
		if all := strings.Join(slices.Concat(messages, controls), "|"); strings.Contains(all, value) {
			t.Fatalf("the value came through: %q", all)
		}
		if err != nil {
			return
		}
		want, _ := readFrames(t, stream)
		for i := range want {
			want[i] = maskAll(k, want[i])
		}
		if !slices.Equal(messages, want) {
			t.Fatalf("got %q, want %q", messages, want)
		}
	})
}

// upgrading switches to whatever is asked for, sends greeting, and then echoes.
func upgrading(extraHeader string, greeting []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			return
		}
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n%s\r\n%s", r.Header.Get("Upgrade"), extraHeader, greeting)
		_, _ = io.Copy(conn, buffered.Reader)
		fmt.Fprint(conn, "\x88\x00")
	}
}

func TestUpgradesCarryBothWaysAndAreMasked(t *testing.T) {
	for protocol, wrap := range map[string]func(string) []byte{
		"websocket": func(s string) []byte { return frame(finalBit|opText, s) },
		"tcp":       func(s string) []byte { return []byte((s + "\n")[:min(len(s), len(secret))]) },
	} {
		g := newRig(t, false, true, upgrading("Sec-WebSocket-Protocol: "+secret+"\r\n", wrap(secret)))
		conn := must(g.dialTLS())
		// The first bytes of the new protocol follow the request at once.
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: keep-alive, Upgrade\r\nUpgrade: %s\r\n"+
			"Sec-WebSocket-Protocol: %s\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n%s", host, protocol, g.placeholder, wrap("early."))
		from := bufio.NewReader(conn)
		res := doWith(t, rawClient{from}, nil)
		res.expect(t, 101)
		equal(t, "protocol sent", g.last().Header.Get("Sec-WebSocket-Protocol"), secret)
		equal(t, "protocol echoed", res.Header.Get("Sec-WebSocket-Protocol"), g.placeholder)
		equal(t, "extensions", g.last().Header.Get("Sec-WebSocket-Extensions"), "")
		expect := func(want []byte) {
			got := make([]byte, len(want))
			must(io.ReadFull(from, got))
			equal(t, protocol, string(got), string(want))
		}
		expect(wrap(g.placeholder))
		expect(wrap("early."))
		must(conn.Write(wrap("later.")))
		expect(wrap("later."))
		equal(t, "CloseWrite", conn.CloseWrite(), nil)
		equal(t, "the server's last words", string(must(io.ReadAll(from))), "\x88\x00")
		equal(t, "Serve", <-g.served, nil)
	}
}

func TestUpgradesThatWouldHideTrafficAreNotMade(t *testing.T) {
	g := newRig(t, false, false, upgrading("Sec-WebSocket-Extensions: permessage-deflate\r\n", nil))
	g.do(g.authorized("GET", "/", nil, "Connection", "Upgrade", "Upgrade", "websocket")).expect(t, 502, "cannot check")
	g.do(g.authorized("GET", "/", nil, "Connection", "Upgrade, HTTP2-Settings", "Upgrade", "h2c", "HTTP2-Settings", "AA")).expect(t, 200)
	equal(t, "what is left of the upgrade", g.last().Header.Get("Upgrade")+g.last().Header.Get("HTTP2-Settings"), "")
}
