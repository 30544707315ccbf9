package match

import (
	"bytes"
	"net/netip"
	"strconv"

	"turnout/internal/armor/waf"
	"turnout/internal/geo"
	"turnout/internal/http1"
	"turnout/internal/plan"
	"turnout/internal/route"
)

// Request is what a policy judges. That of a bare connection has no Header.
type Request struct {
	route.Request
	Client    netip.Addr
	Handshake Handshake // nil without TLS
	Body      Body      // nil if there is none
	// Added are fields of Header that the proxy made of the URL, which signatures needn't see twice.
	Added []string
}

// Handshake tells of a client's TLS, by the names of Google's header variables.
type Handshake interface{ Variable(name string) string }

// OfHandshake returns "" without TLS.
func (r *Request) OfHandshake(variable string) string {
	if r.Handshake == nil {
		return ""
	}
	return r.Handshake.Variable(variable)
}

// Body is a request's, which is read only if a signature needs it.
type Body interface {
	// Start returns up to limit bytes from the beginning.
	Start(limit int) []byte
}

// Input is a request under evaluation, and the memory for that. It serves one request after another.
type Input struct {
	Request
	Atlas       *geo.Atlas
	UserHeaders []http1.FieldName
	Inspection  *plan.Inspection

	// Budget is the steps that are left. Below 0, the last result means nothing.
	Budget int
	// Finding is the last expression's signature that matched, if any.
	Finding *waf.Finding

	scratch        []byte // holds the values of one expression
	message        *waf.Message
	hasBody        bool // message does
	region         string
	asn            uint32
	placed, routed bool // region and asn have been looked up
}

// Reset forgets the request.
func (in *Input) Reset() {
	const keptBytes = 64 << 10
	if cap(in.scratch) > keptBytes {
		in.scratch = nil
	}
	*in = Input{scratch: in.scratch[:0]}
}

func (in *Input) spend(steps int) (affordable bool) {
	in.Budget -= steps
	return in.Budget >= 0
}

// keep takes what was appended to scratch, and returns the new part.
func (in *Input) keep(grown []byte) []byte {
	made := grown[len(in.scratch):len(grown):len(grown)]
	in.scratch = grown
	return made
}

func (in *Input) keepText(text string) []byte { return in.keep(append(in.scratch, text...)) }

// Region returns the client's, or "".
func (in *Input) Region() string {
	if !in.placed {
		in.region, in.placed = in.Atlas.Region(in.Client), true
	}
	return in.region
}

// ASN returns the client's, or 0.
func (in *Input) ASN() uint32 {
	if !in.routed {
		in.asn, in.routed = in.Atlas.ASN(in.Client), true
	}
	return in.asn
}

// Path is as it was sent.
func (in *Input) Path() []byte {
	path, _, _ := bytes.Cut(in.Target, []byte{'?'})
	return path
}

func (in *Input) query() []byte {
	_, query, _ := bytes.Cut(in.Target, []byte{'?'})
	return query
}

// Field returns all the lines of a header as one value, also where the codec has taken it out of Header.
func (in *Input) Field(name http1.FieldName) (value []byte, present bool) {
	if in.Header == nil {
		return nil, false
	}
	separator := ","
	switch name.Known() {
	case http1.Host:
		return in.Host, true
	case http1.ContentLength:
		return in.keep(strconv.AppendInt(in.scratch, int64(in.Length), 10)), in.Length >= 0
	case http1.TransferEncoding:
		return in.keepText("chunked"), in.Length == http1.Chunked
	case http1.Upgrade:
		return in.keepText("websocket"), in.WebSocket
	case http1.Cookie:
		separator = "; "
	}
	joined, lines := in.scratch, 0
	for line := range in.Header.Values(name) {
		if lines++; lines == 2 {
			joined = append(joined, value...)
		}
		if value = line; lines > 1 {
			joined = append(append(joined, separator...), line...)
		}
	}
	if lines > 1 {
		value = in.keep(joined)
	}
	return value, lines > 0
}

// NamedAddress returns the first address of the first of some headers that starts with one, or else the client's.
func (in *Input) NamedAddress(headers []http1.FieldName) netip.Addr {
	for _, name := range headers {
		if list, present := in.Field(name); present {
			first, _, _ := bytes.Cut(list, []byte{','})
			if address, valid := parseAddress(bytes.TrimSpace(first)); valid {
				return address
			}
		}
	}
	return in.Client
}

func parseAddress(text []byte) (_ netip.Addr, valid bool) {
	const longest = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255")
	if len(text) > longest {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(string(text))
	return address.Unmap(), err == nil && address.Zone() == ""
}
