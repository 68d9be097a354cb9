package gateway

import (
	"encoding/binary"
	"io"
	"strings"
	"time"

	"github.com/miekg/dns"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"github.com/fend-dev/fend/netpolicy"
)

const (
	dnsPort       = 53
	dnsTTL        = 60
	dnsStreamIdle = 10 * time.Second
	// maxDNSQuery is ample for one question, and keeps parsing cheap.
	maxDNSQuery = 1232
)

// A dnsExchange is the reply to one DNS query while it is being built.
type dnsExchange struct {
	reply *dns.Msg
	// udpSize is the largest datagram that the client takes.
	udpSize int
	// name is set, in canonical form, if the host has to complete the reply.
	name string
}

// serveDNSDatagram handles one query over UDP. It does not block.
func (g *Gateway) serveDNSDatagram(s Socket, query []byte) {
	x, ok := g.answerLocally(query)
	if !ok {
		return
	}
	send := func() { g.wire.send(udpPacket(s.Remote, s.Local, x.pack(x.udpSize))) }
	switch {
	case x.name == "":
		send()
	case g.udpFlows.tryAcquire():
		f := g.newFlow(s, true)
		g.spawn(func() {
			defer g.udpFlows.release()
			g.answerFromHost(f, x)
			send()
		})
	default:
		g.newFlow(s, true).refuseOverLimit(netpolicy.Call{Host: x.name}, g.limits.tooManyUDPFlows())
		x.reply.Rcode = dns.RcodeServerFailure
		send()
	}
}

func (g *Gateway) serveDNSStream(s Socket, req *tcp.ForwarderRequest) {
	conn, err := g.accept(g.ctx, req)
	if err != nil {
		return
	}
	defer conn.reset()
	defer onDone(g.ctx, conn.reset)()
	for g.answerOnStream(s, conn) {
	}
	_ = conn.CloseWrite() // the connection is done with either way
	select {
	case <-conn.gone.Done():
	case <-time.After(dnsStreamIdle):
	}
}

func (g *Gateway) answerOnStream(s Socket, conn *guestConn) bool {
	_ = conn.SetDeadline(time.Now().Add(dnsStreamIdle)) // cannot fail
	var size uint16
	if binary.Read(conn, binary.BigEndian, &size) != nil || size > maxDNSQuery {
		return false
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil {
		return false
	}
	x, ok := g.answerLocally(query)
	if !ok {
		return false
	}
	if x.name != "" {
		g.answerFromHost(g.newFlow(s, true), x)
	}
	reply := x.pack(dns.MaxMsgSize)
	_ = conn.SetDeadline(time.Now().Add(dnsStreamIdle)) // cannot fail
	_, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	return err == nil
}

// answerLocally builds as much of the reply as it can without the host's resolver. It
// reports false if packed is not a DNS query.
func (g *Gateway) answerLocally(packed []byte) (dnsExchange, bool) {
	var query dns.Msg
	if len(packed) > maxDNSQuery || query.Unpack(packed) != nil || query.Response {
		return dnsExchange{}, false
	}
	x := dnsExchange{reply: new(dns.Msg).SetReply(&query), udpSize: dns.MinMsgSize}
	x.reply.RecursionAvailable = true
	if opt := query.IsEdns0(); opt != nil {
		x.udpSize = min(max(int(opt.UDPSize()), dns.MinMsgSize), g.wire.maxDatagram())
		x.reply.SetEdns0(maxDNSQuery, false)
	}
	if query.Opcode != dns.OpcodeQuery || len(query.Question) != 1 || query.Question[0].Qclass != dns.ClassINET {
		x.reply.Rcode = dns.RcodeNotImplemented
		return x, true
	}

	q := query.Question[0]
	call, err := netpolicy.NewCall(q.Name, 0)
	isLocal := call.Host == netpolicy.Localhost || strings.HasSuffix(call.Host, "."+netpolicy.Localhost)
	switch {
	case err != nil, call.Host == "", q.Qtype == dns.TypePTR:
		x.reply.Rcode = dns.RcodeNameError
	case q.Qtype == dns.TypeA && isLocal:
		// These names mean the guest's own loopback (RFC 6761).
		x.reply.Answer = []dns.RR{&dns.A{Hdr: x.header(), A: loopbacks[0].AsSlice()}}
	case q.Qtype == dns.TypeA:
		x.reply.Answer = []dns.RR{&dns.A{Hdr: x.header(), A: g.names.addressOf(call.Host).AsSlice()}}
	case hostLookups[q.Qtype] != nil && !isLocal:
		x.name = call.Host
	}
	return x, true
}

func (x dnsExchange) header() dns.RR_Header {
	q := x.reply.Question[0]
	return dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET, Ttl: dnsTTL}
}

// pack returns the reply in at most size bytes.
func (x dnsExchange) pack(size int) []byte {
	x.reply.Truncate(size)
	packed, err := x.reply.Pack()
	if err != nil {
		failure := dns.Msg{MsgHdr: x.reply.MsgHdr}
		failure.Rcode = dns.RcodeServerFailure
		packed, _ = failure.Pack() // a bare header always packs
	}
	return packed
}
