package explain

import (
	"cmp"
	"fmt"
	"slices"

	"turnout/internal/api"
	"turnout/internal/balance"
	"turnout/internal/plan"
)

var hashTexts = map[plan.FlowHash]string{
	plan.HashConnection: "both addresses, the protocol and any ports", plan.HashProtocol: "both addresses and the protocol",
	plan.HashAddresses: "both addresses", plan.HashSource: "the client's address",
}

func (in *inquiry) explainPassthrough(f *plan.Frontend) (err error) {
	in.noteUnreadURL()
	id, flow := f.Passthrough.Service, in.tuple()
	s := in.service(id)
	in.Targets = []api.ExplainedTarget{newTarget(id, s)}
	if s == nil {
		return nil
	}
	target, policy := &in.Targets[0], &s.View.Config.Flows
	zone := cmp.Or(flow.Zone(s.View.Config), in.Zone)
	placement := s.View.Placement(in.local.Addr().Is6(), zone)
	target.Groups, target.Why = s.placedGroups(placement), whyPlaced(policy, placement, zone)

	var chosen *balance.Endpoint
	candidates, holds := placement.Endpoints, false
	if lacking := in.lacks(policy.Hash == plan.HashConnection); lacking != "" && !policy.ByPort {
		target.Why += ": " + adviceFor(lacking)
	} else if chosen = flow.Place(placement, policy, in.Seed); policy.ByPort {
		candidates = nil
	}
	if in.Entry != nil && in.lacks(policy.Hash == plan.HashConnection || !policy.PerSession) == "" {
		if in.Flow, holds, err = in.Entry(id, flow); err != nil {
			return err
		}
	}
	s.describeEndpoints(target, chosen, candidates, func(e *balance.Endpoint) string { return in.whyNotPlaced(s.View, e, placement, zone) })
	if holds {
		in.follow(target, s)
	} else if in.Flow != nil {
		in.note("The flow's entry names %s, which can't keep it, so its next packet is placed anew.", in.Flow.Endpoint)
	}
	return nil
}

// follow has a tracked flow keep its endpoint, which may have left the service.
func (in *inquiry) follow(target *api.ExplainedTarget, s *Service) {
	kept := api.ExplainedEndpoint{Name: in.Flow.Endpoint, Address: in.Flow.EndpointAddress.String(), Why: "it has left, and is draining"}
	if at := slices.IndexFunc(s.View.Endpoints, func(e balance.Endpoint) bool { return e.Name == kept.Name }); at >= 0 {
		kept = s.endpoint(&s.View.Endpoints[at])
	}
	if fresh := target.Endpoint; fresh == nil || fresh.Name != kept.Name {
		instead := "be dropped"
		if fresh != nil {
			instead = "go to " + fresh.Name
		}
		in.note("Without its entry the flow would %s. A TCP SYN ignores the entry of a connection, though not that of a session.", instead)
		target.Why = "the flow table keeps it there"
	} else {
		target.Why += "; the flow table keeps it there"
	}
	target.Outcome, target.Endpoint = api.OutcomeForwarded, &kept
}

// placedGroups gives each group its fraction of the new flows.
func (s *Service) placedGroups(p balance.Placement) []api.ExplainedGroup {
	groups, sum := s.groups(), 0.0
	for i, e := range p.Endpoints {
		weight := 1.0
		if p.Weights != nil {
			weight = float64(p.Weights[i])
		}
		groups[e.GroupIndex()].Share += weight
		sum += weight
	}
	for i := 0; sum > 0 && i < len(groups); i++ {
		groups[i].Share /= sum
	}
	return groups
}

func whyPlaced(policy *plan.FlowPolicy, p balance.Placement, zone string) string {
	if policy.ByPort {
		return "the one that the port is mapped to"
	}
	why := "by Maglev, over " + hashTexts[policy.Hash]
	if p.Weights != nil {
		why += ", with the endpoints' weights"
	}
	if p.Backup {
		why += ", among the backups, since the service has failed over"
	}
	if policy.Zonal != nil && zone != "" {
		why += ", with zonal affinity to " + zone
	}
	return why
}

func (in *inquiry) whyNotPlaced(view *balance.View, e *balance.Endpoint, p balance.Placement, zone string) string {
	switch group := view.GroupOf(e); {
	case e.Address.Addr().Is6() != in.local.Addr().Is6():
		return "it is of the other address family"
	case view.Config.Flows.ByPort:
		return fmt.Sprintf("port %d is mapped to it", e.ClientPort)
	case group.Backup && !p.Backup:
		return "it is a backup, and the service hasn't failed over"
	case !group.Backup && p.Backup:
		return "the service has failed over to its backups"
	case view.Weighted && e.Weight.Value == 0:
		return "it reports a weight of 0"
	}
	return "zonal affinity keeps the flow in " + zone
}
