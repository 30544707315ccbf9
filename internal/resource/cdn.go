package resource

import (
	"slices"

	"turnout/internal/resource/turnoutpb"
)

// SignedURLKeys returns those of a backend service or bucket, by name, or nil.
func (r *Resource) SignedURLKeys() map[string]string {
	if extras, ok := r.Members.(interface{ GetSignedUrlKeys() map[string]string }); ok {
		return extras.GetSignedUrlKeys()
	}
	return nil
}

// SetSignedURLKey adds a key to a backend service or bucket, or removes it if it is empty.
func (r *Resource) SetSignedURLKey(name, key string) {
	keys := r.SignedURLKeys()
	if keys == nil {
		keys = map[string]string{}
	}
	keys[name] = key
	switch extras := r.Members.(type) {
	case *turnoutpb.ServiceExtras:
		extras.SignedUrlKeys = keys
	case *turnoutpb.BucketExtras:
		extras.SignedUrlKeys = keys
	}
}

// keptInvalidations is how many a node may fall behind before it must drop all that a project has cached.
const keptInvalidations = 64

// Invalidate has every node drop some of what it has cached for a project's URL map.
func (d *Draft) Invalidate(project string, entry *turnoutpb.Invalidations_Entry) {
	key, list := Invalidations.Key(project), &turnoutpb.Invalidations{}
	if entry.Serial = 1; d.base.Stored(key) != nil {
		list.Entries = d.base.Stored(key).Spec.(*turnoutpb.Invalidations).Entries
		entry.Serial += list.Entries[len(list.Entries)-1].Serial
	}
	list.Entries = append(slices.Clone(list.Entries[max(0, len(list.Entries)+1-keptInvalidations):]), entry)
	d.Put(&Resource{Key: key, Manager: API, Spec: list})
}
