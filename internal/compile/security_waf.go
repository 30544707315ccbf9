package compile

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/armor/match"
	"turnout/internal/armor/waf"
	"turnout/internal/plan"
	"turnout/internal/resource"
)

// ExpressionSets lists the preconfigured WAF rules.
func ExpressionSets() *computepb.PreconfiguredWafSet {
	all := &computepb.PreconfiguredWafSet{}
	for _, set := range waf.Sets() {
		shown := &computepb.WafExpressionSet{Id: new(set.Name)}
		for _, s := range set.Signatures {
			shown.Expressions = append(shown.Expressions, &computepb.WafExpressionSetExpression{Id: new(s.ID), Sensitivity: new(int32(s.Sensitivity))})
		}
		all.ExpressionSets = append(all.ExpressionSets, shown)
	}
	return all
}

func (p *policyUnit) exclusions(list string, specs []*computepb.SecurityPolicyRulePreconfiguredWafConfigExclusion, program *match.Program, rule *plan.SecurityRule) {
	if len(specs) > 0 && program.Choices != nil && rule.Refusal.Status == 0 {
		p.Refuse(list, "a rule that allows can't have exclusions: remove them")
	}
	for i, spec := range specs {
		field := item(list, i)
		set, err := waf.Find(spec.GetTargetRuleSet())
		if err != nil {
			p.Refuse(field+".targetRuleSet", "%v", err)
			continue
		}
		if !slices.ContainsFunc(program.Choices, func(c waf.Choice) bool { return c.Set == set }) {
			p.Warn(field, "has no effect, since the rule doesn't evaluate %s", set.Name)
		}
		for j, id := range spec.TargetRuleIds {
			if err := set.Check(id); errors.Is(err, waf.ErrRetired) {
				p.Warn(item(field+".targetRuleIds", j), "%v", err)
			} else if err != nil {
				p.Refuse(item(field+".targetRuleIds", j), "%v", err)
			}
		}
		exclusion := plan.Exclusion{
			Set: set.Name, Signatures: spec.TargetRuleIds,
			Headers:    p.patterns(field+".requestHeadersToExclude", spec.RequestHeadersToExclude),
			Cookies:    p.patterns(field+".requestCookiesToExclude", spec.RequestCookiesToExclude),
			Parameters: p.patterns(field+".requestQueryParamsToExclude", spec.RequestQueryParamsToExclude),
			BodyFields: p.patterns(field+".requestBodiesToExclude", spec.RequestBodiesToExclude),
			Paths:      p.patterns(field+".requestUrisToExclude", spec.RequestUrisToExclude),
		}
		for j, header := range exclusion.Headers {
			exclusion.Headers[j].Text = strings.ToLower(header.Text)
		}
		rule.Exclusions = append(rule.Exclusions, exclusion)
	}
}

var exclusionOperators = map[string]plan.TextPattern{
	"EQUALS": {}, "STARTS_WITH": {AnyAfter: true}, "ENDS_WITH": {AnyBefore: true},
	"CONTAINS": {AnyBefore: true, AnyAfter: true}, "EQUALS_ANY": {AnyAfter: true},
}

func (p *policyUnit) patterns(list string, specs []*computepb.SecurityPolicyRulePreconfiguredWafConfigExclusionFieldParams) (patterns []plan.TextPattern) {
	for i, spec := range specs {
		pattern, known := exclusionOperators[spec.GetOp()]
		switch pattern.Text = spec.GetVal(); {
		case !known:
			p.Refuse(item(list, i)+".op", "%.80q is not a known value: use %s", spec.GetOp(), resource.OneOf(slices.Sorted(maps.Keys(exclusionOperators))))
		case (pattern.Text == "") != (spec.GetOp() == "EQUALS_ANY"):
			p.Refuse(item(list, i)+".val", "EQUALS_ANY takes no value, and every other op needs one")
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}
