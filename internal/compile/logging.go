package compile

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/http1"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

const mostLoggedHeaders = 10

// logging returns nil for a service that logs nothing.
func (s *serviceUnit) logging() *plan.Logging {
	spec := s.spec.LogConfig
	if !spec.GetEnable() {
		return nil
	} else if s.product.isMesh() {
		s.Refuse("logConfig.enable", "no traffic of the %s passes a node, so none can log it: remove the field", s.product.name)
		return nil
	}
	config := &plan.Logging{
		Rate: logRate(spec), Optional: s.optionalFields(spec),
		RequestHeaders:  s.loggedHeaders("logConfig.loggingHttpRequestHeaders", spec.LoggingHttpRequestHeaders),
		ResponseHeaders: s.loggedHeaders("logConfig.loggingHttpResponseHeaders", spec.LoggingHttpResponseHeaders),
	}
	if !(config.Rate >= 0 && config.Rate <= 1) { // which NaN is not
		s.Refuse("logConfig.sampleRate", "%v is out of range: use 0 to 1", spec.GetSampleRate())
	}
	return config
}

func logRate(spec *computepb.BackendServiceLogConfig) float64 {
	if spec.GetEnable() && spec.SampleRate == nil {
		return 1
	} else if spec.GetEnable() {
		return float64(spec.GetSampleRate())
	}
	return 0
}

func (s *serviceUnit) optionalFields(spec *computepb.BackendServiceLogConfig) []string {
	known := slices.Collect(maps.Keys(plan.HandshakeFields))
	if s.product.flows != nil {
		known = slices.Clone(plan.FlowFields)
	} else if s.product.proxy != nil {
		known = append(known, plan.LoadReportField)
	}
	slices.Sort(known)
	mode := spec.GetOptionalMode()
	if mode != "CUSTOM" && len(spec.OptionalFields) > 0 {
		s.Refuse("logConfig.optionalFields", "needs optionalMode CUSTOM: set that, or remove the list")
	} else if mode == "INCLUDE_ALL_OPTIONAL" {
		return known
	}
	var wanted []string
	for i, name := range spec.OptionalFields {
		// A name stands for all the fields inside it, too.
		inside := slices.DeleteFunc(slices.Clone(known), func(field string) bool { return field != name && field != name+path.Ext(field) })
		if len(inside) == 0 {
			s.Refuse(item("logConfig.optionalFields", i), "%.80q is not a field that Turnout can log for the %s: use %s", name, s.product.name, resource.OneOf(known))
		}
		wanted = append(wanted, inside...)
	}
	slices.Sort(wanted)
	return slices.Compact(wanted)
}

func (s *serviceUnit) loggedHeaders(list string, headers []*computepb.BackendServiceLogConfigLoggingHttpHeader) []string {
	names := located[[]string]{field: list}
	for _, header := range headers {
		names.value = append(names.value, header.GetHeaderName())
	}
	if names.value != nil && s.product.proxy == nil {
		s.Refuse(list, "the %s sees no headers: remove the field", s.product.name)
	}
	return s.tokens("", names, mostLoggedHeaders)
}

// logSource names a rule's entries as Google does for its product.
func (u *unit) logSource(p *product, rule *computepb.ForwardingRule) plan.LogSource {
	source := plan.LogSource{Project: u.Key.Project, Name: "loadbalancing.googleapis.com%2Fconnections", Scoped: true}
	source.Labels = map[string]string{"project_id": u.Key.Project, "forwarding_rule_name": u.Key.Name, "region": cmp.Or(u.Key.Scope.Region(), "global")}
	if network := rule.GetNetwork(); network != "" {
		source.Labels["network_name"] = path.Base(network)
	}
	target := u.set.Follow(rule.GetTarget())
	switch {
	case p.flows != nil && p.internal():
		source.Name, source.Type = "loadbalancing.googleapis.com%2Fflows", "loadbalancing.googleapis.com/InternalNetworkLoadBalancerRule"
	case p.flows != nil:
		source.Name, source.Type = "loadbalancing.googleapis.com%2Fflows", "loadbalancing.googleapis.com/ExternalNetworkLoadBalancerRule"
	case p.proxy == nil:
		source.Type, source.Labels["target_proxy_name"] = "l4_proxy_rule", target.Key.Name
	default:
		urlMap := u.set.Follow(target.Spec.(interface{ GetUrlMap() string }).GetUrlMap())
		source.Labels["target_proxy_name"], source.Labels["url_map_name"] = target.Key.Name, urlMap.Key.Name
		source.Name, source.Type, source.Rate = "loadbalancing.googleapis.com%2Frequests", "internal_http_lb_rule", u.highestLogRate(urlMap)
		if p.atEdge() {
			source.Name, source.Type, source.Scoped, source.Labels["zone"] = "requests", "http_load_balancer", false, "global"
			delete(source.Labels, "region")
		} else if !p.internal() {
			source.Name, source.Type = "loadbalancing.googleapis.com%2Fexternal_regional_requests", "http_external_regional_lb_rule"
		}
	}
	return source
}

func (u *unit) highestLogRate(urlMap *resource.Resource) (rate float64) {
	for _, reference := range serviceReferences(urlMap.Spec.(*computepb.UrlMap)) {
		if r := u.set.Follow(reference); r != nil && r.Key.Kind == resource.BackendService {
			rate = max(rate, logRate(r.Spec.(*computepb.BackendService).LogConfig))
		}
	}
	return rate
}

func (u *unit) checkTracing(spec *turnoutpb.Tracing) {
	if spec == nil {
		return
	}
	at, err := url.Parse(spec.GetEndpoint())
	if err != nil || at.Scheme != "http" && at.Scheme != "https" || at.Hostname() == "" || at.User != nil || at.RawQuery != "" {
		u.Refuse("spec.tracing.endpoint", "must be the URL of a collector's OTLP over HTTP, such as http://collector.example.com:4318, with no user or query")
	} else if spec.TrustedCa != nil && at.Scheme != "https" {
		u.Refuse("spec.tracing.trustedCa", "has no effect on an http:// endpoint: remove it, or use https://")
	}
	if !http1.IsValue([]byte(spec.GetAuthorization())) {
		u.Refuse("spec.tracing.authorization", "has a control character, such as a line break: remove it")
	}
	u.checkTrustedCA("spec.tracing.trustedCa", spec.TrustedCa)
}

// Tracing returns where the Settings have spans sent, or nil.
func Tracing(set *resource.Set) *plan.Tracing {
	const defaultRate = 0.01
	spec := set.Settings().GetTracing()
	at, err := url.Parse(spec.GetEndpoint())
	if spec == nil || err != nil {
		return nil
	}
	if at.Path == "" || at.Path == "/" {
		at.Path = "/v1/traces"
	}
	config := &plan.Tracing{
		Endpoint: at.String(), Authorization: plan.Secret(spec.GetAuthorization()), TrustedCA: spec.GetTrustedCa(), Rate: defaultRate, FollowCallers: spec.GetFollowCallers(),
	}
	if spec.SampleRate != nil {
		config.Rate = *spec.SampleRate
	}
	return config
}
