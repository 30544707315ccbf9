package expose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"turnout/internal/manifest"
	"turnout/internal/resource"
)

// Files returns the documents as one file.
func (b *Balancer) Files(project string) ([]manifest.File, error) {
	text, err := manifest.ToYAML(b.Documents(project)...)
	return []manifest.File{{Name: b.Set(), Content: []byte(text)}}, err
}

// Documents returns the resources, from the back of the balancer to its front.
func (b *Balancer) Documents(project string) (all []json.RawMessage) {
	add := func(kind *resource.Kind, format string, args ...any) {
		all = append(all, fmt.Appendf(nil, `{"kind":%q,"name":%q,"project":%q,%s}`, kind.Tag(), b.Name, cmp.Or(project, resource.DefaultProject), fmt.Sprintf(format, args...)))
	}
	const scheme = `"loadBalancingScheme":"EXTERNAL_MANAGED"`
	protocol, capacity, proxy := "HTTP", `"balancingMode":"RATE","maxRatePerEndpoint":100`, resource.TargetHTTPProxy
	if b.tcp {
		protocol, capacity, proxy = "TCP", `"balancingMode":"CONNECTION","maxConnectionsPerEndpoint":100`, resource.TargetTCPProxy
	}

	add(resource.HealthCheck, `%s,"checkIntervalSec":2,"timeoutSec":2`, b.probe())
	var groups []string
	for _, zone := range b.zones {
		add(resource.NetworkEndpointGroup, `"zone":%q,"networkEndpointType":"NON_GCP_PRIVATE_IP_PORT","networkEndpoints":[%s]`, zone, endpoints(b.backends[zone]))
		groups = append(groups, fmt.Sprintf(`{"group":"zones/%s/networkEndpointGroups/%s",%s}`, zone, b.Name, capacity))
	}
	add(resource.BackendService, `%s,"protocol":%q,"healthChecks":["global/healthChecks/%s"],"backends":[%s]`, scheme, protocol, b.Name, strings.Join(groups, ","))
	if b.tcp {
		add(proxy, `"service":"global/backendServices/%s"`, b.Name)
	} else {
		add(resource.URLMap, `"defaultService":"global/backendServices/%s"`, b.Name)
		add(proxy, `"urlMap":"global/urlMaps/%s"`, b.Name)
	}
	add(resource.ForwardingRule, `%s,"IPAddress":"%v","portRange":"%d","target":"global/%s/%s"`, scheme, b.Listen.Addr(), b.Listen.Port(), proxy.Collection, b.Name)
	return all
}

func (b *Balancer) probe() string {
	if b.healthPath == "" {
		return `"type":"TCP","tcpHealthCheck":{"portSpecification":"USE_SERVING_PORT"}`
	}
	path, _ := json.Marshal(b.healthPath) // any string has a JSON form
	return fmt.Sprintf(`"type":"HTTP","httpHealthCheck":{"portSpecification":"USE_SERVING_PORT","requestPath":%s}`, path)
}

func endpoints(backends []netip.AddrPort) string {
	var items []string
	for _, backend := range backends {
		field := "ipAddress"
		if backend.Addr().Is6() {
			field = "ipv6Address"
		}
		items = append(items, fmt.Sprintf(`{%q:"%v","port":%d}`, field, backend.Addr(), backend.Port()))
	}
	return strings.Join(items, ",")
}
