package explain

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"turnout/internal/api"
	"turnout/internal/http1"
	"turnout/internal/plan"
)

// mostText bounds a question's request, in bytes. No proxy takes a longer head, or inspects a longer body.
const mostText = 256 << 10

var protocols = []plan.Protocol{plan.TCP, plan.UDP, plan.SCTP, plan.ESP, plan.GRE, plan.AH, plan.ICMP}

// question is an api.Question that has been read. An address may be invalid, and a port 0, for one that wasn't given.
type question struct {
	url           *request // nil for a flow
	protocol      plan.Protocol
	from, to      netip.AddrPort
	rule, network string
}

type request struct {
	secure bool
	// name and port are the URL's. host is that of the head.
	name, host string
	port       uint16
	head, body []byte
}

// Check returns the error that Explain would for a question that is wrong whatever the state.
func Check(asked api.Question) error {
	_, err := parse(asked)
	return err
}

func parse(asked api.Question) (q question, err error) {
	q = question{protocol: plan.TCP, rule: asked.Rule, network: asked.Network}
	if q.from, err = parseEnd("the client", asked.From); err != nil {
		return q, err
	}
	if q.to, err = parseEnd("the destination", asked.To); err != nil {
		return q, err
	}
	switch {
	case (asked.URL == "") == (asked.Protocol == ""):
		return q, bad("ask about a URL or about a flow: give exactly one of a URL and a protocol")
	case asked.URL != "":
		q.url, err = parseRequest(asked)
		return q, err
	case asked.Method != "" || len(asked.Headers) > 0 || asked.Body != "":
		return q, bad("a flow has no method, header or body: remove them, or ask about a URL")
	}
	at := slices.IndexFunc(protocols, func(p plan.Protocol) bool { return strings.EqualFold(p.String(), asked.Protocol) })
	if at < 0 {
		return q, bad("%.40q is not a protocol: use tcp, udp, sctp, esp, gre, ah or icmp", asked.Protocol)
	}
	switch q.protocol = protocols[at]; {
	case !q.from.IsValid() || !q.to.IsValid():
		return q, bad("a flow needs both its client and its destination")
	case hasPorts(q.protocol) && q.to.Port() == 0:
		return q, bad("a flow of %v needs the destination's port: write %v", q.protocol, netip.AddrPortFrom(q.to.Addr(), 80))
	case !hasPorts(q.protocol) && (q.from.Port() != 0 || q.to.Port() != 0):
		return q, bad("%v has no ports: give the two addresses alone", q.protocol)
	}
	return q, nil
}

func hasPorts(p plan.Protocol) bool { return p == plan.TCP || p == plan.UDP || p == plan.SCTP }

func parseEnd(what, text string) (netip.AddrPort, error) {
	if text == "" {
		return netip.AddrPort{}, nil
	}
	end, err := netip.ParseAddrPort(text)
	if address := addressOf(text); address.IsValid() {
		end, err = netip.AddrPortFrom(address, 0), nil
	}
	if err != nil || end.Addr().Zone() != "" {
		return end, bad("%s, %.80q, is not an address: write one such as 192.0.2.1, 192.0.2.1:80 or [2001:db8::1]:80, since no name is looked up", what, text)
	}
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port()), nil
}

// addressOf takes an address with or without brackets. It is invalid for anything else.
func addressOf(text string) netip.Addr {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap()
}

// parseRequest keeps the URL's bytes, as routing does. The proxy's own parser judges the head.
func parseRequest(asked api.Question) (*request, error) {
	r, target, err := parseURL(asked.URL)
	if err != nil {
		return nil, err
	}
	method := cmp.Or(asked.Method, "GET")
	if asked.Method == "" && asked.Body != "" {
		method = "POST"
	} else if strings.ContainsFunc(method, isBlank) {
		return nil, bad("the method %.40q has a space or a control character: write one word, such as POST", method)
	}
	var fields []byte
	framed := asked.Body == ""
	for _, line := range asked.Headers {
		name, value, found := strings.Cut(line, ":")
		switch {
		case !found || name == "" || strings.ContainsFunc(name, isBlank) || strings.ContainsAny(value, "\r\n"):
			return nil, bad("the header %.80q: write it as one line, such as \"Cookie: a=b\"", line)
		case strings.EqualFold(name, "host"):
			r.host = strings.TrimSpace(value)
		default:
			framed = framed || strings.EqualFold(name, "content-length") || strings.EqualFold(name, "transfer-encoding")
			fields = append(append(fields, line...), "\r\n"...)
		}
	}
	if !framed {
		fields = fmt.Appendf(fields, "Content-Length: %d\r\n", len(asked.Body))
	}
	r.head, r.body = headOf(method, target, r.host, fields), []byte(asked.Body)
	if len(r.head)+len(r.body) > mostText {
		return nil, bad("the request is longer than %d KiB: shorten it", mostText>>10)
	}
	return r, nil
}

func headOf(method, target, host string, fields []byte) []byte {
	return fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", method, target, host, fields)
}

func isBlank(c rune) bool { return c <= ' ' || c == 0x7f }

func parseURL(text string) (r *request, target string, err error) {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "#")
	scheme, rest, found := strings.Cut(text, "://")
	if !found || strings.ContainsAny(scheme, "/?") {
		scheme, rest = "http", text
	}
	end := strings.IndexAny(rest+"/", "/?")
	r, target = &request{host: rest[:end], name: rest[:end], port: 80}, "/"+strings.TrimPrefix(rest[end:], "/")
	if r.secure = strings.EqualFold(scheme, "https"); r.secure {
		r.port = 443
	}
	switch {
	case !r.secure && !strings.EqualFold(scheme, "http"):
		return nil, "", bad("the URL's scheme is %.20q: use http or https, or ask about a flow", scheme)
	case strings.ContainsFunc(text, isBlank):
		return nil, "", bad("the URL %.200q has a space or a control character: encode it, as in %%20", text)
	case strings.Contains(r.host, "@"):
		return nil, "", bad("the URL has a user's name: send that in an Authorization header")
	case r.host == "" || !http1.IsHost([]byte(r.host)):
		return nil, "", bad("the URL's host %.200q is not valid: write an address, or a name in ASCII", r.host)
	}
	if colon := strings.LastIndexByte(r.host, ':'); colon > strings.LastIndexByte(r.host, ']') {
		port, err := strconv.ParseUint(r.host[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return nil, "", bad("the URL's port %.20q: write a number from 1 to 65535", r.host[colon+1:])
		}
		r.name, r.port = r.host[:colon], uint16(port)
	}
	return r, target, nil
}
