//go:build linux

package mocknet

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
)

var (
	names atomic.Int64
	// zone maps a name to its addresses.
	zone    sync.Map
	queries record[string]
)

// The tarball cache outlasts a run, and goes by a registry's name.
func init() { names.Store(rand.Int64N(1e9)) } //nolint:gosec // no secret

// NewName returns a name such as label-7.example.test, which does not resolve yet.
func NewName(label string) string { return fmt.Sprintf("%s-%d.example.test", label, names.Add(1)) }

// Resolve makes name resolve to addrs from now on, or not exist if there are none.
// A name that exists also has the TXT record "mock".
func Resolve(t *testing.T, name string, addrs ...netip.Addr) {
	t.Helper()
	start(t)
	zone.Store(name, addrs)
	t.Cleanup(func() { zone.Delete(name) })
}

// Queries counts the questions that the host's DNS server got about names that contain name.
func Queries(name string) (count int) {
	for _, asked := range queries.all() {
		if strings.Contains(asked, name) {
			count++
		}
	}
	return count
}

func startDNS() error {
	var conn net.PacketConn
	err := inside(func() (err error) {
		conn, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(routerIPv4, 53)))
		return err
	})
	if err != nil {
		return err
	}
	go dns.ActivateAndServe(nil, conn, dns.HandlerFunc(answer)) //nolint:errcheck // it ends with the process
	return bindOver("/etc/resolv.conf", fmt.Sprintf("nameserver %s\nsearch .\n", routerIPv4))
}

func answer(w dns.ResponseWriter, query *dns.Msg) {
	question := query.Question[0]
	name := strings.ToLower(strings.TrimSuffix(question.Name, "."))
	queries.add(name)
	entry, _ := zone.Load(name)
	addrs, _ := entry.([]netip.Addr)

	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative, reply.RecursionAvailable = true, true
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET}
	if len(addrs) == 0 {
		reply.Rcode = dns.RcodeNameError
	} else if question.Qtype == dns.TypeTXT {
		reply.Answer = append(reply.Answer, &dns.TXT{Hdr: header, Txt: []string{"mock"}})
	}
	for _, addr := range addrs {
		if question.Qtype == dns.TypeA && addr.Is4() {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: addr.AsSlice()})
		} else if question.Qtype == dns.TypeAAAA && addr.Is6() {
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: addr.AsSlice()})
		}
	}
	_ = w.WriteMsg(reply) // the client asks again
}
