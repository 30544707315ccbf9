package native

import (
	"cmp"
	"maps"
	"slices"

	"turnout/internal/access"
	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/api/objects"
	"turnout/internal/manifest"
	"turnout/internal/plan"
	"turnout/internal/resource"
)

func status(c call) error {
	hidden := func(path string) bool {
		key, err := resource.ParsePath(path)
		return err != nil || !c.shows(key)
	}
	s := c.Node.Status()
	s.Frontends = slices.DeleteFunc(s.Frontends, func(f api.FrontendStatus) bool { return hidden(f.ID) })
	s.Services = slices.DeleteFunc(s.Services, func(service api.ServiceStatus) bool { return hidden(service.ID) })
	s.Buckets = c.allBuckets()
	s.Tunnels = slices.DeleteFunc(s.Tunnels, func(tunnel api.TunnelStatus) bool { return hidden(tunnel.Instance) })
	if !c.Caller.Has(access.Viewer, "") {
		s.Reload, s.Drops = nil, nil
		s.Passthrough, s.CrossZone = nil, nil
		s.PID, s.Upgrade, s.Announcements, s.BGP = 0, nil, nil, nil
	}
	return door.Reply(c.Call, s)
}

// chosen returns the resources that the query asks for, in the order of their kinds.
func (c call) chosen(set *resource.Set) ([]*resource.Resource, error) {
	query := c.Request.URL.Query()
	word, name, scope := query.Get("kind"), query.Get("name"), query.Get("scope")
	if scope == api.OwnZone {
		scope += cmp.Or(c.Zone, resource.DefaultZone)
	}
	kinds := resource.Kinds
	if word != "" {
		if kinds = resource.KindsCalled(word); kinds == nil {
			return nil, door.Invalid("kind: %.80q is not a kind", word)
		}
	}
	var found []*resource.Resource
	for _, kind := range kinds {
		for r := range set.OfKind(kind) {
			if c.shows(r.Key) && (name == "" || name == r.Key.Name) && (scope == "" || scope == string(r.Key.Scope)) {
				found = append(found, r)
			}
		}
	}
	return found, nil
}

func (c call) reader() *objects.Reader {
	return &objects.Reader{State: c.Control.Current(), Node: c.Node, Sees: c.Caller.Sees}
}

func present(r *resource.Resource, reader *objects.Reader) (api.Resource, error) {
	document, err := manifest.Export(r)
	if err != nil {
		return api.Resource{}, err
	}
	shown := api.Resource{
		Path: r.Key.Path(), Manager: string(r.Manager), Origin: r.Origin, Created: r.Created.UTC(), Revision: r.Revision,
		Summary: summary(r), Document: document,
	}
	err = presentObject(&shown, r, reader)
	return shown, err
}

func listResources(c call) error {
	reader := c.reader()
	found, err := c.chosen(reader.State.Set)
	if err != nil {
		return err
	}
	items := make([]api.Resource, len(found))
	for i, r := range found {
		if items[i], err = present(r, reader); err != nil {
			return err
		}
	}
	return door.Reply(c.Call, items)
}

func describe(c call) error {
	reader := c.reader()
	set := reader.State.Set
	found, err := c.chosen(set)
	if err != nil {
		return err
	}
	items := make([]api.Description, len(found))
	for i, r := range found {
		if items[i].Resource, err = present(r, reader); err != nil {
			return err
		}
		for user := range set.Users(r.Key) {
			if c.Caller.Sees(user) {
				items[i].UsedBy = append(items[i].UsedBy, user.Path())
			}
		}
		if r.Key.Kind.Family == resource.Object {
			c.describeObject(&items[i], r.Key, reader)
			continue
		}
		if r.Key.Kind == resource.Application {
			for _, id := range reader.State.Plan.ServicesOf(r) {
				items[i].Services = append(items[i].Services, c.Node.Service(id))
			}
			continue
		}
		if r.Key.Kind == resource.ForwardingRule {
			items[i].Frontend = c.Node.Frontend(plan.ID(r.Key.Path()))
		}
		items[i].Agent, items[i].Managed = c.Agent(r), c.Managed(set, r.Key)
		items[i].Services, items[i].Buckets = c.servicesOf(set, r.Key), c.bucketsOf(set, r.Key)
	}
	return door.Reply(c.Call, items)
}

// servicesOf returns the services behind a resource or, for what lies behind
// services, those that use it. A group or an instance keeps only its own endpoints.
func (c call) servicesOf(set *resource.Set, key resource.Key) []api.ServiceStatus {
	if key.Kind == resource.InstanceGroupManager {
		key = key.Sibling(resource.InstanceGroup)
	}
	paths := nearestServices(key, func(k resource.Key) []resource.Key { return slices.Collect(maps.Keys(set.Get(k).Uses())) })
	isMember := key.Kind == resource.Instance || key.Kind == resource.InstanceGroup || key.Kind == resource.NetworkEndpointGroup
	if isMember || key.Kind == resource.HealthCheck {
		paths = nearestServices(key, func(k resource.Key) []resource.Key { return slices.Collect(set.Users(k)) })
	}
	var services []api.ServiceStatus
	for _, path := range paths {
		service := c.Node.Service(plan.ID(path))
		if isMember {
			keepMembers(&service, key)
		}
		services = append(services, service)
	}
	return services
}

// keepMembers leaves a service the endpoints of one group or instance.
func keepMembers(service *api.ServiceStatus, key resource.Key) {
	service.Endpoints = slices.DeleteFunc(service.Endpoints, func(e api.EndpointStatus) bool { return e.Group != key.Path() && e.Instance != key.Path() })
	service.Healthy = 0
	for _, e := range service.Endpoints {
		if e.Healthy {
			service.Healthy++
		}
	}
}

// nearestServices walks from a resource, and stops at each service.
func nearestServices(from resource.Key, next func(resource.Key) []resource.Key) []string {
	var paths []string
	seen := map[resource.Key]bool{}
	for queue := []resource.Key{from}; len(queue) > 0; queue = queue[1:] {
		if key := queue[0]; seen[key] {
			continue
		} else if seen[key] = true; key.Kind == resource.BackendService || key.Kind == resource.TargetPool {
			paths = append(paths, key.Path())
		} else {
			queue = append(queue, next(key)...)
		}
	}
	slices.Sort(paths)
	return paths
}
