package native

import (
	"net/http"
	"slices"

	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/control"
	"turnout/internal/drain"
	"turnout/internal/plan"
	"turnout/internal/resource"
)

func drainBackend(c call) error {
	request, err := door.Decode[api.BackendDrain](c.Call, mostFormBytes)
	if err != nil {
		return err
	}
	state, id := c.Control.Current(), plan.ID(request.Service)
	service := state.Plan.Service(id)
	if service == nil || !c.showsPart(id) {
		return door.NotFound(request.Service)
	}
	healthy := map[string]bool{}
	for _, endpoint := range c.Node.Service(id).Endpoints {
		healthy[endpoint.Name] = endpoint.Healthy
	}
	backend := drain.Backend{
		Service: service, Group: plan.ID(request.Group), Endpoint: request.Endpoint,
		Healthy: func(name string) bool { return healthy[name] },
		Past:    func(revision int64) (*resource.Set, error) { return c.Store.At(c.Request.Context(), revision) },
	}
	return c.commit(control.Request{Summary: backend.Summary(request.Undo), Edit: func(draft *resource.Draft) error {
		// Two drains at once must not each count on the other's backend.
		if changedSince(state.Set, draft.Base(), service) {
			return door.Errorf(http.StatusPreconditionFailed, "conditionNotMet", "%s has just changed: try again", id)
		}
		if request.Undo {
			return backend.Undo(draft)
		}
		return backend.Start(draft)
	}})
}

func changedSince(then, now *resource.Set, service *plan.Service) bool {
	changed := func(id plan.ID) bool { return then.Follow(id.Path()) != now.Follow(id.Path()) }
	return changed(service.ID) || slices.ContainsFunc(service.Groups, func(g plan.Group) bool { return changed(g.ID) })
}
