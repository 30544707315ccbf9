// Package simulate asks the planner how it would share some demand, with no
// server and no traffic.
package simulate

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"turnout/internal/api"
	"turnout/internal/plan"
	"turnout/internal/planner"
)

// Scenario is a question. A place is a group's name or path, a zone or a region.
type Scenario struct {
	Demands []planner.Demand
	// Down counts the unhealthy endpoints of each group in a place.
	Down map[string]int
	// Capacities stand in for what a live node learns from reported metrics,
	// with a group whole and unscaled.
	Capacities map[string]float64
}

type (
	// Answer is one service's split.
	Answer = api.Simulation
	// Group is what one group, or one zone of a regional group, gets.
	Group = api.SimulatedGroup
)

// Run answers for each service. A place that none of them has is an error.
func Run(services []*plan.Service, scenario Scenario) ([]Answer, error) {
	for _, place := range slices.Concat(slices.Sorted(maps.Keys(scenario.Down)), slices.Sorted(maps.Keys(scenario.Capacities))) {
		if err := checkPlace(services, place); err != nil {
			return nil, err
		}
	}
	for _, place := range slices.Sorted(maps.Keys(scenario.Capacities)) {
		if !slices.ContainsFunc(services, func(s *plan.Service) bool {
			return slices.ContainsFunc(s.Groups, func(g plan.Group) bool { return fillsByReports(g) && slices.Contains(namesOf(g), place) })
		}) {
			return nil, fmt.Errorf("capacity: no backend of %q is filled by UTILIZATION or CUSTOM_METRICS: change its target instead", place)
		}
	}
	answers := make([]Answer, len(services))
	for i, service := range services {
		answers[i] = answer(service, scenario)
	}
	return answers, nil
}

func namesOf(group plan.Group) []string {
	return []string{path.Base(string(group.ID)), group.Zone, group.Region, string(group.ID)}
}

func fillsByReports(group plan.Group) bool {
	return slices.ContainsFunc(group.Capacity.Limits, func(limit plan.Limit) bool { return limit.Max > 0 })
}

func checkPlace(services []*plan.Service, place string) error {
	known := map[string]bool{}
	for _, service := range services {
		for _, group := range service.Groups {
			names := namesOf(group)
			if slices.Contains(names, place) {
				return nil
			}
			known[names[0]], known[names[1]] = true, true
		}
	}
	return fmt.Errorf("no backend is, or is in, %q: the groups and zones are %.500s", place, strings.TrimPrefix(strings.Join(slices.Sorted(maps.Keys(known)), ", "), ", "))
}

func answer(service *plan.Service, scenario Scenario) Answer {
	groups := make([]planner.Group, len(service.Groups))
	for i := range groups {
		groups[i] = scenario.state(&service.Groups[i])
	}
	drains := make([]planner.Drain, len(groups))
	if service.Spread.AutoDrain {
		drains = planner.AutoDrain(service.Spread, groups, drains, time.Time{})
	}
	result := planner.Split(service.Spread, groups, scenario.Demands)

	a := Answer{Service: string(service.ID), Unit: service.Spread.Unit.String(), Groups: []Group{}}
	for d, demand := range scenario.Demands {
		if a.Demand += demand.Amount; !slices.ContainsFunc(result.Shares[d], func(share float64) bool { return share > 0 }) {
			a.Unserved += demand.Amount
		}
	}
	for g, group := range groups {
		shown := Group{
			Group: string(service.Groups[g].ID), Zone: group.Zone, Endpoints: group.Endpoints, Healthy: group.Healthy, Drained: drains[g].Drained,
			Load: rounded(result.Loads[g]), Share: rounded(result.Loads[g] / a.Demand), From: map[string]float64{},
		}
		if !math.IsInf(group.Capacity, 1) {
			shown.Capacity = new(rounded(group.Capacity))
		}
		for d, demand := range scenario.Demands {
			if amount := rounded(result.Shares[d][g] * demand.Amount); amount > 0 {
				shown.From[demand.Zone] = amount
				noteCrossing(&a, demand.Zone, group, amount)
			}
		}
		a.Groups = append(a.Groups, shown)
	}
	return a
}

func noteCrossing(a *Answer, from string, to planner.Group, amount float64) {
	if to.Zone != "" && to.Zone != from {
		a.CrossZone = rounded(a.CrossZone + amount)
	}
	if to.Region != "" && to.Region != plan.RegionOf(from) {
		a.CrossRegion = rounded(a.CrossRegion + amount)
	}
}

// rounded keeps five digits, and so drops the planner's allowance for rounding.
func rounded(value float64) float64 {
	if value < 1e-3 {
		return 0
	}
	scale := math.Pow(10, 4-math.Floor(math.Log10(value)))
	return math.Round(value*scale) / scale
}

func (s Scenario) state(group *plan.Group) planner.Group {
	healthy, down, estimate := 0, 0, math.Inf(1)
	for _, endpoint := range group.Endpoints {
		if endpoint.Address.IsValid() || endpoint.Remote != nil {
			healthy++
		}
	}
	for _, name := range namesOf(*group) {
		down = max(down, s.Down[name])
		if capacity, given := s.Capacities[name]; given && fillsByReports(*group) {
			estimate = min(estimate, capacity*(1-group.Capacity.Held))
		}
	}
	// What metrics allow is for each endpoint, so it shrinks with health.
	left := max(0, healthy-down)
	if left > 0 {
		estimate *= float64(left) / float64(healthy)
	}
	return planner.NewGroup(group, left, estimate)
}
