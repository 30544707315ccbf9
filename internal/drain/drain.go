// Package drain keeps new work from a backend, and gives it back, by the edits
// that a user of Google's API would make: a proxy's group gets a capacityScaler
// of 0, and an endpoint leaves its group.
package drain

import (
	"fmt"
	"path"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/plan"
	"turnout/internal/resource"
)

// Backend is a group of a service, or one endpoint of that group.
type Backend struct {
	Service  *plan.Service
	Group    plan.ID
	Endpoint string // "" for the whole group
	// Healthy reports whether one of the service's endpoints is.
	Healthy func(endpoint string) bool
	// Past returns the resources as they were at a revision.
	Past func(revision int64) (*resource.Set, error)
}

// job is one drain, or its undoing.
type job struct {
	Backend
	resource.Report
	draft          *resource.Draft
	service, group *resource.Resource
}

// Start writes a drain into a draft, with warnings of what it does beside. A refusal is a resource.Problems.
func (b Backend) Start(draft *resource.Draft) error { return b.run(draft, (*job).start) }

// Undo is the reverse of Start.
func (b Backend) Undo(draft *resource.Draft) error { return b.run(draft, (*job).undo) }

func (b Backend) run(draft *resource.Draft, step func(*job)) error {
	key, err := resource.ParsePath(b.Service.ID.Path())
	if err != nil {
		return err
	}
	j := &job{Backend: b, Report: resource.Report{Key: key}, draft: draft, service: draft.Base().Get(key), group: draft.Base().Follow(b.Group.Path())}
	switch {
	case key.Kind.Family == resource.Object:
		j.Refuse("", "selects its endpoints by label: take the label from an instance or a pod to drain it")
	case key.Kind == resource.TargetPool:
		j.Refuse("", "has no groups to drain: edit it, and take an instance out of its instances")
	case j.service == nil || j.group == nil || entryOf(j.service, b.Group) == nil:
		j.Add(resource.NotFound, "backends", "has no group %.200q", b.Group)
	default:
		step(j)
	}
	if j.Refused() {
		refusals, _ := j.Problems.Split()
		return refusals
	}
	draft.Report(j.Problems)
	return nil
}

// byCapacity reports whether the backend is one that has a capacity to take away.
func (j *job) byCapacity() bool { return j.Endpoint == "" && j.Service.Proxied }

func (j *job) start() {
	var leaving []plan.Endpoint
	staying, healthy := 0, 0
	for _, group := range j.Service.Groups {
		for _, endpoint := range group.Endpoints {
			if group.ID == j.Group && (j.Endpoint == "" || j.Endpoint == endpoint.Name) {
				leaving = append(leaving, endpoint)
			} else if group.Capacity.Held < 1 {
				if staying++; j.Healthy(endpoint.Name) {
					healthy++
				}
			}
		}
	}
	switch {
	case slices.ContainsFunc(leaving, func(e plan.Endpoint) bool { return e.Remote != nil }):
		j.Refuse("backends", "%v has no machines of its own to drain: edit the service, or the routes that lead to it", j.group.Key)
	case leaving == nil && j.Endpoint != "":
		j.Add(resource.NotFound, "backends", "%v has no endpoint %.100q", j.group.Key, j.Endpoint)
	case staying == 0 && j.Endpoint == "":
		j.Refuse("backends", "%v is the only group that takes traffic, so every request would fail: add another group, or drain its endpoints one at a time", j.group.Key)
	case staying == 0:
		j.Refuse("backends", "%s is the only endpoint that takes traffic, so every request would fail: add another first", j.Endpoint)
	case j.byCapacity():
		j.scale(0)
	default:
		j.detach(leaving)
	}
	if healthy == 0 {
		j.Warn("", "has no other healthy endpoint, so its traffic will fail")
	}
}

func (j *job) undo() {
	if !j.byCapacity() {
		j.attach()
	} else if isDrained(entryOf(j.service, j.Group)) {
		j.scale(j.formerScaler())
	}
}

func (j *job) scale(scaler float32) {
	next := j.service.Clone()
	entryOf(next, j.Group).CapacityScaler = &scaler
	j.draft.Put(next)
}

// formerScaler looks through a few of the service's versions for the one before the drain.
func (j *job) formerScaler() float32 {
	const mostVersions = 8
	version := j.service
	for range mostVersions {
		past, err := j.Past(version.Revision - 1)
		if err != nil {
			break // the history doesn't reach so far
		}
		if version = past.Stored(j.Key); version == nil {
			break
		} else if entry := entryOf(version, j.Group); entry == nil || entry.CapacityScaler == nil {
			break
		} else if !isDrained(entry) {
			return entry.GetCapacityScaler()
		}
	}
	return 1
}

func isDrained(entry *computepb.Backend) bool {
	return entry.CapacityScaler != nil && entry.GetCapacityScaler() == 0
}

func entryOf(service *resource.Resource, group plan.ID) *computepb.Backend {
	for _, entry := range service.Spec.(*computepb.BackendService).Backends {
		if entry.GetGroup() == string(group) {
			return entry
		}
	}
	return nil
}

// Summary words a drain, or its undoing, for the history.
func (b Backend) Summary(undo bool) string {
	verb, what := "drain", b.Endpoint
	if undo {
		verb = "undrain"
	}
	if key, err := resource.ParsePath(b.Group.Path()); err == nil && what == "" {
		what = fmt.Sprintf("%s %s", key.Name, key.Scope.Describe())
	}
	return fmt.Sprintf("%s %.150s of %s", verb, what, path.Base(string(b.Service.ID)))
}
