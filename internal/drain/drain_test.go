package drain_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"turnout/internal/control"
	"turnout/internal/drain"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/test/fixture"
)

const config = `
{kind: compute#healthCheck, name: check, type: TCP, tcpHealthCheck: {port: 80}}
---
{kind: compute#instance, name: vm, zone: local-a, networkInterfaces: [{networkIP: 10.0.0.9}]}
---
{kind: compute#instance, name: spare, zone: local-a, networkInterfaces: [{networkIP: 10.0.0.8}]}
---
{kind: compute#networkEndpointGroup, name: a, zone: local-a, networkEndpointType: GCE_VM_IP_PORT, defaultPort: 80,
 networkEndpoints: [{instance: vm}, {instance: vm, port: 81, annotations: {rack: "7"}}]}
---
{kind: compute#networkEndpointGroup, name: b, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [{ipAddress: 10.0.1.1, port: 80}]}
---
{kind: compute#backendService, name: web, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [check], connectionDraining: {drainingTimeoutSec: 9},
 backends: [{group: a, balancingMode: RATE, maxRate: 10, capacityScaler: 0.5}, {group: b, balancingMode: RATE, maxRate: 10}]}
---
{kind: compute#backendService, name: lone, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [check], backends: [{group: b, balancingMode: RATE, maxRate: 10}]}
---
{kind: compute#networkEndpointGroup, name: c, zone: local-a, networkEndpointType: GCE_VM_IP, networkEndpoints: [{instance: vm}, {ipAddress: 10.0.2.2}]}
---
{kind: compute#networkEndpointGroup, name: d, zone: local-a, networkEndpointType: GCE_VM_IP, networkEndpoints: [{ipAddress: 10.0.3.1}]}
---
{kind: compute#backendService, name: flows, region: local, loadBalancingScheme: EXTERNAL, protocol: TCP, healthChecks: [check], backends: [{group: c}, {group: d}]}
---
{kind: compute#instanceGroup, name: vms, zone: local-a, instances: [vm, spare]}
---
{kind: compute#backendService, name: machines, region: local, loadBalancingScheme: EXTERNAL, protocol: TCP, healthChecks: [check], backends: [{group: vms}]}
`

// site is a history of states.
type site struct {
	t      *testing.T
	states []*control.State
	sick   bool // every endpoint
}

func newSite(t *testing.T) *site {
	return &site{t: t, states: []*control.State{control.Empty(), fixture.Load(t, config)}}
}

func (s *site) now() *control.State { return s.states[len(s.states)-1] }

func (s *site) service(name string) *plan.Service {
	services := s.now().Plan.Whole().Services
	return services[slices.IndexFunc(services, func(service *plan.Service) bool { return strings.HasSuffix(string(service.ID), "/"+name) })]
}

func (s *site) endpoints(service string) string {
	var names []string
	for _, group := range s.service(service).Groups {
		for _, endpoint := range group.Endpoints {
			names = append(names, endpoint.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// do returns the refusal or the warnings of a step.
func (s *site) do(step func(drain.Backend, *resource.Draft) error, service, group, endpoint string) string {
	backend := drain.Backend{
		Service: s.service(service), Group: plan.ID("projects/default/zones/local-a/" + group), Endpoint: endpoint,
		Healthy: func(string) bool { return !s.sick },
		Past: func(revision int64) (*resource.Set, error) {
			if revision < 0 {
				return nil, errors.New("too old")
			}
			return s.states[revision].Set, nil
		},
	}
	outcome, err := s.now().Try(control.Request{Edit: func(draft *resource.Draft) error { return step(backend, draft) }}, time.Now())
	if err != nil {
		return "refused: " + err.Error()
	}
	s.states = append(s.states, outcome.After)
	return outcome.Warnings.Error()
}

const neg = "networkEndpointGroups/"

func TestAProxysGroupLosesItsCapacityAndGetsTheSameBack(t *testing.T) {
	s := newSite(t)
	if s.do(drain.Backend.Start, "web", neg+"a", ""); s.service("web").Groups[0].Capacity.Held != 1 {
		t.Fatalf("after the drain: %+v", s.service("web").Groups[0])
	}
	fixture.Contains(t, s.do(drain.Backend.Start, "web", neg+"b", ""), "refused", "the only group that takes traffic")
	fixture.Contains(t, s.do(drain.Backend.Start, "web", neg+"b", "10.0.1.1:80"), "refused", "the only endpoint that takes traffic")
	if s.do(drain.Backend.Undo, "web", neg+"a", ""); s.service("web").Groups[0].Capacity.Held != 0.5 {
		t.Errorf("after undoing it: %+v", s.service("web").Groups[0])
	}
}

func TestMembersLeaveAndReturnAsTheyWere(t *testing.T) {
	for _, c := range []struct{ service, group, endpoint, left, warning string }{
		{"web", "a", "10.0.0.9:80", "10.0.0.9:81 10.0.1.1:80", ""},
		{"web", "a", "10.0.0.9:81", "10.0.0.9:80 10.0.1.1:80", ""},
		{"web", "b", "10.0.1.1:80", "10.0.0.9:80 10.0.0.9:81", `with backendService "lone"`},
		{"flows", "c", "10.0.0.9", "10.0.2.2 10.0.3.1", "end at once"},
		{"flows", "c", "", "10.0.3.1", "end at once"},
	} {
		s := newSite(t)
		path := "projects/default/zones/local-a/" + neg + c.group
		before, original := s.endpoints(c.service), s.now().Set.Follow(path)
		fixture.Contains(t, s.do(drain.Backend.Start, c.service, neg+c.group, c.endpoint), c.warning)
		if got := s.endpoints(c.service); got != c.left || len(s.service(c.service).Groups) != 2 || drain.Detached(s.now().Set.Follow(path)) == nil {
			t.Errorf("%+v: left %s", c, got)
		}
		s.do(drain.Backend.Undo, c.service, neg+c.group, c.endpoint)
		restored := s.now().Set.Follow(path)
		if got := s.endpoints(c.service); got != before || drain.Detached(restored) != nil || proto.Size(restored.Members) != proto.Size(original.Members) {
			t.Errorf("%+v: came back as %v", c, restored.Members)
		}
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	s := newSite(t)
	fixture.Contains(t, s.do(drain.Backend.Start, "lone", neg+"b", ""), "refused", "add another group")
	fixture.Contains(t, s.do(drain.Backend.Start, "machines", "instanceGroups/vms", "10.0.0.9"), "refused", "stop turnout-agent")
	fixture.Contains(t, s.do(drain.Backend.Start, "web", neg+"c", ""), "refused", "has no group")
	fixture.Contains(t, s.do(drain.Backend.Start, "web", neg+"a", "10.0.1.1:80"), "refused", "has no endpoint")
	fixture.Contains(t, s.do(drain.Backend.Undo, "web", neg+"a", "10.0.0.9:80"), "refused", "no such drained endpoint")
	s.sick = true
	fixture.Contains(t, s.do(drain.Backend.Start, "web", neg+"a", ""), "no other healthy endpoint")
}
