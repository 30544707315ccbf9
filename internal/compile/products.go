package compile

import (
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/plan"
	"turnout/internal/resource"
)

// product is one of Google's load balancers. A backend service's scheme, scope
// and protocol say which one it belongs to.
type product struct {
	name      string
	scheme    string
	level     resource.Level
	protocols []string

	backends   []mix // a service uses one
	modes      []string
	policies   []string
	affinities []string
	subsets    bool

	// At most one of these is set. The mesh for HTTP and gRPC has none.
	proxy  *plan.HTTPProxy
	stream bool
	flows  *flowRules

	proxyless bool // the mesh, as far as gRPC follows it
}

// flowRules is how a passthrough product tracks flows.
type flowRules struct {
	// idleTimeout is the default, and the longest for a flow that isn't a whole session.
	idleTimeout, longestSession time.Duration
	// tracksAll is false where only TCP is tracked, and with an affinity UDP, ESP and GRE.
	tracksAll bool
	// protocols are what L3_DEFAULT carries.
	protocols []plan.Protocol
}

func (p *product) internal() bool { return strings.HasPrefix(p.scheme, "INTERNAL") }

// managed products have circuit breakers, outlier detection, custom metrics and
// dual-stack backends.
func (p *product) managed() bool { return strings.HasSuffix(p.scheme, "_MANAGED") }

const (
	global   = resource.GlobalLevel
	regional = resource.RegionLevel
)

func words(text string) []string { return strings.Fields(text) }

var (
	httpProtocols = words("HTTP HTTPS HTTP2 H2C")
	httpModes     = words("RATE IN_FLIGHT UTILIZATION CUSTOM_METRICS")
	httpAffinity  = words("NONE CLIENT_IP GENERATED_COOKIE HEADER_FIELD HTTP_COOKIE STRONG_COOKIE_AFFINITY")

	streamModes    = words("CONNECTION UTILIZATION CUSTOM_METRICS")
	streamAffinity = words("NONE CLIENT_IP")

	flowProtocols = words("TCP UDP UNSPECIFIED")
	flowAffinity  = "NONE CLIENT_IP_PORT_PROTO CLIENT_IP_PROTO CLIENT_IP"
)

// managedPolicies returns the policies of every managed product, and some more.
func managedPolicies(more string) []string {
	return words("ROUND_ROBIN LEAST_REQUEST RING_HASH RANDOM MAGLEV " + more)
}

// machinesOr returns the backends of every proxy, and some more.
func machinesOr(more ...mix) []mix { return append([]mix{instanceGroups, zonalOrHybrid}, more...) }

var products = []*product{
	{
		name: "global external Application Load Balancer", scheme: "EXTERNAL_MANAGED", level: global, protocols: httpProtocols,
		backends: machinesOr(serverlessNEGs, oneGlobalInternet, pscNEGs),
		modes:    httpModes, policies: managedPolicies("WEIGHTED_ROUND_ROBIN"), affinities: httpAffinity, proxy: globalProxy(),
	},
	{
		name: "classic Application Load Balancer", scheme: "EXTERNAL", level: global, protocols: httpProtocols,
		backends: machinesOr(serverlessNEGs, oneGlobalInternet),
		modes:    words("RATE UTILIZATION"), affinities: words("NONE CLIENT_IP GENERATED_COOKIE"), proxy: classicProxy(),
	},
	{
		name: "regional external Application Load Balancer", scheme: "EXTERNAL_MANAGED", level: regional, protocols: httpProtocols,
		backends: machinesOr(oneServerless, onePSC, regionalInternet),
		modes:    httpModes, policies: managedPolicies("WEIGHTED_ROUND_ROBIN ORIGINAL_DESTINATION"), affinities: httpAffinity, proxy: managedProxy(),
	},
	{
		name: "cross-region internal Application Load Balancer", scheme: "INTERNAL_MANAGED", level: global, protocols: httpProtocols,
		backends: machinesOr(oneServerless, pscNEGs),
		modes:    httpModes, policies: managedPolicies("WEIGHTED_ROUND_ROBIN ORIGINAL_DESTINATION"), affinities: httpAffinity, proxy: internalProxy(),
	},
	{
		name: "regional internal Application Load Balancer", scheme: "INTERNAL_MANAGED", level: regional, protocols: httpProtocols,
		backends: machinesOr(oneServerless, onePSC, regionalInternet), subsets: true,
		modes: httpModes, policies: managedPolicies("WEIGHTED_ROUND_ROBIN ORIGINAL_DESTINATION"), affinities: httpAffinity, proxy: internalProxy(),
	},
	{
		name: "global external proxy Network Load Balancer", scheme: "EXTERNAL_MANAGED", level: global, protocols: words("TCP SSL"),
		backends: machinesOr(pscNEGs),
		modes:    streamModes, policies: managedPolicies(""), affinities: streamAffinity, stream: true,
	},
	{
		name: "classic proxy Network Load Balancer", scheme: "EXTERNAL", level: global, protocols: words("TCP SSL"),
		backends: machinesOr(),
		modes:    words("CONNECTION UTILIZATION"), affinities: streamAffinity, stream: true,
	},
	{
		name: "regional external proxy Network Load Balancer", scheme: "EXTERNAL_MANAGED", level: regional, protocols: words("TCP"),
		backends: machinesOr(regionalInternet, onePSC),
		modes:    streamModes, policies: managedPolicies("ORIGINAL_DESTINATION"), affinities: streamAffinity, stream: true,
	},
	{
		name: "regional internal proxy Network Load Balancer", scheme: "INTERNAL_MANAGED", level: regional, protocols: words("TCP"),
		backends: machinesOr(regionalInternet, onePSC),
		modes:    streamModes, policies: managedPolicies("ORIGINAL_DESTINATION"), affinities: streamAffinity, stream: true,
	},
	{
		name: "cross-region internal proxy Network Load Balancer", scheme: "INTERNAL_MANAGED", level: global, protocols: words("TCP SSL"),
		backends: machinesOr(pscNEGs),
		modes:    streamModes, policies: managedPolicies("ORIGINAL_DESTINATION"), affinities: streamAffinity, stream: true,
	},
	{
		name: "external passthrough Network Load Balancer", scheme: "EXTERNAL", level: regional, protocols: flowProtocols,
		backends: []mix{instanceGroups, addressNEGs},
		modes:    words("CONNECTION"), policies: words("MAGLEV WEIGHTED_MAGLEV"), affinities: words(flowAffinity),
		flows: &flowRules{
			idleTimeout: time.Minute, longestSession: time.Minute,
			protocols: []plan.Protocol{plan.TCP, plan.UDP, plan.ESP, plan.GRE, plan.ICMP},
		},
	},
	{
		name: "internal passthrough Network Load Balancer", scheme: "INTERNAL", level: regional, protocols: flowProtocols,
		backends: []mix{instanceGroups, addressNEGs, onePortMapping}, subsets: true,
		modes: words("CONNECTION"), affinities: words(flowAffinity + " CLIENT_IP_NO_DESTINATION"),
		flows: &flowRules{
			idleTimeout: 10 * time.Minute, longestSession: 16 * time.Hour, tracksAll: true,
			protocols: []plan.Protocol{plan.TCP, plan.UDP, plan.ESP, plan.GRE, plan.ICMP, plan.SCTP, plan.AH},
		},
	},
	{
		name: "service mesh", scheme: resource.MeshScheme, level: global, protocols: words("HTTP HTTPS HTTP2 GRPC"),
		backends: []mix{instanceGroups, zonalNEGs, hybridNEGs, oneNamedInternet},
		modes:    httpModes, policies: managedPolicies("WEIGHTED_ROUND_ROBIN ORIGINAL_DESTINATION"), affinities: httpAffinity,
	},
	{
		name: "service mesh for TCP", scheme: resource.MeshScheme, level: global, protocols: words("TCP"),
		backends: []mix{instanceGroups, zonalNEGs, hybridNEGs, oneNamedInternet},
		modes:    streamModes, policies: managedPolicies("ORIGINAL_DESTINATION"), affinities: streamAffinity, stream: true,
	},
}

// productOf returns the product with a scheme, level and protocol, or nil.
func productOf(scheme string, level resource.Level, protocol string) *product {
	for _, p := range products {
		if p.scheme == scheme && p.level == level && slices.Contains(p.protocols, protocol) {
			return p
		}
	}
	return nil
}

// Product names the load balancer that a frontend belongs to.
func (r *Result) Product(frontend *plan.Frontend) string {
	switch key := keyOf(frontend.ID); key.Kind {
	case resource.InternalRule:
		return "Distributed Cloud internal load balancer"
	case resource.ExternalRule:
		return "Distributed Cloud external load balancer"
	case resource.ForwardingRule:
		protocol := "TCP"
		if frontend.HTTP != nil || frontend.Mesh != nil && frontend.Mesh.Routes != nil {
			protocol = "HTTP"
		}
		// Every frontend that compiled has a product.
		return productOf(r.set.Get(key).Spec.(*computepb.ForwardingRule).GetLoadBalancingScheme(), key.Scope.Level(), protocol).name
	}
	return "Kubernetes Service"
}

// serviceProduct returns the product of the unit's backend service, or says
// why there is none.
func (u *unit) serviceProduct(service *computepb.BackendService) *product {
	scheme, level := service.GetLoadBalancingScheme(), u.Key.Scope.Level()
	if p := productOf(scheme, level, service.GetProtocol()); p != nil {
		return p
	}
	var choices []string
	for _, p := range products {
		if p.scheme == scheme && p.level == level {
			choices = append(choices, resource.OneOf(p.protocols)+" for the "+p.name)
		}
	}
	if choices == nil {
		u.Refuse("loadBalancingScheme", "%s isn't for a service that is %s: add or remove the region", scheme, u.Key.Scope.Describe())
	} else {
		u.Refuse("protocol", "a service that is %s with scheme %s can't speak %s: use %s; or change the scheme or the region",
			u.Key.Scope.Describe(), scheme, service.GetProtocol(), strings.Join(choices, "; "))
	}
	return nil
}

// allow refuses a value that the product doesn't take. An empty one is unset.
func (u *unit) allow(p *product, field, value string, allowed []string) bool {
	switch {
	case value == "" || slices.Contains(allowed, value):
		return true
	case len(allowed) == 0:
		u.Refuse(field, "the %s doesn't take this field: remove it", p.name)
	default:
		u.Refuse(field, "%s isn't available on the %s: use %s", value, p.name, resource.OneOf(allowed))
	}
	return false
}
