package passthrough

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"turnout/internal/api"
	"turnout/internal/lab"
	"turnout/test/harness"
)

// proxiedKinds are services. Each has a port of its own on every backend, which tells it in a reply.
var proxiedKinds = []struct {
	name, fields string
	hashes       bool
}{
	{"turns", "", false},
	{"guarded", "securityPolicy: guard, localityLbPolicy: LEAST_REQUEST", false},
	{"by-connection", "localityLbPolicy: MAGLEV", true},
	{"by-client", "localityLbPolicy: RING_HASH, sessionAffinity: CLIENT_IP", true},
	{"by-header", "localityLbPolicy: MAGLEV, sessionAffinity: HEADER_FIELD, consistentHash: {httpHeaderName: X-User}", true},
	{"by-added-header", "localityLbPolicy: MAGLEV, sessionAffinity: HEADER_FIELD, consistentHash: {httpHeaderName: X-Who}, customRequestHeaders: ['X-Who:{client_port}']", true},
	{"by-cookie", "localityLbPolicy: RING_HASH, sessionAffinity: HTTP_COOKIE, consistentHash: {httpCookie: {name: cart}}", true},
	{"tcp-turns", "protocol: TCP", false},
	{"tcp-by-connection", "protocol: TCP, localityLbPolicy: MAGLEV", true},
	{"tcp-by-client", "protocol: TCP, sessionAffinity: CLIENT_IP", true},
}

const (
	firstServicePort = 9000
	explainedMap     = `---
kind: compute#securityPolicy
name: guard
rules:
  - {priority: 1, action: deny(404), match: {versionedExpr: SRC_IPS_V1, config: {srcIpRanges: [100.64.0.0/29]}}}
  - {priority: 2, action: deny(403), preview: true, match: {expr: {expression: "request.method == 'GET'"}}}
  - {priority: 3, action: deny(502), match: {expr: {expression: "request.headers['x-forwarded-for'].startsWith('100.64.0.1')"}}}
---
kind: compute#urlMap
name: site
defaultService: by-connection
hostRules: [{hosts: [a.test], pathMatcher: routes}, {hosts: ["*.b.test"], pathMatcher: paths}]
pathMatchers:
  - name: paths
    defaultService: by-client
    pathRules: [{paths: [/api/*], service: by-header}, {paths: [/api/v2/*, /cart], service: by-cookie}, {paths: [/old/*], service: guarded}]
  - name: routes
    defaultRouteAction: {weightedBackendServices: [{backendService: turns, weight: 1}, {backendService: by-client, weight: 2}, {backendService: by-cookie, weight: 0}]}
    routeRules:
      - {priority: 1, matchRules: [{prefixMatch: /api/, headerMatches: [{headerName: X-User, suffixMatch: "1"}]}], service: by-added-header}
      - {priority: 2, matchRules: [{queryParameterMatches: [{name: v, exactMatch: "2"}]}], service: guarded}
      - {priority: 3, matchRules: [{pathTemplateMatch: "/api/{v}/{rest=**}"}], service: by-header, routeAction: {urlRewrite: {pathTemplateRewrite: "/{rest}"}}}
      - {priority: 4, matchRules: [{prefixMatch: /old/}], urlRedirect: {httpsRedirect: true, prefixRedirect: /new/}}
      - {priority: 5, matchRules: [{fullPathMatch: /CART, ignoreCase: true}], service: by-cookie}
---
{kind: compute#targetHttpProxy, name: site, urlMap: site}
`
)

// trial is a lab with every kind of balancer, and random clients for it.
type trial struct {
	*fleet
	*rand.Rand
	proxies     map[string]netip.AddrPort // by the name of the rule
	passthrough []netip.AddrPort
	outcomes    map[string]int // by service or outcome
}

func anyOf[T any](tr *trial, choices ...T) T { return choices[tr.IntN(len(choices))] }

func (tr *trial) proxiedConfig() string {
	config := explainedMap + "---\n{kind: compute#healthCheck, name: proxied, " + quickCheck + fmt.Sprintf("type: HTTP, httpHealthCheck: {port: %d}}\n", reportPort)
	listen := func(name string) {
		at := netip.AddrPortFrom(tr.Balancer.IPv4, uint16(80+len(tr.proxies)))
		tr.proxies[name] = at
		config += fmt.Sprintf("---\n{kind: compute#forwardingRule, name: %s, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: %s, portRange: '%d', target: %[1]s}\n", name, at.Addr(), at.Port())
	}
	listen("site")
	for i, kind := range proxiedKinds {
		port, mode := firstServicePort+i, "balancingMode: RATE, maxRate: 1000000"
		if strings.HasPrefix(kind.name, "tcp") {
			mode = "balancingMode: CONNECTION, maxConnections: 1000000"
			config += fmt.Sprintf("---\n{kind: compute#targetTcpProxy, name: %s, service: %[1]s}\n", kind.name)
			listen(kind.name)
		}
		for zone, hosts := range map[string][]*lab.Host{"a": tr.Backends[:3], "b": tr.Backends[3:]} {
			var endpoints []string
			for _, host := range hosts {
				tr.keep(host.ServeHTTP(uint16(port)))
				endpoints = append(endpoints, fmt.Sprintf("{instance: %s, ipAddress: %s, port: %d}", host.Name, host.IPv4, port))
				tr.zones[host] = "local-" + zone
			}
			config += fmt.Sprintf("---\n{kind: compute#networkEndpointGroup, name: %s-%s, zone: local-%[2]s, network: lab, subnetwork: servers, networkEndpointType: GCE_VM_IP_PORT, networkEndpoints: [%s]}\n",
				kind.name, zone, strings.Join(endpoints, ", "))
		}
		config += fmt.Sprintf("---\n{kind: compute#backendService, name: %s, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [proxied], backends: [{group: %[1]s-a, %[2]s}, {group: %[1]s-b, %[2]s}], %s}\n",
			kind.name, mode, kind.fields)
	}
	return config
}

// passthroughConfig gives the services of one address no backend in common, so that a reply tells which it came from.
func (tr *trial) passthroughConfig() (config string) {
	first, second, third := tr.Backends[:2], tr.Backends[2:4], tr.Backends[4:]
	for _, family := range families {
		shared, failing, sticky := tr.vip(family, 0), tr.vip(family, 1), tr.vip(family, 2)
		tr.passthrough = append(tr.passthrough, shared, shared, failing, sticky)
		tcp := external + "IPProtocol: TCP, ports: ['80'], backendService: "
		config += balanced("rest-"+family.name, external, shared.Addr(), groups(first)) +
			forward("parent-"+family.name, shared.Addr(), tcp+"parent") +
			forward("steered-"+family.name, shared.Addr(), tcp+fmt.Sprintf("steered, sourceIpRanges: [%q]", family.crowdRange(0, 4))) +
			balanced("failing-"+family.name, internal, failing.Addr(), groups(first, slices.Concat(second, third)...)+"failoverPolicy: {failoverRatio: 1}") +
			balanced("sticky-"+family.name, external, sticky.Addr(), groups(tr.Backends)+"sessionAffinity: CLIENT_IP, connectionTrackingPolicy: {trackingMode: PER_SESSION}")
	}
	return config + probed("parent", external+groups(second)) + probed("steered", external+groups(third)+"sessionAffinity: CLIENT_IP_PROTO")
}

func (tr *trial) explain(question api.Question) api.Explanation {
	tr.Helper()
	explanation, err := tr.server.API.Explain(tr.Context(), "", question)
	tr.must(err)
	return explanation
}

// agree checks that a target names the endpoint that answered: exactly, if it should.
func (tr *trial) agree(e api.Explanation, service, endpoint string, exactly bool) {
	tr.Helper()
	tr.outcomes[service]++
	if at := slices.IndexFunc(e.Targets, func(t api.ExplainedTarget) bool { return t.Name == service }); at >= 0 && e.Outcome == api.OutcomeForwarded {
		named := e.Targets[at].Candidates
		if e.Targets[at].Endpoint != nil {
			named = []api.ExplainedEndpoint{*e.Targets[at].Endpoint}
		}
		if (!exactly || len(named) == 1) && slices.ContainsFunc(named, func(n api.ExplainedEndpoint) bool { return n.Address == endpoint && n.Healthy }) {
			return
		}
	}
	tr.Fatalf("traffic reached %s of %s, but the explanation is %+v", endpoint, service, e)
}

func (tr *trial) agreeOnProxied(e api.Explanation, reply lab.Reply) {
	tr.Helper()
	kind := proxiedKinds[reply.To.Port()-firstServicePort]
	tr.agree(e, kind.name, reply.To.String(), kind.hashes)
}

func (tr *trial) client(f family) netip.Addr { return f.member(tr.IntN(2 * enough)) }

func (tr *trial) request() {
	conn := tr.dialFrom(tr.client(ipv4), "tcp", tr.proxies["site"])
	defer conn.Close()
	method, host := anyOf(tr, "GET", "GET", "DELETE"), anyOf(tr, "a.test", "A.TEST", "a.test:80", "x.b.test", "y.B.test:80", "b.test")
	target := anyOf(tr, "/", "/api/", "/api/v1/x", "/api/v2/x", "/cart", "/old/x", "/old/y", "/api/../cart", "/a/..%2fb") + anyOf(tr, "", "", "?v=1", "?a&v=2")
	headers := []string{fmt.Sprint("X-User: ", tr.IntN(4), tr.IntN(3)), fmt.Sprint("Cookie: a=b; cart=", tr.Uint32())}
	e := tr.explain(api.Question{URL: "http://" + host + target, Method: method, Headers: headers, From: conn.LocalAddr().String(), Rule: "site"})

	tr.must(conn.SetDeadline(time.Now().Add(harness.Patience)))
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\n%s\r\n\r\n", method, target, host, strings.Join(headers, "\r\n"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	tr.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		if tr.outcomes[fmt.Sprint(response.StatusCode)]++; e.Status != response.StatusCode || e.Location != response.Header.Get("Location") || strings.HasPrefix(e.Location, "https://a.test:80") {
			tr.Fatalf("%s%s got %s %v, but the explanation is %+v", host, target, response.Status, response.Header, e)
		}
		return
	}
	body, err := io.ReadAll(response.Body)
	tr.must(err)
	reply, err := lab.ParseReply(string(body))
	tr.must(err)
	tr.agreeOnProxied(e, reply)
}

func (tr *trial) connection() {
	conn := tr.dialFrom(tr.client(ipv4), "tcp", tr.proxies[anyOf(tr, "tcp-turns", "tcp-by-connection", "tcp-by-client")])
	defer conn.Close()
	e := tr.explain(api.Question{Protocol: "tcp", From: conn.LocalAddr().String(), To: conn.RemoteAddr().String()})
	reply, err := conn.ask(1)
	tr.must(err)
	tr.agreeOnProxied(e, reply)
}

// flow explains a datagram before it is sent, and a connection once it is tracked.
func (tr *trial) flow() {
	to, protocol, of := anyOf(tr, tr.passthrough...), anyOf(tr, "tcp", "udp"), ipv4
	if to.Addr().Is6() {
		of = ipv6
	}
	conn := tr.dialFrom(tr.client(of), protocol, to)
	defer conn.Close()
	e := tr.explain(api.Question{Protocol: protocol, From: conn.LocalAddr().String(), To: to.String()})
	reply, err := conn.ask(1)
	tr.must(err)
	host := tr.Backends[slices.IndexFunc(tr.Backends, func(h *lab.Host) bool { return h.Name == reply.Backend })]
	service := map[netip.AddrPort]string{tr.passthrough[2]: "failing-ipv4", tr.passthrough[3]: "sticky-ipv4", tr.passthrough[6]: "failing-ipv6", tr.passthrough[7]: "sticky-ipv6"}[to]
	if service == "" {
		service = []string{"rest-" + of.name, "parent", "steered"}[slices.Index(tr.Backends, host)/2]
	}
	tr.agree(e, service, of.of(host).String(), true)
	if protocol == "tcp" && (e.Flow == nil || e.Flow.EndpointAddress != of.of(host) || e.Notes != nil && !strings.HasPrefix(service, "sticky")) {
		tr.Fatalf("a connection at %s has the entry %+v, and the notes %q", host.Name, e.Flow, e.Notes)
	}
}

func TestExplainNamesWhatRealTrafficReaches(t *testing.T) {
	tr := &trial{fleet: newFleet(t, 6), Rand: rand.New(rand.NewPCG(1, 2)), proxies: map[string]netip.AddrPort{}, outcomes: map[string]int{}}
	proxied := tr.proxiedConfig()
	tr.serve(tr.machines() + proxied + tr.passthroughConfig())
	for _, failing := range [][]*lab.Host{nil, {tr.Backends[0], tr.Backends[4]}} {
		tr.failOnly(failing...)
		for range 500 {
			anyOf(tr, tr.request, tr.request, tr.request, tr.connection, tr.flow, tr.flow)()
		}
	}
	// Every service, and the statuses 301, 302, 400, 404 and 502.
	if t.Log(tr.outcomes); len(tr.outcomes) != len(proxiedKinds)+8+5 {
		t.Error("some kind of traffic never came up")
	}
}

func TestExplainTellsATrackedFlowFromANewOne(t *testing.T) {
	tr := &trial{fleet: newFleet(t, 2)}
	vip, primary, backup := tr.vip(ipv4, 0), tr.Backends[0], tr.Backends[1]
	tr.serve(tr.machines() + balanced("app", internal, vip.Addr(), groups(tr.Backends[:1], backup)+"failoverPolicy: {failoverRatio: 1}"))
	conn := tr.open("tcp", vip)
	tr.failOnly(primary)
	tr.use(conn, 1)

	kept := tr.explain(api.Question{Protocol: "tcp", From: conn.LocalAddr().String(), To: vip.String()})
	if at := kept.Targets[0].Endpoint; at.Address != primary.IPv4.String() || !strings.Contains(at.Why, "503") || kept.Flow.State != api.FlowEstablished {
		t.Errorf("the open connection: %+v at %+v", kept, at)
	}
	fresh := tr.explain(api.Question{Protocol: "tcp", From: tr.Client.IPv4.String() + ":7", To: vip.String()})
	if target := fresh.Targets[0]; target.Endpoint.Address != backup.IPv4.String() || !strings.Contains(target.Why, "failed over") || fresh.Flow != nil {
		t.Errorf("a new connection: %+v", fresh)
	}
	if list, err := tr.server.API.Flows(t.Context(), api.FlowQuery{Limit: 10}); err != nil || len(list.Flows) != 1 {
		t.Errorf("explaining made a flow: %+v, %v", list, err)
	}
}
