package explain

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"turnout/internal/api"
	"turnout/internal/balance"
	"turnout/internal/plan"
)

// mostEndpoints is how many a list has.
const mostEndpoints = 50

// service returns nil for one that the asker may not see. A bucket is one without endpoints.
func (in *inquiry) service(id plan.ID) *Service {
	if !in.sees.Target(id) {
		return nil
	}
	return cmp.Or(in.Service(id), &Service{View: &balance.View{Config: &plan.Service{ID: id}}})
}

func newTarget(id plan.ID, s *Service) api.ExplainedTarget {
	target := api.ExplainedTarget{ID: string(id), Name: nameOf(id), Share: 1, Outcome: api.OutcomeForwarded}
	if s == nil {
		target.Why = "it is in a project that the token doesn't see, so nothing more is said of it"
	}
	return target
}

// groups leaves out all that the planner adds.
func (s *Service) groups() (all []api.ExplainedGroup) {
	for _, g := range s.View.Config.Groups {
		all = append(all, api.ExplainedGroup{GroupStatus: api.GroupStatus{ID: string(g.ID), Zone: g.Zone}, Endpoints: len(g.Endpoints), Backup: g.Backup})
	}
	for _, e := range s.View.Endpoints {
		if e.Healthy {
			all[e.GroupIndex()].Healthy++
		}
	}
	return all
}

func (s *Service) describeProxied(target *api.ExplainedTarget, chosen *balance.Endpoint, candidates []*balance.Endpoint) {
	view := s.View
	target.Groups, target.Unit = s.groups(), view.Config.Spread.Unit.String()
	counted := !view.Measured() && view.Config.Spread.Unit == plan.Open
	for i, g := range s.Groups {
		shown := &target.Groups[i]
		shown.Load, shown.Share, shown.Drained, shown.Metrics = g.Load, g.Share, g.Drained, g.Metrics
		for j := 0; counted && j < len(view.Endpoints); j++ { // it has no other group
			shown.Load += float64(view.Endpoints[j].Open())
		}
		if !math.IsInf(g.Capacity, 1) {
			if shown.Capacity = new(g.Capacity); g.Capacity > 0 && (counted || view.Measured()) {
				shown.Fullness = new(shown.Load / g.Capacity)
			}
		}
	}
	s.describeEndpoints(target, chosen, candidates, func(e *balance.Endpoint) string {
		switch group := target.Groups[e.GroupIndex()]; {
		case e.Ejected:
			return "ejected by outlier detection"
		case group.Drained:
			return "its group is drained, since too few of its endpoints are healthy"
		case view.GroupOf(e).Capacity.Held >= 1:
			return "its group's capacity scaler is 0"
		case group.Share == 0:
			return "its group gets no share of this node's traffic at the present demand"
		case candidates == nil:
			return "it has another address"
		}
		return "it is outside this node's subset"
	})
}

// describeEndpoints takes nil for chosen unless the traffic decides. whyNot is asked only about the healthy.
func (s *Service) describeEndpoints(target *api.ExplainedTarget, chosen *balance.Endpoint, candidates []*balance.Endpoint, whyNot func(*balance.Endpoint) string) {
	if chosen == nil && len(candidates) == 1 {
		if chosen = candidates[0]; s.View.Config.Proxied && !s.Unresolved {
			target.Why = "the only one that can take it"
		}
	}
	isCandidate := make([]bool, len(s.View.Endpoints))
	for _, e := range candidates {
		if isCandidate[e.Index] = true; chosen == nil {
			target.Candidates = append(target.Candidates, s.endpoint(e))
		}
	}
	for i := range s.View.Endpoints {
		if e := &s.View.Endpoints[i]; !isCandidate[i] && e != chosen {
			shown := s.endpoint(e)
			if e.Healthy {
				shown.Why = whyNot(e)
			}
			target.Excluded = append(target.Excluded, shown)
		}
	}
	if chosen != nil {
		target.Endpoint = new(s.endpoint(chosen))
	}
	switch {
	case target.Endpoint == nil && candidates == nil:
		target.Outcome, target.Why = api.OutcomeNoEndpoint, s.whyNone(target.Why)
	case s.View.Healthy == 0:
		target.Why += "; none is healthy, so the last resort applies"
	}
	slices.SortStableFunc(target.Excluded, func(a, b api.ExplainedEndpoint) int { return rankOf(a) - rankOf(b) })
	target.Candidates, target.MoreCandidates = bounded(target.Candidates)
	target.Excluded, target.MoreExcluded = bounded(target.Excluded)
}

// rankOf puts the unhealthy first.
func rankOf(e api.ExplainedEndpoint) int {
	if e.Healthy {
		return 1
	}
	return 0
}

func bounded(all []api.ExplainedEndpoint) (_ []api.ExplainedEndpoint, more int) {
	return all[:min(len(all), mostEndpoints)], max(0, len(all)-mostEndpoints)
}

func (s *Service) whyNone(how string) string {
	switch config := s.View.Config; {
	case len(s.View.Endpoints) == 0:
		return "the service has no endpoint"
	case s.View.Healthy == 0:
		return "no endpoint is healthy"
	case config.Flows.ByPort || config.Choice.Policy == plan.OriginalDestination:
		return "it would be " + how + ", but none that can serve is"
	}
	return "no healthy endpoint may take it"
}

func (s *Service) endpoint(e *balance.Endpoint) api.ExplainedEndpoint {
	status := &s.Endpoints[e.Index]
	shown := api.ExplainedEndpoint{Name: e.Name, Group: string(e.Group), Zone: s.View.GroupOf(e).Zone, Healthy: e.Healthy}
	switch {
	case !status.Address.IsValid(): // it has none, or one that isn't the asker's to see
	case s.View.Config.Proxied:
		shown.Address = cmp.Or(e.Dial, e.Fallback).String()
	default:
		shown.Address = endText(netip.AddrPortFrom(status.Address, e.TargetPort))
	}
	if !e.Healthy {
		shown.Why = "unhealthy: " + status.LastResult
	} else if status.Unreachable != "" {
		shown.Why = "packets can't reach it: " + status.Unreachable
	}
	return shown
}
