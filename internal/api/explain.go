package api

import (
	"context"
	"net/netip"
	"net/url"
)

// Question is the body of POST explain, which any viewer may call. It has a URL or a Protocol.
type Question struct {
	URL string `json:"url,omitempty"`
	// Method is GET if it is empty.
	Method string `json:"method,omitempty"`
	// Headers are lines such as "Cookie: a=b".
	Headers []string `json:"headers,omitempty"`
	Body    string   `json:"body,omitempty"`

	// Protocol is that of a flow, such as "tcp" or "udp".
	Protocol string `json:"protocol,omitempty"`

	// From is the client, and To where it connects: an address, with or without a port.
	// A flow needs both. For a URL they may be empty.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Rule is the name or the id of a forwarding rule, for a URL whose host isn't its address.
	Rule string `json:"rule,omitempty"`
	// Network is the organization's network in which a flow arrives, or "" for the node's shared one.
	Network string `json:"network,omitempty"`
}

// The outcomes of an Explanation.
const (
	OutcomeForwarded  = "forwarded"  // to a service or a bucket
	OutcomeRedirected = "redirected" // by a route, a policy or the proxy
	OutcomeAnswered   = "answered"   // by the proxy itself, and not as an error
	OutcomeRefused    = "refused"
	OutcomeNoEndpoint = "no-endpoint"
	OutcomeNoRule     = "no-rule"
)

// Explanation is the reply of POST explain. A part that the traffic wouldn't reach is absent.
type Explanation struct {
	// Outcome and Status are those of the target with the greatest share, if the route has several.
	Outcome string `json:"outcome"`
	// Status is the HTTP status of an answer that the proxy makes itself.
	Status int `json:"status,omitempty"`
	// Summary says it all in a sentence.
	Summary string `json:"summary"`
	// Node and Revision are absent for files.
	Node     string `json:"node,omitempty"`
	Revision int64  `json:"revision,omitempty"`

	Rule *ExplainedRule `json:"rule,omitempty"`
	// OtherRules came near to taking the traffic.
	OtherRules []Miss           `json:"otherRules,omitempty"`
	Client     *ExplainedClient `json:"client,omitempty"`
	Route      *ExplainedRoute  `json:"route,omitempty"`
	// Location is that of a redirect that routing makes.
	Location string            `json:"location,omitempty"`
	Targets  []ExplainedTarget `json:"targets,omitempty"`
	// Flow is the flow table's entry, if there is one.
	Flow *Flow `json:"flow,omitempty"`
	// Notes say what was assumed, and what can't be known.
	Notes []string `json:"notes,omitempty"`
}

// Miss is something that the traffic didn't match.
type Miss struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

// ExplainedRule is the forwarding rule that takes the traffic.
type ExplainedRule struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Kind string `json:"kind"` // as in FrontendStatus
	// Address has a port, if the protocol does.
	Address  string `json:"address"`
	Protocol string `json:"protocol"`
	Why      string `json:"why"`
	// Error says why it isn't serving.
	Error string `json:"error,omitempty"`
}

// ExplainedClient says whether the rule admits the client.
type ExplainedClient struct {
	Address  netip.Addr `json:"address"`
	Admitted bool       `json:"admitted"`
	Why      string     `json:"why"`
}

// ExplainedRoute is the part of a URL map that a request matched.
type ExplainedRoute struct {
	// Host is the host rule's pattern, or "" if none matched.
	Host string `json:"host,omitempty"`
	// Matcher and Rule are a plan.RouteName.
	Matcher string `json:"matcher,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Why     string `json:"why"`
	// Skipped has the rules that would have won had they matched, or the nearest of them. MoreSkipped counts the rest.
	Skipped     []Miss `json:"skipped,omitempty"`
	MoreSkipped int    `json:"moreSkipped,omitempty"`
	// Rewritten is the URL that a backend is asked for, if the route changes it.
	Rewritten string `json:"rewritten,omitempty"`
}

// ExplainedTarget is a service or a bucket, and what becomes of the traffic that is sent to it.
type ExplainedTarget struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Bucket bool   `json:"bucket,omitempty"`
	// Share is its fraction of the route's requests.
	Share   float64 `json:"share"`
	Outcome string  `json:"outcome"`
	Status  int     `json:"status,omitempty"`
	// Checks are in the order in which a request meets them.
	Checks []Check `json:"checks,omitempty"`

	// Why says how the endpoint is chosen, or why there is none.
	Why string `json:"why,omitempty"`
	// Groups are counted in Unit. Passthrough has no capacity, and so no Unit.
	Groups []ExplainedGroup `json:"groups,omitempty"`
	Unit   string           `json:"unit,omitempty"`
	// Endpoint is set where only one can get the traffic, and Candidates otherwise.
	Endpoint   *ExplainedEndpoint  `json:"endpoint,omitempty"`
	Candidates []ExplainedEndpoint `json:"candidates,omitempty"`
	// Excluded take no new traffic of this kind, and each says why.
	Excluded []ExplainedEndpoint `json:"excluded,omitempty"`
	// These count what the lists leave out.
	MoreCandidates int `json:"moreCandidates,omitempty"`
	MoreExcluded   int `json:"moreExcluded,omitempty"`
}

// Check is one stage between a route and a backend.
type Check struct {
	// Name is such as "edge policy", "backend policy", "IAP", "signed URL" or "cache".
	Name string `json:"name"`
	// Result is "pass", "stop" or, where the stage decides nothing here, "note".
	Result string `json:"result"`
	Why    string `json:"why"`
	// Policy and Priority name a security policy's rule. Preview says that it isn't enforced.
	Policy   string `json:"policy,omitempty"`
	Priority *int32 `json:"priority,omitempty"`
	Preview  bool   `json:"preview,omitempty"`
}

// The results of a Check.
const (
	CheckPass = "pass"
	CheckStop = "stop"
	CheckNote = "note"
)

// ExplainedGroup is a group, or one zone of a regional group.
type ExplainedGroup struct {
	GroupStatus
	// Fullness is Load over Capacity. It is nil without a limit, or if the load isn't measured.
	Fullness  *float64 `json:"fullness"`
	Endpoints int      `json:"endpoints"`
	Healthy   int      `json:"healthy"`
	Backup    bool     `json:"backup,omitempty"`
}

// ExplainedEndpoint is one of a service's endpoints.
type ExplainedEndpoint struct {
	Name string `json:"name"`
	// Address has a port, unless the client's own is kept.
	Address string `json:"address,omitempty"`
	Group   string `json:"group"`
	Zone    string `json:"zone,omitempty"`
	Healthy bool   `json:"healthy"`
	Why     string `json:"why,omitempty"`
}

// Scenario is the body of POST simulate, which any viewer may call. A place is a
// group's name or id, a zone or a region. The reply is a list of Simulation.
type Scenario struct {
	// Services are names or ids. None means every service of a proxy.
	Services []string `json:"services,omitempty"`
	// Demand is what arrives in each zone, in a service's own unit.
	Demand map[string]float64 `json:"demand"`
	// Down counts the unhealthy endpoints of each group in a place. AllDown is all of them.
	Down map[string]int `json:"down,omitempty"`
	// Capacity is the load at which reported utilization fills each group in a place.
	Capacity map[string]float64 `json:"capacity,omitempty"`
}

// AllDown is more endpoints than any group has.
const AllDown = 1<<31 - 1

// Simulation is one service's split.
type Simulation struct {
	Service string           `json:"service"`
	Unit    string           `json:"unit"`
	Groups  []SimulatedGroup `json:"groups"`
	Demand  float64          `json:"demand"`
	// Unserved is the demand that no group may take.
	Unserved float64 `json:"unserved"`
	// CrossZone and CrossRegion are the demand that leaves where it arrived.
	CrossZone   float64 `json:"crossZone"`
	CrossRegion float64 `json:"crossRegion"`
}

// SimulatedGroup is what one group, or one zone of a regional group, gets.
type SimulatedGroup struct {
	Group     string `json:"group"`
	Zone      string `json:"zone,omitempty"`
	Endpoints int    `json:"endpoints"`
	Healthy   int    `json:"healthy"`
	Drained   bool   `json:"drained,omitempty"`
	// Capacity is nil if the group has no known limit.
	Capacity *float64 `json:"capacity"`
	Load     float64  `json:"load"`
	Share    float64  `json:"share"`
	// From splits Load by the zone where it arrived.
	From map[string]float64 `json:"from,omitempty"`
}

// Explain asks the node where some traffic would go. project may be "".
func (c *Client) Explain(ctx context.Context, project string, question Question) (Explanation, error) {
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	return post[Explanation](ctx, c, "explain?project="+url.QueryEscape(project), question)
}

// Simulate asks how the node's configuration would share some demand. project may be "".
func (c *Client) Simulate(ctx context.Context, project string, scenario Scenario) ([]Simulation, error) {
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	return post[[]Simulation](ctx, c, "simulate?project="+url.QueryEscape(project), scenario)
}
