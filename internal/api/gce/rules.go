package gce

import (
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/api/door"
	"turnout/internal/compile"
	"turnout/internal/resource"
)

// The verbs on one rule of a security policy.

// findRule returns the index of the rule that the query names.
func (c *call) findRule(policy *computepb.SecurityPolicy) (int, error) {
	priority, err := c.number("priority")
	if err != nil {
		return 0, err
	}
	at := slices.IndexFunc(policy.Rules, func(rule *computepb.SecurityPolicyRule) bool { return rule.GetPriority() == priority })
	if at < 0 {
		return 0, door.Invalid("%v: priority: the policy does not contain a rule at priority %d", c.key, priority)
	}
	return at, nil
}

func getRule(c *call) error {
	r, err := c.target()
	if err != nil {
		return err
	}
	policy := c.view(r).(*computepb.SecurityPolicy)
	at, err := c.findRule(policy)
	if err != nil {
		return err
	}
	return c.reply(policy.Rules[at])
}

func addRule(c *call) error {
	return c.edit(func(r *resource.Resource) error {
		policy, rule := r.Spec.(*computepb.SecurityPolicy), &computepb.SecurityPolicyRule{}
		policy.Rules = append(policy.Rules, rule)
		return c.json.MergeInto(rule, c.key)
	})
}

func (c *call) editRule(change func(policy *computepb.SecurityPolicy, at int) error) error {
	return c.edit(func(r *resource.Resource) error {
		policy := r.Spec.(*computepb.SecurityPolicy)
		at, err := c.findRule(policy)
		if err != nil {
			return err
		}
		return change(policy, at)
	})
}

func patchRule(c *call) error {
	return c.editRule(func(policy *computepb.SecurityPolicy, at int) error {
		rule := policy.Rules[at]
		if err := c.clearMasked(rule.ProtoReflect()); err != nil {
			return err
		}
		// A match is of one kind or another, so a new one replaces the old.
		if c.json.Mentions("match") {
			rule.Match = nil
		}
		return c.json.MergeInto(rule, c.key)
	})
}

func removeRule(c *call) error {
	return c.editRule(func(policy *computepb.SecurityPolicy, at int) error {
		if policy.Rules[at].GetPriority() == resource.DefaultRulePriority {
			return door.Invalid("%v: priority: the default rule can't be removed: change its action", c.key)
		}
		policy.Rules = slices.Delete(policy.Rules, at, at+1)
		return nil
	})
}

func listExpressionSets(c *call) error {
	return c.reply(&computepb.SecurityPoliciesListPreconfiguredExpressionSetsResponse{
		PreconfiguredExpressionSets: &computepb.SecurityPoliciesWafConfig{WafRules: compile.ExpressionSets()},
	})
}

var securityPolicyVerbs = map[string]handler{
	"getRule": getRule, "addRule": addRule, "patchRule": patchRule, "removeRule": removeRule,
	"listPreconfiguredExpressionSets": listExpressionSets,
}
