package gateway

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fend-dev/fend/netpolicy"
)

// scripted is a connection that reads from a script and keeps what is written.
type scripted struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *scripted) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *scripted) Write(p []byte) (int, error) { return s.out.Write(p) }

// clientHello returns a real hello, without its record header.
func clientHello(t testing.TB, host string) []byte {
	conn := &scripted{in: strings.NewReader("")}
	if err := tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true}).Handshake(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return conn.out.Bytes()[recordHeaderSize:]
}

func inRecords(message []byte, size int) (stream []byte) {
	for piece := range slices.Chunk(message, size) {
		stream = append(append(stream, recordHandshake, 3, 1, byte(len(piece)>>8), byte(len(piece))), piece...)
	}
	return stream
}

// sniff returns what the head of stream names, and checks that no byte is lost
// or changed, and that the end of a head with a name waits for the verdict.
func sniff(t *testing.T, stream []byte, wrap func(io.Reader) io.Reader) string {
	t.Helper()
	src := bytes.NewReader(stream)
	var out bytes.Buffer
	h := head{src: wrap(src), dst: &out, longHeads: make(semaphore, 1)}
	calls, err := h.hosts(8080)
	if err != nil {
		return err.Error()
	}
	if len(calls) > 0 && h.forwarded >= h.parsed {
		t.Errorf("the whole head for %v was passed on unchecked", calls)
	}
	if err := h.flush(); err != nil {
		t.Fatal(err)
	}
	if _, _ = src.WriteTo(&out); !bytes.Equal(out.Bytes(), stream) {
		t.Errorf("%d bytes became %d", len(stream), out.Len())
	}
	return strings.Trim(fmt.Sprint(calls), "[]")
}

func whole(r io.Reader) io.Reader { return r }

func TestHeadNamesItsHostsHoweverItArrives(t *testing.T) {
	const a, malformed = "a.test:8080", "malformed head"
	hello := clientHello(t, "A.test")
	record := string(inRecords(hello, 1<<14))
	long := strings.Repeat("x", maxHead)
	for name, tt := range map[string]struct{ stream, want string }{
		"hello":                  {record + "more", a},
		"hello in tiny records":  {string(inRecords(hello, 1)), a},
		"hello after an alert":   {"\x15\x03\x01\x00\x02\x01\x00" + record, a},
		"hello after an empty":   {"\x16\x03\x01\x00\x00" + record, a},
		"hello of odd version":   {"\x16\x00\x00" + record[3:], a},
		"hello in a long record": {"\x16\x03\x01\x3f\xff" + record[5:], a},
		"hello without a name":   {string(inRecords(clientHello(t, ""), 1<<14)), ""},
		"hello with a bad name":  {string(inRecords(clientHello(t, "a/b"), 1<<14)), malformed},
		"hello cut short":        {record[:100], malformed},
		"hello too long":         {"\x16\x03\x01\x00\x04\x01\xff\xff\xff", malformed},
		"endless alerts":         {strings.Repeat("\x15\x03\x01\x00\x02\x01\x00", 10000) + record, malformed},

		"host":               {"GET /p?q HTTP/1.1\r\nA: b\r\nhOST:  A.Test.:81 \r\n\r\nbody", a},
		"lenient spacing":    {"\r\n get\t/  http/1.1 \nHost : a.test\n\n", a},
		"space in the path":  {"GET /a b HTTP/1.1\r\nHost: a.test\r\n\r\n", a},
		"address":            {"GET / HTTP/1.1\r\nHost: 0xc0.0.2.1\r\n\r\n", "192.0.2.1:8080"},
		"IPv6 address":       {"GET / HTTP/1.1\r\nHost: [2001:db8::1]\r\n\r\n", "2001:db8::1]:8080"},
		"no host":            {"OPTIONS * HTTP/1.0\r\n\r\n", ""},
		"absolute URI":       {"GET http://u:p@b.test/x@y HTTP/1.1\r\nHost: a.test\r\n\r\n", "b.test:80 a.test:80"},
		"URI and its host":   {"GET HTTPS://a.test?q HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test:443"},
		"CONNECT":            {"CONNECT a.test:22 HTTP/1.1\r\nHost: a.test:22\r\n\r\n", "a.test:22"},
		"CONNECT to port 0":  {"CONNECT a.test:0 HTTP/1.1\r\n\r\n", malformed},
		"URI with backslash": {"GET http://b.test\\@a.test/ HTTP/1.1\r\n\r\n", malformed},
		"two hosts":          {"GET / HTTP/1.1\r\nHost: a.test\r\nHost: a.test\r\n\r\n", malformed},
		"host list":          {"GET / HTTP/1.1\r\nHost: a.test:80,b.test\r\n\r\n", malformed},
		"folded host":        {"GET / HTTP/1.1\r\nHost:\r\n b.test\r\n\r\n", malformed},
		"bare CR":            {"GET / HTTP/1.1\r\nA: b\rHost: b.test\r\n\r\n", malformed},
		"CR in request line": {"GET / HTTP/1.1\rHost: b.test\r\n\r\n", malformed},
		"unfinished":         {"GET / HTTP/1.1\r\nHost: b.test\r\n", malformed},
		"long header":        {"GET / HTTP/1.1\r\nA: " + long + "\r\nHost: b.test\r\n\r\n", malformed},
		"long path":          {"GET /" + long + " HTTP/1.1\r\nHost: b.test\r\n\r\n", malformed},
		"long preamble":      {strings.Repeat("\r\n", maxHead) + "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n", malformed},

		"nothing":       {"", ""},
		"long line":     {long + long + "\n", ""},
		"an access log": {"192.0.2.1 asked GET / HTTP/1.1\n", ""},
		"binary":        {"\x16\x00\x00\x00\x03\x00\x00\x01", ""},
	} {
		for _, wrap := range []func(io.Reader) io.Reader{whole, iotest.OneByteReader, iotest.HalfReader} {
			if got := sniff(t, []byte(tt.stream), wrap); got != tt.want {
				t.Errorf("%s: got %q, want %q", name, got, tt.want)
			}
		}
	}
}

// wantSeen fails if a server would act on a host that the gateway did not notice.
func wantSeen(t *testing.T, stream []byte, host string) {
	got := sniff(t, stream, whole)
	if trickled := sniff(t, stream, iotest.OneByteReader); trickled != got {
		t.Errorf("%q at once, %q byte by byte", got, trickled)
	}
	if call, err := netpolicy.NewCall(host, 0); err == nil && got != errMalformed.Error() && !strings.Contains(got, call.Target()) {
		t.Errorf("a server sees %q, the gateway %q", host, got)
	}
}

func FuzzTLSHello(f *testing.F) {
	f.Add(inRecords(clientHello(f, "a.example.test"), 1<<14))
	f.Add(inRecords(clientHello(f, "a.example.test"), 50))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var host string
		_ = tls.Server(&scripted{in: bytes.NewReader(stream)}, &tls.Config{
			GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				host = hello.ServerName
				return nil, io.EOF
			},
		}).Handshake()
		wantSeen(t, stream, host)
	})
}

func FuzzHTTPHead(f *testing.F) {
	f.Add([]byte("GET /a HTTP/1.1\r\nHost: a.example.test:80\r\nA: b\r\n c\r\n\r\n"))
	f.Add([]byte("GET http://u@a.example.test/ HTTP/1.0\n\n"))
	f.Add([]byte("CONNECT a.example.test:443 HTTP/1.1\r\nHost: b\r\n\r\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var host string
		if req, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(stream))); err == nil {
			host, _ = splitAuthority(req.Host)
		}
		wantSeen(t, stream, host)
	})
}
