package topology_test

import (
	"slices"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/internal/plan"
	"turnout/internal/topology"
	"turnout/test/fixture"
	"turnout/test/harness"
)

// idleNode serves nothing, as one in another region would.
type idleNode struct{}

func (idleNode) Frontend(plan.ID) *api.FrontendStatus { return nil }
func (idleNode) Service(plan.ID) api.ServiceStatus    { return api.ServiceStatus{} }

func TestEveryKindOfBalancerHasAProductAndATopology(t *testing.T) {
	t.Parallel()
	for example, product := range map[string]string{
		"url-map.yaml": "Application Load Balancer", "tcp.yaml": "global external proxy Network Load Balancer", "mesh.yaml": "service mesh",
		"passthrough.yaml": "external passthrough Network Load Balancer", "gdc.yaml": "Distributed Cloud",
	} {
		state := fixture.Load(t, harness.Example(t, example))
		var products []string
		for _, frontend := range state.Plan.Whole().Frontends {
			shown := topology.New(state, idleNode{}).Topology(frontend)
			products = append(products, shown.Balancer.Product)
			for _, route := range shown.Routes {
				for _, target := range route.Targets {
					if !slices.ContainsFunc(shown.Services, func(s api.Service) bool { return s.ID == target.Service }) {
						t.Errorf("%s: %+v leads to no service of %+v", example, route, shown.Services)
					}
				}
			}
			if len(shown.Routes) == 0 {
				t.Errorf("%s: %s has no route", example, frontend.ID)
			}
		}
		fixture.Contains(t, strings.Join(products, "\n"), product)
	}
}
