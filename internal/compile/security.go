package compile

import (
	"net/http"
	"path"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/memo"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

// Where security policies may be attached, and how they reach the plan.

const backendPolicy, edgePolicy = "CLOUD_ARMOR", "CLOUD_ARMOR_EDGE"

// checkedPolicies has each state of a policy compiled once, however often its users are.
var checkedPolicies memo.Table[resource.Resource, *policyUnit]

func policyOf(r *resource.Resource) *policyUnit { return checkedPolicies.Of(r, compilePolicy) }

const withoutPlaces = "until Settings has geoDatabases, which say where addresses are"

func (u *unit) knowsPlaces() bool { return len(u.set.Settings().GetGeoDatabases()) > 0 }

func (u *unit) securityPolicy(*computepb.SecurityPolicy) {
	p := policyOf(u.set.Get(u.Key))
	u.Problems = append(u.Problems, p.Problems...)
	if p.readsPlace != "" && !u.knowsPlaces() {
		u.Warn(p.readsPlace, "sees no region and no ASN %s", withoutPlaces)
	}
}

// takesPolicy reports whether Google lets the product's services have a backend policy.
func (p *product) takesPolicy() bool {
	return p.proxy != nil && (p.level == regional || !p.internal()) || p.stream && p.level == global && !p.internal()
}

func (s *serviceUnit) checkSecurity() {
	if reference := s.spec.GetEdgeSecurityPolicy(); reference != "" && !s.product.atEdge() {
		s.Refuse("edgeSecurityPolicy", "the %s doesn't take this field: remove it, or use a global external Application Load Balancer", s.product.name)
	} else {
		s.attach("edgeSecurityPolicy", reference, edgePolicy)
	}
	switch reference := s.spec.GetSecurityPolicy(); {
	case reference == "":
	case s.product.flows != nil || s.product.isMesh():
		s.Refuse("securityPolicy", "Turnout doesn't support security policies on the %s: remove the field", s.product.name)
	case !s.product.takesPolicy():
		s.Refuse("securityPolicy", "the %s doesn't take this field: remove it, or use an external or a regional Application Load Balancer, "+
			"or a global external proxy Network Load Balancer", s.product.name)
	default:
		if p := s.attach("securityPolicy", reference, backendPolicy); p != nil && s.product.stream && p.readsHTTP != "" {
			s.Warn("securityPolicy", "the %s sees only connections, so it passes over the rules of %v that read a request, such as %s", s.product.name, p.Key, p.readsHTTP)
		}
	}
}

func (u *unit) checkBucketSecurity(spec *computepb.BackendBucket) {
	u.attach("edgeSecurityPolicy", spec.GetEdgeSecurityPolicy(), edgePolicy)
}

// attach checks a reference to a policy, and returns the policy if there is one.
func (u *unit) attach(field, reference, wanted string) *policyUnit {
	r := u.followInScope(field, reference)
	if r == nil {
		return nil
	}
	p := policyOf(r)
	if refusals, _ := p.Problems.Split(); p.kind != wanted {
		u.Refuse(field, "%v has type %s: name a policy of type %s", r.Key, p.kind, wanted)
	} else if refusals != nil { // it may have been stored by a release that didn't check it
		u.Refuse(field, "%v can't be enforced: correct its %s", r.Key, refusals[0].Field)
	}
	return p
}

func (u *unit) checkGeoDatabases(spec *turnoutpb.Settings_Spec) {
	for i, file := range spec.GetGeoDatabases() {
		if !path.IsAbs(file) {
			u.Refuse(item("spec.geoDatabases", i), "%.200q is not an absolute path: write where the .mmdb file is on every node", file)
		}
	}
}

func (m *urlMapUnit) policiesOf(r *resource.Resource) (edge, backend *plan.SecurityPolicy) {
	switch spec := r.Spec.(type) {
	case *computepb.BackendService:
		return m.policyAt(spec.GetEdgeSecurityPolicy()), m.policyAt(spec.GetSecurityPolicy())
	case *computepb.BackendBucket:
		return m.policyAt(spec.GetEdgeSecurityPolicy()), nil
	}
	return nil, nil
}

// policyAt returns nil only for no reference. A policy that can't be enforced denies everything.
func (u *unit) policyAt(reference string) *plan.SecurityPolicy {
	if reference == "" {
		return nil
	}
	if r := u.set.Follow(reference); r != nil && policyOf(r).policy != nil {
		return policyOf(r).policy
	}
	return &plan.SecurityPolicy{ID: plan.ID(reference), Name: path.Base(reference), Rules: []plan.SecurityRule{
		{Priority: resource.DefaultRulePriority, Ranges: everyAddress, Refusal: plan.Refusal{Status: http.StatusForbidden}},
	}}
}

// readersOfPolicies returns the maps and proxies whose services have a policy that changed.
func (r *Result) readersOfPolicies(set *resource.Set, changes []resource.Change) (keys []resource.Key) {
	for _, change := range changes {
		if change.Key.Kind == resource.SecurityPolicy {
			for service := range set.Users(change.Key) {
				keys = slices.AppendSeq(keys, set.Users(service))
			}
		}
	}
	return keys
}
