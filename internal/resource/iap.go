package resource

import "turnout/internal/resource/turnoutpb"

// ProjectNumber returns the number that Google's APIs also know a project by.
func ProjectNumber(project string) uint64 { return StableID("projects/" + project) }

// IAPPolicy returns a backend service's access list. Its getters work if it is nil.
func (r *Resource) IAPPolicy() *turnoutpb.IapPolicy {
	extras, _ := r.Members.(*turnoutpb.ServiceExtras)
	return extras.GetIapPolicy()
}
