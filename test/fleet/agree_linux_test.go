package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/internal/lab"
	"turnout/test/fixture"
	"turnout/test/harness"
	"turnout/test/pebble"
)

// website is a global balancer on port 80 of every node, for all the backends.
func (s *site) website(serviceFields string) string {
	var endpoints []string
	for _, a := range s.apps {
		endpoints = append(endpoints, fmt.Sprintf("{ipAddress: %v, port: 80}", a.host.IPv4))
	}
	return `
- {kind: compute#healthCheck, name: site, type: HTTP, checkIntervalSec: 1, timeoutSec: 1, httpHealthCheck: {port: 8080}}
- {kind: compute#networkEndpointGroup, name: site, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [` + strings.Join(endpoints, ", ") + `]}
- {kind: compute#backendService, name: site, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [site], backends: [{group: site, balancingMode: RATE, maxRate: 1000}], ` + serviceFields + `}
- {kind: compute#urlMap, name: site, defaultService: site}
- {kind: compute#targetHttpProxy, name: site, urlMap: site}
- {kind: compute#forwardingRule, name: site, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 0.0.0.0, portRange: '80', target: global/targetHttpProxies/site}
`
}

const secureWebsite = `
- {kind: compute#targetHttpsProxy, name: site, urlMap: site, sslCertificates: [site]}
- {kind: compute#forwardingRule, name: secure, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 0.0.0.0, portRange: '443', target: global/targetHttpsProxies/site}
`

// visit makes a request of a node, on a new connection, as a browser that has been to others.
func (s *site) visit(n *node, jar http.CookieJar, config *tls.Config) (lab.Reply, *tls.ConnectionState, error) {
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return s.Client.Dial(ctx, network, netip.AddrPortFrom(n.host.IPv4, 443).String())
	}
	client := http.Client{Jar: jar, Timeout: harness.Patience, Transport: &http.Transport{DialContext: dial, TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Get("https://a.test/")
	if err != nil {
		return lab.Reply{}, nil, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	reply, err := lab.ParseReply(string(text))
	return reply, response.TLS, err
}

func TestNodesHonourEachOthersCookiesAndTickets(t *testing.T) {
	t.Parallel()
	s := newBareSite(t, 1, "local-a", "local-b")
	for range 5 {
		s.addApp(s.zones[0])
	}
	s.addNode(s.zones[0])
	s.addNode(s.zones[1])
	ca := fixture.NewAuthority(t, "root")
	s.nodes[0].Apply(s.website("sessionAffinity: STRONG_COOKIE_AFFINITY, strongSessionAffinityCookie: {name: pin}") + ca.For("a.test").Resource("site") + secureWebsite)
	jar, _ := cookiejar.New(nil)
	config := &tls.Config{RootCAs: ca.Pool(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	first, _, err := s.visit(s.nodes[0], jar, config)
	s.must(err)
	ticket, _ := config.ClientSessionCache.Get("a.test")

	s.addNode(s.zones[1]) // it learns the keys that are in use
	for i := range 9 {
		n := s.nodes[2-i%3]
		n.WaitForHealthy("site", 5)
		config.ClientSessionCache.Put("a.test", ticket)
		if reply, state, err := s.visit(n, jar, config); err != nil || reply.Backend != first.Backend || !state.DidResume {
			t.Fatalf("%s: got %v and %v, want a resumed session with %s", n.host.Name, reply, err, first.Backend)
		}
	}
}

func TestOneNodeOrdersACertificateAndAllAnswerForIt(t *testing.T) {
	t.Parallel()
	s := newBareSite(t, 1, "local-a")
	s.addApp(s.zones[0])
	for range 3 {
		s.addNode(s.zones[0])
	}
	// Each name leads to another node, and the authority is at the loopback address of all.
	authority := pebble.New(t, s.Client)
	for i, n := range s.nodes {
		authority.DNS.Set(fmt.Sprintf("%c.test", 'a'+i), fmt.Sprint("1 A ", n.host.IPv4))
		s.forward(n.host, s.Client, 14000)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority.Start()))
	s.nodes[0].Apply(authority.Settings("") + s.website("") + secureWebsite +
		"- {kind: compute#sslCertificate, name: site, type: MANAGED, managed: {domains: [a.test, b.test, c.test]}}\n")
	serials := map[string]bool{}
	for _, n := range s.nodes {
		harness.Eventually(t, func() error {
			_, state, err := s.visit(n, nil, &tls.Config{RootCAs: roots})
			if err != nil {
				return err
			} else if managed := n.Frontend("secure").Certificates[0].Managed; managed.Status != "ACTIVE" {
				return fmt.Errorf("%s says %+v", n.host.Name, managed)
			}
			serials[state.PeerCertificates[0].SerialNumber.String()] = true
			return nil
		})
	}
	if orders := strings.Count(authority.Log(), "Added order"); orders != 1 || len(serials) != 1 {
		t.Errorf("%d orders gave %d certificates", orders, len(serials))
	}
}

// forward joins a loopback port of one host to that of another.
func (s *site) forward(from, to *lab.Host, port uint16) {
	listener, err := from.Listen(port)
	s.must(err)
	s.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := to.Dial(s.Context(), "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
				for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
					go func() {
						defer ends[0].Close()
						_, _ = io.Copy(ends[0], ends[1])
					}()
				}
			}
		}
	}()
}

// compute calls Google's API on a node, with another's admin token.
func (s *site) compute(n, tokenOf *node, route, body string) (operation struct{ Name, Status string }) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, n.API.URL+"/compute/v1/projects/default/global/"+route, strings.NewReader(body))
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+tokenOf.API.Token)
	response, err := n.API.HTTP.Do(request)
	s.must(err)
	defer response.Body.Close()
	if s.must(json.NewDecoder(response.Body).Decode(&operation)); response.StatusCode != http.StatusOK {
		s.Fatalf("%s on %s: %s", route, n.host.Name, response.Status)
	}
	return operation
}

func TestAnyNodeServesTheAPIAndOperationsWaitForAll(t *testing.T) {
	t.Parallel()
	s := newBareSite(t, 1, "local-a", "local-b", "far-a")
	s.addApp(s.zones[0])
	here, beside, far := s.addNode(s.zones[0]), s.addNode(s.zones[1]), s.addNode(s.zones[2])
	here.Apply(settings("operationDeadlineSec: 60") + s.website("") + services + strings.ReplaceAll(proxyRule("regional", netip.IPv4Unspecified()), "'80'", "'81'") + `
- {apiVersion: networking.gdc.goog/v1, kind: BackendService, metadata: {name: zonal, annotations: {turnout/zone: local-b}}, spec: {}}
- apiVersion: networking.gdc.goog/v1
  kind: ForwardingRuleInternal
  metadata: {name: zonal, annotations: {turnout/zone: local-b}}
  spec: {ports: [{port: 82, protocol: TCP}], backendServiceRef: {name: zonal}}
- {apiVersion: turnout/v1, kind: AddressPool, metadata: {name: inside}, spec: {scheme: INTERNAL, cidrs: [10.9.0.0/24]}}
`)
	for n, want := range map[*node]string{here: "[pass regional site]", beside: "[pass regional site zonal]", far: "[site]"} {
		var names []string
		for _, f := range n.Status().Frontends {
			names = append(names, f.Name)
		}
		if slices.Sort(names); fmt.Sprint(names) != want {
			t.Errorf("%s serves %v, want %s", n.zone.name, names, want)
		}
	}
	harness.Eventually(t, func() error {
		if nodes, err := here.API.Nodes(t.Context()); err != nil || fmt.Sprint(nodes[0].Nearest, nodes[2].Nearest) != "[far] [local]" || nodes[2].RoundTripMs == 0 {
			return fmt.Errorf("nearness isn't measured: %+v, %w", nodes, err)
		}
		return nil
	})

	const insert = "healthChecks?requestId=3f0e3c2e-7d0c-4a0b-9d52-0f6f1c7d8a11"
	made := s.compute(here, here, insert, `{"name": "once", "type": "TCP"}`)
	if again := s.compute(far, here, insert, `{"name": "once", "type": "TCP"}`); again.Name != made.Name {
		t.Errorf("a repeat on another node is %+v, and was %+v", again, made)
	}
	if seen := s.compute(beside, here, "operations/"+made.Name+"/wait", ""); seen.Status != "DONE" {
		t.Errorf("another node has the operation as %+v", seen)
	}
	viewer := here.Client(api.Token{Name: "viewer", Role: "viewer"})
	_, err := (&api.Client{URL: far.API.URL, HTTP: far.API.HTTP, Token: viewer.Token}).Drain(t.Context(), "node-1", true)
	harness.Refused(t, err, http.StatusForbidden, "admin")

	taken, err := beside.host.Listen(83)
	s.must(err)
	late := harness.Files(settings("operationDeadlineSec: 2") + strings.ReplaceAll(proxyRule("late", netip.IPv4Unspecified()), "'80'", "'83'"))
	harness.Eventually(t, func() error {
		result, err := far.API.Apply(t.Context(), late, api.WriteOptions{})
		if s.must(err); !strings.Contains(result.NotServing, "node node-2: projects/default/regions/local/forwardingRules/late: port 83 is in use") || strings.Contains(result.NotServing, "node-1") {
			return errors.New("the reply says: " + result.NotServing)
		}
		return nil
	})
	s.must(taken.Close())
	far.Apply(settings("operationDeadlineSec: 60") + strings.ReplaceAll(proxyRule("late", netip.IPv4Unspecified()), "'80'", "'83'"))
}

func TestSubsetsSpreadOverTheNodesThatServe(t *testing.T) {
	t.Parallel()
	s := newBareSite(t, 1, "local-a")
	backend := s.addApp(s.zones[0])
	const size = 60
	var endpoints []string
	for i := range size {
		address := netip.AddrFrom4([4]byte{198, 19, 1, byte(100 + i)})
		s.must(backend.host.AddAddresses(lab.Interface, netip.PrefixFrom(address, 24)))
		endpoints = append(endpoints, fmt.Sprintf("{ipAddress: %v, port: 80}", address))
	}
	for range 5 {
		s.addNode(s.zones[0])
	}
	s.nodes[0].Apply(`
- {kind: compute#healthCheck, name: many, region: local, type: TCP, tcpHealthCheck: {port: 8080}}
- {kind: compute#networkEndpointGroup, name: many, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [` + strings.Join(endpoints, ", ") + `]}
- kind: compute#backendService
  name: many
  region: local
  loadBalancingScheme: INTERNAL_MANAGED
  healthChecks: [many]
  subsetting: {policy: CONSISTENT_HASH_SUBSETTING}
  backends: [{group: many, balancingMode: RATE, maxRate: 1000}]
- {kind: compute#urlMap, name: many, region: local, defaultService: many}
- {kind: compute#targetHttpProxy, name: many, region: local, urlMap: many}
- {kind: compute#forwardingRule, name: many, region: local, loadBalancingScheme: INTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: '80', target: many}
`)
	expectEven := func(nodes []*node) {
		t.Helper()
		harness.Eventually(t, func() error {
			users := map[netip.AddrPort]int{}
			for _, n := range nodes {
				used := map[netip.AddrPort]bool{}
				for range size {
					if reply, err := ask(n.host, netip.MustParseAddr("127.0.0.1"), harness.Patience); err == nil && !used[reply.To] {
						used[reply.To] = true
						users[reply.To]++
					}
				}
			}
			if counts := slices.Collect(maps.Values(users)); len(counts) != size || slices.Min(counts) != 3 || slices.Max(counts) != 3 {
				return fmt.Errorf("with %d nodes, the endpoints have these many: %v", len(nodes), counts)
			}
			return nil
		})
	}
	expectEven(s.nodes)
	s.nodes[1].Kill()
	expectEven(s.allBut(s.nodes[1]))
}
