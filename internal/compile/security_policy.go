package compile

import (
	"cmp"
	"mime"
	"net/netip"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/armor/match"
	"turnout/internal/http1"
	"turnout/internal/plan"
	"turnout/internal/resource"
)

// policyUnit is a security policy, compiled. That reads no other resource, so its unit has no set.
type policyUnit struct {
	*unit
	kind   string
	policy *plan.SecurityPolicy // nil if it can't be enforced
	// readsPlace and readsHTTP are the first fields that do.
	readsPlace, readsHTTP string
}

var everyAddress = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

func compilePolicy(r *resource.Resource) *policyUnit {
	spec := r.Spec.(*computepb.SecurityPolicy)
	p := &policyUnit{unit: &unit{Report: resource.Report{Key: r.Key}}, kind: spec.GetType()}
	seen := map[int32]bool{}
	for i, rule := range spec.Rules {
		if seen[rule.GetPriority()] {
			p.Refuse(item("rules", i)+".priority", "another rule has priority %d: give each its own", rule.GetPriority())
		}
		seen[rule.GetPriority()] = true
	}
	switch {
	case p.kind != backendPolicy && p.kind != edgePolicy:
		p.Warn("type", "a %s policy is stored, but Turnout can't enforce one", p.kind)
		return p
	case p.kind == edgePolicy && p.isRegional():
		p.Refuse("type", "an edge policy is global: remove the region")
	case len(spec.UserDefinedFields) > 0:
		p.Refuse("userDefinedFields", "are for a policy of type CLOUD_ARMOR_NETWORK: remove them")
	}
	policy := &plan.SecurityPolicy{ID: idOf(r.Key), Name: r.Key.Name}
	p.advancedOptions(policy, spec.AdvancedOptionsConfig)
	for i, given := range spec.Rules {
		rule := p.rule(item("rules", i), given)
		policy.Rules, policy.Headers = append(policy.Rules, rule), appendLayer(policy.Headers, rule.Headers)
	}
	slices.SortFunc(policy.Rules, func(a, b plan.SecurityRule) int { return cmp.Compare(a.Priority, b.Priority) })
	if !p.Refused() {
		p.policy = policy
	}
	return p
}

func (p *policyUnit) isRegional() bool { return p.Key.Scope.Level() != global }

// oneOf refuses a value that is given, and is none of some words.
func (p *policyUnit) oneOf(field, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		p.Refuse(field, "%.80q is not a known value: use %s", value, resource.OneOf(allowed))
	}
}

func (p *policyUnit) checkToken(field, name string) {
	if !http1.IsToken([]byte(name)) {
		p.Refuse(field, "%.80q is not a name: use letters, digits and marks such as - and _", name)
	}
}

func (p *policyUnit) advancedOptions(policy *plan.SecurityPolicy, spec *computepb.SecurityPolicyAdvancedOptionsConfig) {
	const in = "advancedOptionsConfig."
	for i, name := range spec.GetUserIpRequestHeaders() {
		p.checkToken(item(in+"userIpRequestHeaders", i), name)
	}
	policy.UserAddressHeaders = spec.GetUserIpRequestHeaders()

	sizes, size := words("8KB 16KB 32KB 48KB 64KB"), cmp.Or(strings.ToUpper(spec.GetRequestBodyInspectionSize()), "64KB")
	p.oneOf(in+"requestBodyInspectionSize", size, sizes...)
	p.oneOf(in+"logLevel", spec.GetLogLevel(), "NORMAL", "VERBOSE")
	policy.Inspection = plan.Inspection{BodyBytes: max(slices.Index(sizes, size)*16<<10, 8<<10), Verbose: spec.GetLogLevel() == "VERBOSE"}

	types := []string{"application/json"}
	for i, text := range spec.GetJsonCustomConfig().GetContentTypes() {
		mediaType, parameters, err := mime.ParseMediaType(text)
		if err != nil || len(parameters) > 0 || !strings.Contains(mediaType, "/") {
			p.Refuse(item(in+"jsonCustomConfig.contentTypes", i), "%.80q is not a bare media type: write one such as application/vnd.api+json", text)
		}
		types = append(types, mediaType)
	}
	switch parsing := spec.GetJsonParsing(); parsing {
	case "STANDARD":
		policy.Inspection.JSONTypes = types
	case "STANDARD_WITH_GRAPHQL":
		p.Refuse(in+"jsonParsing", "Turnout doesn't support %s: use STANDARD, which inspects a query as one string", parsing)
	default:
		if p.oneOf(in+"jsonParsing", parsing, "DISABLED", "STANDARD"); len(types) > 1 {
			p.Warn(in+"jsonCustomConfig", "has no effect unless jsonParsing is STANDARD")
		}
	}
}

func (p *policyUnit) rule(field string, spec *computepb.SecurityPolicyRule) plan.SecurityRule {
	rule := plan.SecurityRule{Priority: spec.GetPriority(), Preview: spec.GetPreview()}
	if says(spec.NetworkMatch) {
		p.Refuse(field+".networkMatch", "is for a policy of type CLOUD_ARMOR_NETWORK: use match")
	}
	program := p.condition(field+".match", spec.Match, &rule)
	if rule.Priority == resource.DefaultRulePriority {
		if !slices.Contains(spec.GetMatch().GetConfig().GetSrcIpRanges(), "*") {
			p.Refuse(field+".match", `the default rule matches everything: set srcIpRanges to ["*"]`)
		}
		if rule.Preview {
			p.Refuse(field+".preview", "the default rule is always enforced: remove preview")
		}
	}
	p.action(field, spec, &rule)
	p.exclusions(field+".preconfiguredWafConfig.exclusions", spec.PreconfiguredWafConfig.GetExclusions(), program, &rule)
	return rule
}

// condition returns the rule's expression, or an empty program.
func (p *policyUnit) condition(field string, spec *computepb.SecurityPolicyRuleMatcher, rule *plan.SecurityRule) *match.Program {
	ranges, expression := spec.GetConfig().GetSrcIpRanges(), spec.GetExpr().GetExpression()
	p.oneOf(field+".versionedExpr", spec.GetVersionedExpr(), "SRC_IPS_V1")
	switch {
	case expression != "" && len(ranges) > 0:
		p.Refuse(field, "has both expr and config: remove one")
	case expression != "":
		rule.Expression = expression
		return p.expression(field+".expr.expression", expression)
	case len(ranges) == 0:
		p.Refuse(field, "is required: give config.srcIpRanges or expr.expression")
	}
	for i, text := range ranges {
		if text == "*" {
			rule.Ranges = append(rule.Ranges, everyAddress...)
		} else if prefix, err := match.ParseRange(strings.TrimSpace(text)); err != nil {
			p.Refuse(item(field+".config.srcIpRanges", i), "%v", err)
		} else {
			rule.Ranges = append(rule.Ranges, prefix)
		}
	}
	return &match.Program{}
}

func (p *policyUnit) expression(field, text string) *match.Program {
	program, err := match.Compile(text)
	if err != nil {
		p.Refuse(field, "%v", err)
		return &match.Program{}
	}
	for _, warning := range program.Warnings {
		p.Warn(field, "%s", warning)
	}
	if program.Needs&match.NeedsPlace != 0 {
		p.readsPlace = cmp.Or(p.readsPlace, field)
	}
	if program.Needs&match.NeedsHTTP != 0 {
		p.readsHTTP = cmp.Or(p.readsHTTP, field)
	}
	if program.Choices != nil && p.kind == edgePolicy {
		p.Refuse(field, "an edge policy has no preconfigured WAF rules: move the rule to a policy of type %s", backendPolicy)
	}
	return program
}
