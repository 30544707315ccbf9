package compile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/plan"
	"turnout/internal/resource"
)

// layers holds what many actions of a map share, so that each is compiled, and
// its problems are reported, once.
type layers struct {
	actions  map[*computepb.HttpHeaderAction]*plan.HeaderEdits
	backends map[*resource.Resource]plan.Target
	pages    map[*computepb.CustomErrorResponsePolicy][]plan.ErrorPage
}

func once[K comparable, V any](made *map[K]V, key K, build func() V) V {
	value, known := (*made)[key]
	if !known {
		value = build()
		if *made == nil {
			*made = map[K]V{}
		}
		(*made)[key] = value
	}
	return value
}

// atEdge products have custom headers on their services, and compression.
func (p *product) atEdge() bool { return p.proxy != nil && p.level == global && !p.internal() }

// checkEdgeFields checks what a service does to the requests of every map that names it.
func (s *serviceUnit) checkEdgeFields() {
	s.customHeaders(s.spec)
	if s.product.atEdge() {
		return
	}
	const (
		lacks     = "the %s doesn't take this field: remove it, or use a global external Application Load Balancer"
		orActions = ", or a URL map's headerAction"
	)
	if len(s.spec.CustomRequestHeaders) > 0 {
		s.Refuse("customRequestHeaders", lacks+orActions, s.product.name)
	}
	if len(s.spec.CustomResponseHeaders) > 0 {
		s.Refuse("customResponseHeaders", lacks+orActions, s.product.name)
	}
	if compresses(s.spec) {
		s.Refuse("compressionMode", lacks, s.product.name)
	}
}

func compresses(spec *computepb.BackendService) bool { return spec.GetCompressionMode() == "AUTOMATIC" }

// addHandling completes an action whose targets, or redirect, are known.
func (m *urlMapUnit) addHandling(action *plan.Action, spec actionSpec) {
	var shared []*plan.HeaderEdits
	for _, at := range spec.headerActions {
		shared = appendLayer(shared, m.headerAction(at))
	}
	field, route := spec.route.field, spec.route.value
	weighted := route.GetWeightedBackendServices()
	for i := range action.Targets {
		target, reference, headers := &action.Targets[i], spec.service.value, shared
		if i < len(weighted) {
			own := m.headerAction(locate(item(field+".weightedBackendServices", i)+".headerAction", weighted[i].HeaderAction))
			reference, headers = weighted[i].GetBackendService(), slices.Concat(appendLayer(nil, own), shared)
		}
		m.equip(target, reference, headers)
	}
	h := &action.Handling
	if pages := m.errorPages(spec.errorPolicies); action.Redirect == nil {
		h.ErrorPages = pages
	} else {
		h.RedirectHeaders = shared
	}
	// has reports whether a field is set, which no classic map's may be.
	has := func(name string, set bool) bool {
		if set && action.Redirect != nil {
			m.Warn(field+"."+name, "has no effect beside a redirect, which reaches no service")
		}
		if set {
			m.needs(field+"."+name, (*product).managed)
		}
		return set
	}
	if has("timeout", route.GetTimeout() != nil) {
		m.needs(field+".timeout", (*product).hasProxy)
		h.Timeout = m.positiveDuration(field+".timeout", route.Timeout)
	}
	if has("retryPolicy", route.GetRetryPolicy() != nil) {
		m.checkProxylessRetry(field+".retryPolicy", route.RetryPolicy)
		h.Retry = m.retryPolicy(field+".retryPolicy", route.RetryPolicy, h.Timeout)
	}
	if has("requestMirrorPolicy", route.GetRequestMirrorPolicy() != nil) {
		m.needs(field+".requestMirrorPolicy", (*product).hasProxy)
		h.Mirror = m.mirror(field+".requestMirrorPolicy", route.RequestMirrorPolicy, shared)
	}
	if faults := route.GetFaultInjectionPolicy(); has("faultInjectionPolicy", says(faults)) {
		h.Delay, h.Abort = m.delay(field+".faultInjectionPolicy.delay", faults.Delay), m.abort(field+".faultInjectionPolicy.abort", faults.Abort)
	}
	if has("cachePolicy", route.GetCachePolicy() != nil) {
		m.cacheRoute(field+".cachePolicy", route.CachePolicy, action.Targets)
	}
	if has("corsPolicy", says(route.GetCorsPolicy())) {
		m.needs(field+".corsPolicy", (*product).hasProxy)
		h.CORS = m.cors(field+".corsPolicy", route.CorsPolicy)
	}
}

func appendLayer(all []*plan.HeaderEdits, layer *plan.HeaderEdits) []*plan.HeaderEdits {
	if layer == nil {
		return all
	}
	return append(all, layer)
}

func (u *unit) positiveDuration(field string, spec *computepb.Duration) time.Duration {
	length := u.duration(field, spec, 0)
	if length == 0 {
		u.Refuse(field, "is zero: give it seconds or nanos")
	}
	return length
}

func (u *unit) retryPolicy(field string, spec *computepb.HttpRetryPolicy, timeout time.Duration) *plan.RetryPolicy {
	const mostRetries, longestTry = 25, 24 * time.Hour
	policy := &plan.RetryPolicy{Retries: cmp.Or(int(spec.GetNumRetries()), 1)}
	if spec.NumRetries != nil && (*spec.NumRetries == 0 || *spec.NumRetries > mostRetries) {
		u.Refuse(field+".numRetries", "%d is out of range: use 1 to %d", *spec.NumRetries, mostRetries)
	}
	for i, name := range spec.RetryConditions {
		if plan.RetryConditionsByName[name] == 0 {
			u.Refuse(item(field+".retryConditions", i), "%.80q is not a condition: use %s", name, resource.OneOf(slices.Sorted(maps.Keys(plan.RetryConditionsByName))))
		}
		policy.On |= plan.RetryConditionsByName[name]
	}
	if spec.PerTryTimeout != nil {
		field += ".perTryTimeout"
		switch policy.TryTimeout = u.positiveDuration(field, spec.PerTryTimeout); {
		case policy.TryTimeout > longestTry:
			u.Refuse(field, "is over 24 hours: shorten it")
		case timeout > 0 && policy.TryTimeout > timeout:
			u.Warn(field, "is longer than the route's timeout, which ends an attempt first")
		}
	}
	return policy
}

// share reads a percentage.
func (u *unit) share(field string, percent float64) float64 {
	if percent >= 0 && percent <= 100 { // which NaN is not
		return percent / 100
	}
	u.Refuse(field, "%v is out of range: use 0 to 100", percent)
	return 0
}

func (m *urlMapUnit) mirror(field string, spec *computepb.RequestMirrorPolicy, headers []*plan.HeaderEdits) *plan.Mirror {
	mirror := &plan.Mirror{Target: plan.Target{Service: m.service(field+".backendService", spec.GetBackendService())}, Share: 1}
	m.equip(&mirror.Target, spec.GetBackendService(), headers)
	if mirror.Target.IAP != nil {
		m.Refuse(field+".backendService", "has iap.enabled, which a copy of a request would get past: name a service without it")
	}
	if spec.MirrorPercent != nil {
		mirror.Share = m.share(field+".mirrorPercent", *spec.MirrorPercent)
	}
	return mirror
}

// faultShare is 0 without a percentage, as on Google.
func (u *unit) faultShare(field string, percent *float64) float64 {
	if percent == nil {
		u.Warn(field, "has no percentage, so it applies to no request")
		return 0
	}
	return u.share(field+".percentage", *percent)
}

func (u *unit) delay(field string, spec *computepb.HttpFaultDelay) *plan.Delay {
	if !says(spec) {
		return nil
	}
	if spec.FixedDelay == nil {
		u.Refuse(field+".fixedDelay", "is required: add it")
	}
	return &plan.Delay{Length: u.duration(field+".fixedDelay", spec.FixedDelay, 0), Share: u.faultShare(field, spec.Percentage)}
}

func (u *unit) abort(field string, spec *computepb.HttpFaultAbort) *plan.Abort {
	if !says(spec) {
		return nil
	}
	if status := spec.GetHttpStatus(); status < 200 || status > 599 {
		u.Refuse(field+".httpStatus", "%d is out of range: use 200 to 599", status)
	}
	return &plan.Abort{Status: int(spec.GetHttpStatus()), Share: u.faultShare(field, spec.Percentage)}
}
