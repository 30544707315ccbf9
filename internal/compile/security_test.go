package compile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/compile"
	"turnout/internal/control"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestSecurityPoliciesThatAreRefused(t *testing.T) {
	const (
		all   = "match: {config: {srcIpRanges: ['*']}}, "
		rate  = all + "action: throttle, rateLimitOptions: {rateLimitThreshold: {count: 1, intervalSec: 60}, "
		sqli  = `match: {expr: {expression: "evaluatePreconfiguredWaf('sqli-stable')"}}, `
		moved = all + "action: redirect, redirectOptions: "
	)
	rule := func(fields string) string { return "rules: [{priority: 1, " + fields + "}]" }
	for _, c := range [][2]string{
		{rule("action: allow"), "rules[0].match: is required"},
		{rule(all + "action: deny(418)"), "use allow, deny(403)"},
		{rule("action: allow, match: {config: {srcIpRanges: [10.0.0.0/8, 10.0.0]}}"), `srcIpRanges[1]: "10.0.0" is not an address`},
		{rule("action: allow, match: {expr: {expression: 'true && origin.id == 1'}}"), "rules[0].match.expr.expression: 1:9: no attribute"},
		{"rules: [{priority: 2147483647, action: allow, match: {config: {srcIpRanges: [10.0.0.0/8]}}}]", "the default rule matches everything"},
		{"rules: [{priority: 2147483647, " + all + "action: allow, preview: true}]", "always enforced"},
		{rule(moved + "{type: GOOGLE_RECAPTCHA}"), "doesn't support reCAPTCHA"},
		{rule(moved + "{type: EXTERNAL_302, target: 'https://a.test/a b'}"), "is not a URL"},
		{"region: local, " + rule(moved+"{type: EXTERNAL_302, target: 'https://a.test'}"), "only a global policy"},
		{rule(all + "action: allow, headerAction: {requestHeadersToAdds: [{headerName: Content-Length, headerValue: '1'}]}"), "frames a message"},
		{rule(all + "action: throttle"), "rateLimitOptions: are required"},
		{rule(strings.Replace(rate, "60", "61", 1) + "}"), "use one of 10, 30, 60"},
		{rule(rate + "banDurationSec: 60}"), "are for the action rate_based_ban"},
		{rule(strings.Replace(rate, "throttle", "rate_based_ban", 1) + "}"), "banDurationSec: 0 is not"},
		{rule(rate + "enforceOnKey: HTTP_HEADER}"), "enforceOnKeyName: is required"},
		{rule(rate + "enforceOnKey: IP, enforceOnKeyConfigs: [{enforceOnKeyType: SNI}]}"), "beside enforceOnKeyConfigs"},
		{"type: CLOUD_ARMOR_EDGE, " + rule(rate+"}"), "only allows and denies"},
		{"type: CLOUD_ARMOR_EDGE, " + rule(sqli+"action: deny(403)"), "no preconfigured WAF rules"},
		{rule(sqli + "action: allow, preconfiguredWafConfig: {exclusions: [{targetRuleSet: sqli-stable}]}"), "a rule that allows"},
		{rule(sqli + "action: deny(403), preconfiguredWafConfig: {exclusions: [{targetRuleSet: sqli-stable, requestUrisToExclude: [{op: CONTAINS}]}]}"), "every other op needs one"},
		{"advancedOptionsConfig: {requestBodyInspectionSize: 1MB}", "use 8KB, 16KB"},
		{"advancedOptionsConfig: {jsonParsing: STANDARD_WITH_GRAPHQL}", "doesn't support STANDARD_WITH_GRAPHQL"},
	} {
		fixture.Contains(t, fixture.Refusal(t, "{kind: compute#securityPolicy, name: p, "+c[0]+"}"), c[1])
	}
}

func TestWhichServicesTakeWhichPolicies(t *testing.T) {
	const policies = `- {kind: compute#securityPolicy, name: back}
- {kind: compute#securityPolicy, name: edge, type: CLOUD_ARMOR_EDGE}
- {kind: compute#securityPolicy, name: near, region: local}
- {kind: compute#backendService, name: s, loadBalancingScheme: `
	for fields, want := range map[string]string{
		"EXTERNAL, securityPolicy: back, edgeSecurityPolicy: edge":              "",
		"EXTERNAL_MANAGED, protocol: SSL, securityPolicy: back":                 "",
		"EXTERNAL_MANAGED, region: local, protocol: HTTP, securityPolicy: near": "",
		"INTERNAL_MANAGED, region: local, protocol: HTTP, securityPolicy: near": "",
		"EXTERNAL_MANAGED, securityPolicy: edge":                                "name a policy of type CLOUD_ARMOR",
		"EXTERNAL_MANAGED, edgeSecurityPolicy: back":                            "name a policy of type CLOUD_ARMOR_EDGE",
		"EXTERNAL_MANAGED, securityPolicy: regions/local/securityPolicies/near": "give both the same scope",
		"EXTERNAL_MANAGED, protocol: TCP, edgeSecurityPolicy: edge":             "doesn't take this field",
		"EXTERNAL_MANAGED, region: local, protocol: TCP, securityPolicy: near":  "doesn't take this field",
		"INTERNAL_MANAGED, securityPolicy: back":                                "doesn't take this field",
		"EXTERNAL, region: local, protocol: TCP, securityPolicy: near":          "doesn't support security policies on the external passthrough",
		"INTERNAL_SELF_MANAGED, securityPolicy: back":                           "doesn't support security policies on the service mesh",
	} {
		if text := policies + fields + "}"; want == "" {
			fixture.Load(t, text)
		} else {
			fixture.Contains(t, fixture.Refusal(t, text), want)
		}
	}
}

func TestAPolicyIsCompiledOnlyWhenItChanges(t *testing.T) {
	const rule = "projects/default/global/forwardingRules/guarded"
	text := harness.Example(t, "security-policy.yaml")
	policyIn := func(state *control.State) *plan.SecurityPolicy {
		return state.Plan.Frontend(rule).HTTP.Routes.Default.Targets[0].Policy
	}
	first := fixture.Load(t, text)
	for _, edit := range [][]string{{"port: 9002", "port: 9003"}, {"defaultService: guarded", "defaultService: guarded\nheaderAction: {requestHeadersToRemove: [A]}"}} {
		if policyIn(fixture.Apply(t, first, fixture.Edit(t, text, edit...)).After) != policyIn(first) {
			t.Errorf("%q compiled the policy again", edit[1])
		}
	}
	if after := fixture.Apply(t, first, fixture.Edit(t, text, "deny(404)", "deny(502)")).After; policyIn(after).Rules[1].Refusal.Status != 502 {
		t.Errorf("an edit of the policy didn't reach the rule: %+v", policyIn(after).Rules[1])
	}
}

func TestAPolicyStoredWithoutChecksBlocksOnlyItsOwnUse(t *testing.T) {
	const policy = "- {kind: compute#securityPolicy, name: old, rules: [{priority: 1, action: allow, match: {expr: {expression: 'true'}}}]}\n"
	state := *fixture.Load(t, policy)
	var changes []resource.Change
	for r := range state.Set.OfKind(resource.SecurityPolicy) {
		old := r.Clone()
		old.Spec.(*computepb.SecurityPolicy).Rules[0].Match = nil
		changes = append(changes, resource.Change{Key: r.Key, Resource: old})
	}
	state.Set = state.Set.With(changes)
	state.Plan, _, _ = compile.Empty().Next(state.Set, changes)

	const stored = "- {kind: compute#securityPolicy, name: old, rules: [{priority: 1, action: allow}]}\n"
	fixture.Apply(t, &state, stored+"- {kind: compute#backendService, name: s}")
	_, err := state.Try(fixture.Request(stored+"- {kind: compute#backendService, name: s, securityPolicy: old}"), time.Now())
	fixture.Contains(t, fmt.Sprint(err), "can't be enforced: correct its rules[0].match")
}
