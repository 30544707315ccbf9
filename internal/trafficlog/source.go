package trafficlog

import (
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"turnout/internal/armor"
	"turnout/internal/plan"
)

// Source is what the entries of a frontend's traffic to one service have in common.
type Source struct {
	*plan.LogSource
	// Traces goes before the id of a trace.
	Traces []byte
	fields []byte
}

// Source takes "" for the traffic that reaches no service.
func (l *Log) Source(frontend *plan.Frontend, service plan.ID) *Source {
	from, e := &frontend.Log, &Entry{line: []byte{','}}
	e.Text("logName", "projects/"+from.Project+"/logs/"+from.Name)
	e.Open("labels")
	e.Text("node", l.node)
	e.Text("frontend", string(frontend.ID))
	e.Text("service", string(service))
	e.Close()
	e.Open("resource")
	e.Text("type", from.Type)
	e.Open("labels")
	for _, name := range slices.Sorted(maps.Keys(from.Labels)) {
		e.Text(name, from.Labels[name])
	}
	switch {
	case service == "":
	case !from.Scoped || frontend.Passthrough != nil:
		e.Text("backend_service_name", path.Base(service.Path()))
	case strings.Contains(string(service), "/backendBuckets/"):
		e.Text("backend_target_name", path.Base(service.Path()))
		e.Text("backend_target_type", "BACKEND_BUCKET")
	default:
		e.Text("backend_target_name", path.Base(service.Path()))
		e.Text("backend_target_type", "BACKEND_SERVICE")
	}
	return &Source{from, []byte("projects/" + from.Project + "/traces/"), e.line[1:]}
}

// Group adds the labels of an endpoint's group, which may be nil.
func (e *Entry) Group(group *plan.Group) {
	if group == nil {
		return
	}
	id, kind := string(group.ID), "NETWORK_ENDPOINT_GROUP"
	if strings.Contains(id, "/instanceGroups/") {
		kind = "INSTANCE_GROUP"
	}
	e.Text("backend_name", id[strings.LastIndexByte(id, '/')+1:])
	e.Text("backend_type", kind)
	if group.Zone != "" {
		e.Text("backend_scope", group.Zone)
		e.Text("backend_scope_type", "ZONE")
	} else if group.Region != "" {
		e.Text("backend_scope", group.Region)
		e.Text("backend_scope_type", "REGION")
	}
}

// EndResource closes the labels that Begin left open.
func (e *Entry) EndResource() { e.line = append(e.line, '}', '}') }

// OpenPayload starts the jsonPayload of a proxy's entry.
func (e *Entry) OpenPayload() {
	e.key("jsonPayload")
	e.line = append(e.line, `{"@type":"type.googleapis.com/google.cloud.loadbalancing.type.LoadBalancerLogEntry"`...)
}

// Connection adds the two ends of one.
func (e *Entry) Connection(client, frontend netip.AddrPort, protocol plan.Protocol) {
	e.Open("connection")
	e.Address("clientIp", client.Addr())
	e.Number("clientPort", int(client.Port()))
	e.Address("serverIp", frontend.Addr())
	e.Number("serverPort", int(frontend.Port()))
	e.Number("protocol", int(protocol))
	e.Close()
}

// Decision adds what a policy made of a request. A rate limit's key may be a secret, so it is optional.
func (e *Entry) Decision(policy string, d *armor.Decision, withKey bool) {
	if d.Enforced.Rule != nil {
		e.verdict("enforced"+policy, &d.Enforced, withKey)
	}
	if d.Preview.Rule != nil {
		e.verdict("preview"+policy, &d.Preview, withKey)
	}
}

func (e *Entry) verdict(name string, v *armor.Verdict, withKey bool) {
	e.Open(name)
	e.Text("name", v.Rule.Policy)
	e.Number("priority", int(v.Rule.Priority))
	e.Text("configuredAction", configuredAction(v.Rule.SecurityRule))
	e.Text("outcome", v.Outcome.String())
	if v.Standing != 0 {
		if e.Open("rateLimitAction"); withKey {
			e.Bytes("key", v.Key)
		}
		e.Text("outcome", v.RateOutcome())
		e.Close()
	}
	if found := v.Finding; found != nil {
		e.OpenList("preconfiguredExprIds")
		e.Text("", found.Signature)
		e.CloseList()
		e.Text("matchedFieldName", found.Field)
		e.Text("matchedFieldValue", found.Value)
	}
	e.Close()
}

func configuredAction(rule *plan.SecurityRule) string {
	switch {
	case rule.Limit != nil && rule.Limit.Ban > 0:
		return "RATE_BASED_BAN"
	case rule.Limit != nil:
		return "THROTTLE"
	case rule.Refusal.Location != "":
		return "EXTERNAL_302"
	case rule.Refusal.Status != 0:
		return "DENY"
	}
	return "ALLOW"
}

// Handshake tells of a client's TLS, by the names of Google's header variables.
type Handshake interface{ Variable(name string) string }

// Handshake adds those of some optional fields, which are sorted, that it has values for.
func (e *Entry) Handshake(optional []string, of Handshake) {
	open := ""
	for _, field := range optional {
		group, name, _ := strings.Cut(field, ".")
		value := of.Variable(plan.HandshakeFields[field])
		if value == "" || value == "false" {
			continue
		}
		if group != open {
			if open != "" {
				e.Close()
			}
			e.Open(group)
			open = group
		}
		if e.Flag(name, value == "true"); value != "true" {
			e.Text(name, value)
		}
	}
	if open != "" {
		e.Close()
	}
}
