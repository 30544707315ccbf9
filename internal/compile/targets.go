package compile

import (
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/plan"
	"turnout/internal/resource"
)

// equip gives a target the settings of its service or bucket. The map's headers come later, and so win.
func (m *urlMapUnit) equip(target *plan.Target, reference string, headers []*plan.HeaderEdits) {
	r := m.set.Follow(reference)
	if r == nil {
		target.Headers = headers
		return
	}
	own := once(&m.layers.backends, r, func() plan.Target { return m.targetOf(r) })
	own.Service, own.Weight = idOf(r.Key), target.Weight
	if own.Headers == nil {
		own.Headers = headers
	} else {
		own.Headers = slices.Concat(own.Headers, headers)
	}
	*target = own
}

// targetOf returns what a service or a bucket does to the requests of every route that names it.
func (m *urlMapUnit) targetOf(r *resource.Resource) (target plan.Target) {
	switch spec := r.Spec.(type) {
	case *computepb.BackendService:
		target = plan.Target{Compress: compresses(spec), Headers: appendLayer(nil, m.reading(r).customHeaders(spec)), IAP: m.iapOf(r)}
	case *computepb.BackendBucket:
		target = m.bucketTarget(r)
	}
	target.EdgePolicy, target.Policy = m.policiesOf(r)
	target.Cache, target.Signing = m.reading(r).cdn(r)
	return target
}

// readersOfTargets returns the maps and proxies whose targets some changes may
// alter, though none of those is to their services or buckets.
func (r *Result) readersOfTargets(set *resource.Set, changes []resource.Change) []resource.Key {
	return slices.Concat(r.readersOfPolicies(set, changes), r.readersOfIAP(set, changes), r.readersOfBuckets(set, changes))
}
