package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/fend-dev/fend/netpolicy"
)

const maxTXTString = 255

// hostLookups has the record types that the host's resolver can look up. Any
// other type gets an empty answer.
var hostLookups = map[uint16]func(context.Context, Upstream, string, dns.RR_Header) ([]dns.RR, error){
	dns.TypeSRV:   lookUpSRV,
	dns.TypeTXT:   lookUpTXT,
	dns.TypeMX:    lookUpMX,
	dns.TypeNS:    lookUpNS,
	dns.TypeCNAME: lookUpCNAME,
}

// answerFromHost completes x if its name is permitted, and closes f.
func (g *Gateway) answerFromHost(f *Flow, x dnsExchange) {
	header := x.header()
	if !f.supervisor.Permit(f.ownerAlive, netpolicy.Call{Host: x.name}) {
		x.reply.Rcode = dns.RcodeRefused
		f.close(nil)
		return
	}
	f.supervisor.Opened(f.ownerAlive, netip.Addr{})
	err := g.withResolver(f.ownerAlive, func(ctx context.Context) (err error) {
		x.reply.Answer, err = hostLookups[header.Rrtype](ctx, f.supervisor.Upstream(), x.name, header)
		return err
	})
	// Go's resolver does not distinguish a missing name from a missing record type. Reply
	// with an empty answer for both, since NXDOMAIN would contradict the synthetic address
	// that every name gets.
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		err = nil
	}
	if err != nil && len(x.reply.Answer) == 0 {
		x.reply.Rcode = dns.RcodeServerFailure
	}
	f.close(err)
}

func lookUpSRV(ctx context.Context, up Upstream, name string, h dns.RR_Header) (answer []dns.RR, err error) {
	_, found, err := up.LookupSRV(ctx, "", "", name)
	for _, r := range found {
		answer = append(answer, &dns.SRV{Hdr: h, Priority: r.Priority, Weight: r.Weight, Port: r.Port, Target: dns.Fqdn(r.Target)})
	}
	return answer, err
}

func lookUpTXT(ctx context.Context, up Upstream, name string, h dns.RR_Header) (answer []dns.RR, err error) {
	found, err := up.LookupTXT(ctx, name)
	for _, text := range found {
		record := &dns.TXT{Hdr: h}
		for piece := range slices.Chunk([]byte(text), maxTXTString) {
			// The library reads a backslash as an escape.
			record.Txt = append(record.Txt, strings.ReplaceAll(string(piece), `\`, `\\`))
		}
		answer = append(answer, record)
	}
	return answer, err
}

func lookUpMX(ctx context.Context, up Upstream, name string, h dns.RR_Header) (answer []dns.RR, err error) {
	found, err := up.LookupMX(ctx, name)
	for _, r := range found {
		answer = append(answer, &dns.MX{Hdr: h, Preference: r.Pref, Mx: dns.Fqdn(r.Host)})
	}
	return answer, err
}

func lookUpNS(ctx context.Context, up Upstream, name string, h dns.RR_Header) (answer []dns.RR, err error) {
	found, err := up.LookupNS(ctx, name)
	for _, r := range found {
		answer = append(answer, &dns.NS{Hdr: h, Ns: dns.Fqdn(r.Host)})
	}
	return answer, err
}

func lookUpCNAME(ctx context.Context, up Upstream, name string, h dns.RR_Header) ([]dns.RR, error) {
	target, err := up.LookupCNAME(ctx, name)
	// The resolver returns a name that is no alias as its own target.
	if err != nil || strings.EqualFold(dns.Fqdn(target), dns.Fqdn(name)) {
		return nil, err
	}
	return []dns.RR{&dns.CNAME{Hdr: h, Target: dns.Fqdn(target)}}, nil
}
