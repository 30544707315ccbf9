package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"turnout/internal/api"
	"turnout/internal/dataplane/passthrough"
	"turnout/internal/explain"
	"turnout/internal/plan"
)

// Explain says where some traffic would go now. It holds the traffic's lock only to copy what it needs.
func (n *node) Explain(question api.Question, sees explain.Sight) (api.Explanation, error) {
	t := n.traffic
	state := explain.State{
		Service: t.explainService, Entry: t.flowEntry, Zone: n.Zone, Seed: passthroughOptions(n.Options, t.tunnelKeys).Seed,
		Guard: n.security.guard, Authority: n.iap.authority, Cache: t.http.Cache,
	}
	t.mu.Lock()
	revision := max(t.revision, 0)
	state.Frontends, state.Failures = slices.Collect(maps.Values(t.frontends)), maps.Clone(t.failures)
	t.mu.Unlock()
	slices.SortFunc(state.Frontends, func(a, b *plan.Frontend) int { return cmp.Compare(a.ID, b.ID) })
	if n.Zone != "" {
		state.Elsewhere = slices.DeleteFunc(n.control.Current().Plan.Whole().Frontends, func(f *plan.Frontend) bool {
			return t.ownPart(plan.Change{Frontends: []*plan.Frontend{f}}).Frontends != nil
		})
	}
	explanation, err := state.Explain(question, sees)
	explanation.Node, explanation.Revision = t.name, revision
	return explanation, err
}

func (t *traffic) explainService(id plan.ID) *explain.Service {
	t.mu.Lock()
	defer t.mu.Unlock()
	service := t.registry.Lookup(id)
	if service == nil {
		return nil
	}
	view := service.View()
	return &explain.Service{View: view, Groups: view.Groups(), Endpoints: t.serviceStatus(view).Endpoints}
}

func (t *traffic) flowEntry(service plan.ID, flow passthrough.Tuple) (_ *api.Flow, holds bool, _ error) {
	entry, err := t.passthrough.Entry(service, flow)
	if entry == nil {
		return nil, false, err
	}
	return flowStatus(entry.Flow), entry.Holds, nil
}

func flowStatus(f passthrough.Flow) *api.Flow {
	flow := &api.Flow{
		Client: f.Client.Addr(), ClientPort: f.Client.Port(), VIP: f.VIP.Addr(), Port: f.VIP.Port(),
		Rule: string(f.Frontend), Service: string(f.Service), Endpoint: f.Endpoint, EndpointAddress: f.EndpointAddress,
		State: api.FlowNew, SecondsLeft: int(f.Left / time.Second),
	}
	if f.Protocol != 0 {
		flow.Protocol = f.Protocol.String()
	}
	if f.Established {
		flow.State = api.FlowEstablished
	}
	return flow
}
