package gce

import (
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/api/door"
	"turnout/internal/compile"
	"turnout/internal/control"
	"turnout/internal/resource"
)

// The verbs of the cache.

func keyNames(r *resource.Resource) []string { return slices.Sorted(maps.Keys(r.SignedURLKeys())) }

func addSignedURLKey(c *call) error {
	var key computepb.SignedUrlKey
	if err := c.json.MergeInto(&key, c.key); err != nil {
		return err
	} else if key.GetKeyName() == "" || key.GetKeyValue() == "" {
		return door.Invalid("%v: keyName and keyValue are required: add both", c.key)
	}
	return c.edit(func(r *resource.Resource) error {
		if _, exists := r.SignedURLKeys()[key.GetKeyName()]; exists {
			return door.Invalid("%v: keyName: there is already a key named %.80q: delete it first, or use another name", c.key, key.GetKeyName())
		}
		r.SetSignedURLKey(key.GetKeyName(), key.GetKeyValue())
		return nil
	})
}

func deleteSignedURLKey(c *call) error {
	name := c.query.Get("keyName")
	return c.edit(func(r *resource.Resource) error {
		if _, exists := r.SignedURLKeys()[name]; !exists {
			return door.Invalid("%v: keyName: there is no key named %.80q", c.key, name)
		}
		r.SetSignedURLKey(name, "")
		return nil
	})
}

// invalidateCache goes through the store, so its operation ends when every node has done it.
func invalidateCache(c *call) error {
	var rule computepb.CacheInvalidationRule
	if err := c.json.MergeInto(&rule, c.key); err != nil {
		return err
	}
	entry, problems := compile.Invalidation(c.key, &rule)
	if problems != nil {
		return problems
	}
	return c.commit(control.Request{Edit: func(draft *resource.Draft) error {
		if draft.Base().Get(c.key) == nil {
			return door.NotFound(c.key.Path())
		}
		draft.Invalidate(c.key.Project, entry)
		return nil
	}})
}
