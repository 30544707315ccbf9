package compile

import (
	"maps"
	"slices"
	"strings"

	"turnout/internal/http1"
	"turnout/internal/plan"
	"turnout/internal/suggest"
)

// variable is one of the names that Google expands in a header's value.
type variable struct {
	is plan.Variable
	// lacks is why it is always empty here.
	lacks string
}

var variables = func() map[string]variable {
	all := map[string]variable{
		"client_ip_address":     {is: plan.ClientAddress},
		"client_port":           {is: plan.ClientPort},
		"client_protocol":       {is: plan.ClientProtocol},
		"client_encrypted":      {is: plan.ClientEncrypted},
		"client_rtt_msec":       {is: plan.ClientRoundTrip},
		"server_ip_address":     {is: plan.ServerAddress},
		"server_port":           {is: plan.ServerPort},
		"origin_request_header": {is: plan.RequestOrigin},
		"hostname":              {is: plan.RequestHostname},
		"cloud_trace_id":        {is: plan.TraceID},
		"device_request_type":   {is: plan.DeviceType},
		"cdn_cache_id":          {is: plan.CacheID},
		"cdn_cache_status":      {is: plan.CacheStatus},
		"user_agent_family":     {is: plan.BrowserFamily},
	}
	add := func(prefix, names string, v variable) {
		for _, name := range words(names) {
			all[prefix+name] = v
		}
	}
	add("tls_", "version cipher_suite sni_hostname ja3_fingerprint ja4_fingerprint", variable{is: plan.OfHandshake})
	add("client_cert_", `present chain_verified error sha256_fingerprint serial_number spiffe_id uri_sans dnsname_sans
		valid_not_before valid_not_after issuer_dn subject_dn leaf chain`, variable{is: plan.OfHandshake})
	add("", "client_region client_region_subdivision client_city client_city_lat_long asn", variable{lacks: "data on where addresses are"})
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
	case v.lacks != "":
		u.Warn(field, "{%s} is always empty, since Turnout has no %s", name, v.lacks)
	case v.is == plan.OfHandshake:
		return plan.ValuePart{Variable: v.is, Text: name}, true
	default:
		return plan.ValuePart{Variable: v.is}, true
	}
	return part, false
}
