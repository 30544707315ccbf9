package armor

import (
	"sync"

	"turnout/internal/armor/match"
	"turnout/internal/geo"
	"turnout/internal/plan"
	"turnout/internal/ratelimit"
)

// budget is the steps that a policy's enforced rules may spend on a request.
// Those in preview have as many of their own, so that they can't cause a denial.
const budget = 20_000_000

// Guard is what all policies share. Without an Atlas no place is known, and without Limits every rate conforms.
type Guard struct {
	Atlas  *geo.Atlas
	Limits *ratelimit.Table
}

// Enforce judges a request to a service or a bucket, and counts it toward a rate limit that it matches.
func (g Guard) Enforce(p *Policy, target plan.ID, r *Request) Decision {
	return g.decide(p, target, r, (*ratelimit.Table).Take)
}

// Predict returns what Enforce would, and counts nothing.
func (g Guard) Predict(p *Policy, target plan.ID, r *Request) Decision {
	return g.decide(p, target, r, (*ratelimit.Table).Peek)
}

type counting func(*ratelimit.Table, ratelimit.Key, ratelimit.Quota) ratelimit.Standing

// trial is one request before one policy.
type trial struct {
	match.Input
	policy *Policy
	target plan.ID
	limits *ratelimit.Table
	count  counting
	key    []byte
}

var trials = sync.Pool{New: func() any { return &trial{key: make([]byte, 0, 1024)} }}

func (g Guard) decide(p *Policy, target plan.ID, r *Request, count counting) (d Decision) {
	t := trials.Get().(*trial)
	t.Request, t.Atlas, t.UserHeaders, t.Inspection = *r, g.Atlas, p.userHeaders, &p.inspection
	t.Client = r.Client.Unmap().WithZone("")
	t.policy, t.target, t.limits, t.count = p, target, g.Limits, count

	var enforced int
	enforced, d.Enforced = t.first(&p.enforced, len(p.rules))
	_, d.Preview = t.first(&p.preview, enforced)

	t.Reset()
	t.policy = nil
	trials.Put(t)
	return d
}

// first returns the first rule of a list that matches, if its index is below end.
func (t *trial) first(list *ruleList, end int) (index int, _ Verdict) {
	byRange := list.ranges.first(t.Client)
	t.Budget = budget
	for _, i := range list.expressions {
		if i >= min(byRange, end) {
			break
		}
		rule := &t.policy.rules[i]
		if rule.broken == nil && t.Header == nil && rule.program.Needs&match.NeedsHTTP != 0 {
			continue
		}
		matches := rule.broken == nil && rule.program.Matches(&t.Input)
		// Skipping the rule would let a client past it, and taking it could be an allow.
		if rule.broken != nil || t.Budget < 0 {
			return i, Verdict{Rule: rule, Outcome: Deny, Unjudged: true}
		}
		if matches {
			verdict := t.apply(rule)
			verdict.Finding = t.Finding
			return i, verdict
		}
	}
	if byRange >= end {
		return end, Verdict{}
	}
	return byRange, t.apply(&t.policy.rules[byRange])
}

func (t *trial) apply(rule *Rule) Verdict {
	verdict := Verdict{Rule: rule}
	if rule.Limit != nil {
		verdict.Key, verdict.Standing = t.limit(rule)
	}
	switch {
	case verdict.Standing == ratelimit.Conforms:
	case rule.Refusal.Location != "":
		verdict.Outcome = Redirect
	case rule.Refusal.Status != 0:
		verdict.Outcome = Deny
	}
	return verdict
}
