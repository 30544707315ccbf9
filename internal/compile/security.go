package compile

import (
	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

func (u *unit) securityPolicy(spec *computepb.SecurityPolicy) {
	seen := map[int32]bool{}
	for i, rule := range spec.Rules {
		if seen[rule.GetPriority()] {
			u.Refuse(item("rules", i)+".priority", "another rule has priority %d: give each its own", rule.GetPriority())
		}
		seen[rule.GetPriority()] = true
	}
}

func (s *serviceUnit) checkSecurity() {}

func (u *unit) checkBucketSecurity(*computepb.BackendBucket) {}

func (u *unit) checkGeoDatabases(*turnoutpb.Settings_Spec) {}

func (m *urlMapUnit) policiesOf(*resource.Resource) (edge, backend *plan.SecurityPolicy) {
	return nil, nil
}

func (r *Result) readersOfPolicies(*resource.Set, []resource.Change) []resource.Key { return nil }
