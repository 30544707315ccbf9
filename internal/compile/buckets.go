package compile

import (
	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

func (u *unit) backendBucket(*computepb.BackendBucket) {}

func (u *unit) checkBuckets(*turnoutpb.Buckets) {}

func (m *urlMapUnit) bucketTarget(*resource.Resource) plan.Target { return plan.Target{} }

func (r *Result) readersOfBuckets(*resource.Set, []resource.Change) []resource.Key { return nil }
