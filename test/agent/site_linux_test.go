package agent

import (
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

const config = `
- {apiVersion: turnout/v1, kind: Settings, spec: {agentLeaseSec: 60}}
- {kind: compute#instanceTemplate, name: web, properties: {networkInterfaces: [{network: default}]}}
- {kind: compute#instanceGroupManager, name: web, region: local, instanceTemplate: web, namedPorts: [{name: http, port: %[1]d}]}
- {kind: compute#instanceGroupManager, name: other, zone: local-a, instanceTemplate: web, namedPorts: [{name: http, port: %[3]d}]}
- {kind: compute#healthCheck, name: web, type: TCP, checkIntervalSec: 1, timeoutSec: 1, healthyThreshold: 1, unhealthyThreshold: 10, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}
- kind: compute#backendService
  name: web
  loadBalancingScheme: EXTERNAL_MANAGED
  portName: http
  healthChecks: [web]
  connectionDraining: {drainingTimeoutSec: 300}
  backends: [{group: web, balancingMode: RATE, maxRatePerInstance: 10000}]
- {kind: compute#urlMap, name: web, defaultService: web}
- {kind: compute#targetHttpProxy, name: web, urlMap: web}
- {kind: compute#forwardingRule, name: web, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: %[2]d, target: web}
`

// The groups of config.
const (
	regional = "regions/local/instanceGroupManagers/web"
	zonal    = "zones/local-a/instanceGroupManagers/other"
)

// site is a server in the zone local-a, which balances over a regional managed group.
type site struct {
	*harness.Server
	t               *testing.T
	url             string // of the forwarding rule
	port, otherPort int    // the named port of each group
	token           string // joins the regional group
}

// newSite makes replacements in config, given as pairs.
func newSite(t *testing.T, edits ...string) *site {
	t.Helper()
	harness.AgentBinary(t)
	front := harness.FreePort(t)
	s := &site{t: t, url: fmt.Sprint("http://127.0.0.1:", front), port: harness.FreePort(t), otherPort: harness.FreePort(t)}
	// The API keeps its port through a restart.
	s.Server = harness.Serve(t, "", "--zone", "local-a", "--api", fmt.Sprint("127.0.0.1:", harness.FreePort(t)))
	s.Apply(fixture.Edit(t, fmt.Sprintf(config, s.port, front, s.otherPort), edits...))
	s.token = s.joinToken("web", "--group", "web", "--label", "app=web", "--label", "tier=front")
	return s
}

func (s *site) turnout(args ...string) harness.Result {
	s.t.Helper()
	return harness.Run(s.t, append(args, "--data-dir", string(s.DataDir))...)
}

// joinToken makes one for the addresses 127.0.1.N.
func (s *site) joinToken(name string, flags ...string) string {
	s.t.Helper()
	result := s.turnout(append([]string{"token", "create", name, "--role", "agent", "--project", "default", "--addresses", "127.0.1.0/24"}, flags...)...)
	if result.Code != 0 {
		s.t.Fatalf("making a token: %+v", result)
	}
	return strings.TrimSpace(result.Stdout)
}

func address(n int) string { return fmt.Sprint("127.0.1.", n) }

// serve is the web server of machine n.
func (s *site) serve(n, port int, handler http.HandlerFunc) {
	s.t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprint(address(n), ":", port))
	harness.Check(s.t, err)
	server := &http.Server{Handler: handler}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	s.t.Cleanup(func() { _ = server.Close() })
}

const project = api.ComputeRoot + "projects/default/"

func (s *site) compute(method, route string, reply proto.Message) {
	s.t.Helper()
	code, body := s.Send(s.API.Token, method, project+route, "")
	if code != http.StatusOK {
		s.t.Fatalf("%s %s: %d %s", method, route, code, body)
	}
	harness.Check(s.t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(body), reply))
}

// instance returns one of local-a.
func (s *site) instance(name string) *computepb.Instance {
	s.t.Helper()
	instance := new(computepb.Instance)
	s.compute(http.MethodGet, "zones/local-a/instances/"+name, instance)
	return instance
}

func (s *site) members(manager string) (names []string) {
	s.t.Helper()
	var list computepb.InstanceGroupManagersListManagedInstancesResponse
	s.compute(http.MethodPost, manager+"/listManagedInstances", &list)
	for _, member := range list.ManagedInstances {
		names = append(names, member.GetName())
	}
	return slices.Sorted(slices.Values(names))
}

func (s *site) instances() (names []string) {
	s.t.Helper()
	for _, r := range s.Resources("instance") {
		names = append(names, path.Base(r.Path))
	}
	return slices.Sorted(slices.Values(names))
}

func are(got []string, want ...string) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return nil
}

// answers counts the replies to some requests through the balancer.
func (s *site) answers(requests int) map[string]int {
	counts := map[string]int{}
	for range requests {
		counts[harness.Get(s.url)]++
	}
	return counts
}
