package compile

import (
	"maps"
	"slices"
	"strings"

	"turnout/internal/http1"
	"turnout/internal/plan"
	"turnout/internal/suggest"
)

// variables are the names that Google expands in a header's value.
var variables = func() map[string]plan.Variable {
	all := map[string]plan.Variable{
		"client_ip_address":     plan.ClientAddress,
		"client_port":           plan.ClientPort,
		"client_protocol":       plan.ClientProtocol,
		"client_encrypted":      plan.ClientEncrypted,
		"client_rtt_msec":       plan.ClientRoundTrip,
		"server_ip_address":     plan.ServerAddress,
		"server_port":           plan.ServerPort,
		"origin_request_header": plan.RequestOrigin,
		"hostname":              plan.RequestHostname,
		"cloud_trace_id":        plan.TraceID,
		"device_request_type":   plan.DeviceType,
		"cdn_cache_id":          plan.CacheID,
		"cdn_cache_status":      plan.CacheStatus,
		"user_agent_family":     plan.BrowserFamily,

		"client_region":             plan.ClientRegion,
		"client_region_subdivision": plan.ClientSubdivision,
		"client_city":               plan.ClientCity,
		"client_city_lat_long":      plan.ClientCoordinates,
		"asn":                       plan.ClientASN,
	}
	add := func(prefix, names string, v plan.Variable) {
		for _, name := range words(names) {
			all[prefix+name] = v
		}
	}
	add("tls_", "version cipher_suite sni_hostname ja3_fingerprint ja4_fingerprint", plan.OfHandshake)
	add("client_cert_", `present chain_verified error sha256_fingerprint serial_number spiffe_id uri_sans dnsname_sans
		valid_not_before valid_not_after issuer_dn subject_dn leaf chain`, plan.OfHandshake)
	return all
}()

// headerValue splits a value into text and variables, and says whether it named any.
func (u *unit) headerValue(field, value string) (parts []plan.ValuePart, varies bool) {
	if !http1.IsValue([]byte(value)) {
		u.Refuse(field, "%.80q has a control character, such as a line break: remove it", value)
		return nil, false
	}
	var text strings.Builder
	endText := func() {
		if text.Len() > 0 {
			parts = append(parts, plan.ValuePart{Text: text.String()})
			text.Reset()
		}
	}
	for rest := strings.Trim(value, " \t"); rest != ""; {
		switch {
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}"):
			text.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] != '{' && rest[0] != '}':
			text.WriteByte(rest[0])
			rest = rest[1:]
		default:
			name, after, closed := strings.Cut(rest[1:], "}")
			if rest[0] == '}' || !closed {
				u.Refuse(field, "%.80q has an unmatched brace: write {{ or }} for a brace itself", value)
				return nil, false
			}
			if part, expands := u.variable(field, name); expands {
				endText()
				parts = append(parts, part)
			}
			rest, varies = after, true
		}
	}
	endText()
	return parts, varies
}

func (u *unit) variable(field, name string) (part plan.ValuePart, expands bool) {
	v, known := variables[name]
	switch {
	case !known:
		fix := "write {{ and }} for braces themselves"
		if near, alike := suggest.Nearest(name, slices.Sorted(maps.Keys(variables))); alike {
			fix = "did you mean {" + near + "}?"
		}
		u.Refuse(field, "no variable is named %.80q: %s", name, fix)
	case v == plan.OfHandshake:
		return plan.ValuePart{Variable: v, Text: name}, true
	default:
		if v.IsOfPlace() && !u.knowsPlaces() {
			u.Warn(field, "{%s} is always empty %s", name, withoutPlaces)
		}
		return plan.ValuePart{Variable: v}, true
	}
	return part, false
}
