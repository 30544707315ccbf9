package native

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"turnout/internal/access"
	"turnout/internal/api"
	"turnout/internal/bucket"
	"turnout/internal/compile"
	"turnout/internal/resource"
)

const (
	// bucketPatience is how long a call waits for all of its buckets' checks.
	bucketPatience = 3 * time.Second
	bucketsAtOnce  = 64
)

func (c call) allBuckets() []api.BucketStatus {
	set := c.Control.Current().Set
	return c.checkBuckets(set, slices.DeleteFunc(slices.Collect(set.OfKind(resource.BackendBucket)), func(r *resource.Resource) bool { return !c.shows(r.Key) }))
}

// bucketsOf checks the buckets that a resource is, or leads to.
func (c call) bucketsOf(set *resource.Set, key resource.Key) []api.BucketStatus {
	var found []*resource.Resource
	nearestServices(key, func(k resource.Key) []resource.Key {
		r := set.Get(k)
		if r != nil && k.Kind == resource.BackendBucket && c.Caller.Sees(k) {
			found = append(found, r)
		}
		return slices.Collect(maps.Keys(r.Uses()))
	})
	slices.SortFunc(found, func(a, b *resource.Resource) int { return strings.Compare(a.Key.Path(), b.Key.Path()) })
	return c.checkBuckets(set, found)
}

func (c call) checkBuckets(set *resource.Set, buckets []*resource.Resource) []api.BucketStatus {
	if len(buckets) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.Request.Context(), bucketPatience)
	defer cancel()
	statuses, seesSettings := make([]api.BucketStatus, len(buckets)), c.Caller.Has(access.Viewer, "")
	var checks errgroup.Group
	checks.SetLimit(bucketsAtOnce)
	for i, r := range buckets {
		checks.Go(func() error {
			config := compile.BucketOf(set, r)
			err := c.Node.CheckBucket(ctx, config)
			status := api.BucketStatus{ID: r.Key.Path(), Name: r.Key.Name, Readable: err == nil}
			if trouble, ok := errors.AsType[*bucket.Trouble](err); ok && !seesSettings {
				status.Problem = trouble.Summary
			} else if err != nil {
				status.Problem = err.Error()
			}
			if seesSettings {
				status.Location = bucket.Location(config)
			}
			statuses[i] = status
			return nil
		})
	}
	_ = checks.Wait() // none fails
	return statuses
}
