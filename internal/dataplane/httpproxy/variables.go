package httpproxy

import (
	"bytes"
	"strconv"

	"turnout/internal/geo"
	"turnout/internal/http1"
	"turnout/internal/plan"
)

var (
	originField    = http1.NameOf("Origin")
	userAgentField = http1.NameOf("User-Agent")
)

// facts are what variables expand to. They hold the request's own fields as
// they were before any edit.
type facts struct {
	x                    *exchange
	origin, agent, trace []byte
}

func factsOf(x *exchange) facts {
	header := x.request.header
	return facts{x, header.First(originField), header.First(userAgentField), header.Get(http1.XCloudTraceContext)}
}

// expand appends a value. A variable that could end the field's line counts as empty.
func (f facts) expand(dst []byte, parts []plan.ValuePart) []byte {
	for _, part := range parts {
		start := len(dst)
		if dst = f.appendPart(dst, part); part.Variable != plan.Literal && !http1.IsValue(dst[start:]) {
			dst = dst[:start]
		}
	}
	return dst
}

func (f facts) appendPart(dst []byte, part plan.ValuePart) []byte {
	switch from := f.x.peer; part.Variable {
	case plan.Literal:
		return append(dst, part.Text...)
	case plan.ClientAddress:
		return from.address.Addr().AppendTo(dst)
	case plan.ClientPort:
		return strconv.AppendUint(dst, uint64(from.address.Port()), 10)
	case plan.ClientProtocol:
		return append(dst, from.protocol...)
	case plan.ClientEncrypted:
		return strconv.AppendBool(dst, from.handshake != nil)
	case plan.ClientRoundTrip:
		if rtt, known := f.x.client.latency(); known {
			return strconv.AppendInt(dst, rtt.Milliseconds(), 10)
		}
	case plan.ServerAddress:
		return from.local.Addr().AppendTo(dst)
	case plan.ServerPort:
		return strconv.AppendUint(dst, uint64(from.local.Port()), 10)
	case plan.RequestOrigin:
		return append(dst, f.origin...)
	case plan.RequestHostname:
		name, _ := splitPort(f.x.askedHost)
		return http1.AppendLower(dst, bytes.TrimSuffix(name, []byte{'.'}))
	case plan.TraceID:
		if end := bytes.IndexAny(f.trace, "/;"); end >= 0 {
			return append(dst, f.trace[:end]...)
		}
		return append(dst, f.trace...)
	case plan.DeviceType:
		return append(dst, classify(f.agent, devices, "UNDETERMINED")...)
	case plan.BrowserFamily:
		return append(dst, classify(f.agent, families, "OTHER")...)
	case plan.CacheID:
		return f.appendCacheID(dst)
	case plan.CacheStatus:
		return f.appendCacheStatus(dst)
	case plan.ClientRegion:
		return append(dst, f.atlas().Region(from.address.Addr())...)
	case plan.ClientSubdivision:
		return f.atlas().AppendSubdivision(dst, from.address.Addr())
	case plan.ClientCity:
		return f.atlas().AppendCity(dst, from.address.Addr())
	case plan.ClientCoordinates:
		return f.atlas().AppendCoordinates(dst, from.address.Addr())
	case plan.ClientASN:
		if asn := f.atlas().ASN(from.address.Addr()); asn != 0 {
			return strconv.AppendUint(dst, uint64(asn), 10)
		}
	case plan.OfHandshake:
		return append(dst, from.handshake.Variable(part.Text)...)
	}
	return dst
}

func (f facts) atlas() *geo.Atlas { return f.x.site.proxy.guard.Atlas }

// splitPort leaves the colon with the port.
func splitPort(host []byte) (name, port []byte) {
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') {
		return host[:colon], host[colon:]
	}
	return host, nil
}
