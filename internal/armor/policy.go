// Package armor evaluates security policies. It has no listener: a proxy, or
// anything that asks what a policy would do, hands it a request and gets verdicts.
package armor

import (
	"fmt"
	"net/http"
	"slices"

	"turnout/internal/armor/match"
	"turnout/internal/http1"
	"turnout/internal/memo"
	"turnout/internal/plan"
)

// Request is what a policy judges. That of a bare connection has no Header.
type Request = match.Request

// Policy is a plan's policy, ready to evaluate. It is safe for concurrent use.
type Policy struct {
	id                plan.ID
	rules             []Rule
	enforced, preview ruleList
	userHeaders       []http1.FieldName
	inspection        plan.Inspection
	readsHandshake    bool
}

// ruleList finds the first of some rules that matches. It names them by their indexes.
type ruleList struct {
	ranges      rangeTable
	expressions []int
}

// Rule is one of a policy's.
type Rule struct {
	*plan.SecurityRule
	// Policy is the policy's name.
	Policy string

	program    *match.Program    // nil for ranges
	keyHeaders []http1.FieldName // by the index of the limit's key
	// broken is why the expression can't run. The rule then denies all that reach it.
	broken error
}

var prepared memo.Table[plan.SecurityPolicy, *Policy]

// Prepare returns the evaluator of a policy, which is made once however many ask.
func Prepare(config *plan.SecurityPolicy) *Policy { return prepared.Of(config, newPolicy) }

func newPolicy(config *plan.SecurityPolicy) *Policy {
	p := &Policy{id: config.ID, inspection: config.Inspection, rules: make([]Rule, len(config.Rules))}
	for _, name := range config.UserAddressHeaders {
		p.userHeaders = append(p.userHeaders, http1.NameOf(name))
	}
	claims := map[*ruleList][]claim{}
	for i := range config.Rules {
		rule, list := &p.rules[i], &p.enforced
		if *rule = newRule(config.Name, &config.Rules[i]); rule.Preview {
			list = &p.preview
		}
		if rule.Expression != "" {
			list.expressions = append(list.expressions, i)
		}
		for _, prefix := range rule.Ranges {
			claims[list] = append(claims[list], claim{prefix, i})
		}
		p.readsHandshake = p.readsHandshake || rule.readsHandshake()
	}
	p.enforced.ranges, p.preview.ranges = newRangeTable(claims[&p.enforced]), newRangeTable(claims[&p.preview])
	return p
}

func newRule(policy string, config *plan.SecurityRule) Rule {
	rule := Rule{SecurityRule: config, Policy: policy}
	if config.Expression != "" {
		if rule.program, rule.broken = match.Compile(config.Expression); rule.broken == nil {
			rule.broken = rule.program.Load(config.Exclusions)
		}
	}
	if config.Limit != nil {
		for _, key := range config.Limit.Keys {
			rule.keyHeaders = append(rule.keyHeaders, http1.NameOf(key.Name))
		}
	}
	return rule
}

// ReadsHandshake reports whether a connection's verdict may depend on its TLS.
func (p *Policy) ReadsHandshake() bool { return p.readsHandshake }

func (r *Rule) readsHandshake() bool {
	return r.program != nil && r.program.Needs&match.NeedsHandshake != 0 ||
		r.Limit != nil && slices.ContainsFunc(r.Limit.Keys, func(key plan.RateKey) bool { return handshakeVariables[key.Kind] != "" })
}

// Action returns the name that Google's logs have for what the rule is set to do.
func (r *Rule) Action() string {
	switch {
	case r.Limit != nil && r.Limit.Ban > 0:
		return "RATE_BASED_BAN"
	case r.Limit != nil:
		return "THROTTLE"
	case r.Refusal.Status == http.StatusFound:
		return "REDIRECT"
	case r.Refusal.Status != 0:
		return "DENY"
	}
	return "ALLOW"
}

func (r *Rule) String() string {
	return fmt.Sprintf("security policy %s, rule %d (%s)", r.Policy, r.Priority, r.Action())
}
