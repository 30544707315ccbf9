package compile

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/http1"
	"turnout/internal/plan"
)

var denials = map[string]int{"deny(403)": 403, "deny(404)": 404, "deny(429)": 429, "deny(502)": 502}

func (p *policyUnit) action(field string, spec *computepb.SecurityPolicyRule, rule *plan.SecurityRule) {
	action := spec.GetAction()
	limits := action == "throttle" || action == "rate_based_ban"
	p.oneOf(field+".action", action, words("allow deny(403) deny(404) deny(502) redirect throttle rate_based_ban")...)
	if p.kind == edgePolicy && (limits || action == "redirect") {
		p.Refuse(field+".action", "an edge policy only allows and denies: move the rule to a policy of type %s", backendPolicy)
		return
	}
	rule.Refusal = p.refusal(field+".redirectOptions", action, spec.RedirectOptions)
	if limits {
		p.rateLimit(field+".rateLimitOptions", action == "rate_based_ban", spec.RateLimitOptions, rule)
	} else if says(spec.RateLimitOptions) {
		p.Refuse(field+".rateLimitOptions", "are for the actions throttle and rate_based_ban: remove them")
	}
	if added := spec.HeaderAction.GetRequestHeadersToAdds(); len(added) > 0 {
		rule.Headers = p.addedHeaders(field+".headerAction", added)
		if !limits && action != "allow" {
			p.Warn(field+".headerAction", "has no effect, since no request that matches reaches a backend")
		}
	}
}

func (p *policyUnit) needsGlobalBackend(field string) {
	if p.isRegional() || p.kind != backendPolicy {
		p.Refuse(field, "only a global policy of type %s has this: remove it", backendPolicy)
	}
}

// refusal takes the field of the redirect's options.
func (p *policyUnit) refusal(field, action string, redirect *computepb.SecurityPolicyRuleRedirectOptions) plan.Refusal {
	if action != "redirect" {
		if redirect.GetType() != "" || redirect.GetTarget() != "" {
			p.Refuse(field, "are for the action redirect: remove them")
		}
		return plan.Refusal{Status: denials[action]}
	}
	p.needsGlobalBackend(field)
	target, err := url.Parse(redirect.GetTarget())
	switch {
	case redirect.GetType() == "GOOGLE_RECAPTCHA":
		p.Refuse(field+".type", "Turnout doesn't support reCAPTCHA: use EXTERNAL_302")
	case redirect.GetType() != "EXTERNAL_302":
		p.Refuse(field+".type", "must be EXTERNAL_302: set it, and a target")
	case err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Host == "" || !http1.IsTarget([]byte("/"+strings.ReplaceAll(redirect.GetTarget(), "#", ""))):
		p.Refuse(field+".target", "%.80q is not a URL: write one such as https://example.com/blocked", redirect.GetTarget())
	}
	return plan.Refusal{Status: http.StatusFound, Location: redirect.GetTarget()}
}

func (p *policyUnit) addedHeaders(field string, added []*computepb.SecurityPolicyRuleHttpHeaderActionHttpHeaderOption) *plan.HeaderEdits {
	p.needsGlobalBackend(field)
	list, asText := p.editList(false), strings.NewReplacer("{", "{{", "}", "}}")
	for i, header := range added {
		at := item(field+".requestHeadersToAdds", i)
		list.add(at+".headerName", header.GetHeaderName(), at+".headerValue", asText.Replace(header.GetHeaderValue()), new(true))
	}
	return &plan.HeaderEdits{Request: list.edits}
}

var (
	rateIntervals = []int32{10, 30, 60, 120, 180, 240, 300, 600, 900, 1200, 1800, 2700, 3600}
	banLengths    = rateIntervals[2:]
)

func (p *policyUnit) rateLimit(field string, bans bool, spec *computepb.SecurityPolicyRuleRateLimitOptions, rule *plan.SecurityRule) {
	const mostThrottled, mostBeforeBan = 1_000_000, 10_000
	if spec == nil {
		p.Refuse(field, "are required: give rateLimitThreshold and exceedAction")
		return
	}
	p.oneOf(field+".conformAction", spec.GetConformAction(), "allow")
	exceed := cmp.Or(spec.GetExceedAction(), "deny(429)")
	p.oneOf(field+".exceedAction", exceed, append(slices.Sorted(maps.Keys(denials)), "redirect")...)
	rule.Refusal = p.refusal(field+".exceedRedirectOptions", exceed, spec.ExceedRedirectOptions)
	rule.Limit = &plan.RateLimit{Keys: p.rateKeys(field, spec)}

	hasBanRate := spec.BanThreshold.GetCount() != 0 || spec.BanThreshold.GetIntervalSec() != 0
	if !bans {
		rule.Limit.Rate = p.rate(field+".rateLimitThreshold", spec.RateLimitThreshold, mostThrottled)
		if hasBanRate || spec.GetBanDurationSec() != 0 {
			p.Refuse(field, "banDurationSec and banThreshold are for the action rate_based_ban: remove them")
		}
		return
	}
	rule.Limit.Rate = p.rate(field+".rateLimitThreshold", spec.RateLimitThreshold, mostBeforeBan)
	rule.Limit.Ban = p.length(field+".banDurationSec", spec.GetBanDurationSec(), banLengths)
	if hasBanRate {
		rule.Limit.BanRate = p.rate(field+".banThreshold", spec.BanThreshold, mostThrottled)
	}
}

func (p *policyUnit) rate(field string, spec *computepb.SecurityPolicyRuleRateLimitOptionsThreshold, most int32) plan.Threshold {
	if spec.GetCount() < 1 || spec.GetCount() > most {
		p.Refuse(field+".count", "%d is out of range: use 1 to %d", spec.GetCount(), most)
	}
	return plan.Threshold{Count: uint32(spec.GetCount()), Interval: p.length(field+".intervalSec", spec.GetIntervalSec(), rateIntervals)}
}

func (p *policyUnit) length(field string, given int32, allowed []int32) time.Duration {
	if !slices.Contains(allowed, given) {
		p.Refuse(field, "%d is not one of Google's lengths: use one of %s", given, strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ", "))
	}
	return seconds(given)
}

var rateKeyKinds = map[string]plan.RateKeyKind{
	"ALL": plan.KeyAll, "IP": plan.KeyAddress, "XFF_IP": plan.KeyForwardedAddress, "USER_IP": plan.KeyUserAddress,
	"HTTP_HEADER": plan.KeyHeader, "HTTP_COOKIE": plan.KeyCookie, "HTTP_PATH": plan.KeyPath, "SNI": plan.KeyServerName,
	"TLS_JA3_FINGERPRINT": plan.KeyJA3, "TLS_JA4_FINGERPRINT": plan.KeyJA4, "REGION_CODE": plan.KeyRegion, "ASN": plan.KeyASN,
}

func (p *policyUnit) rateKeys(field string, spec *computepb.SecurityPolicyRuleRateLimitOptions) (keys []plan.RateKey) {
	const mostKeys = 3
	switch list := field + ".enforceOnKeyConfigs"; {
	case len(spec.EnforceOnKeyConfigs) == 0:
		return []plan.RateKey{p.rateKey(field+".enforceOnKey", spec.GetEnforceOnKey(), field+".enforceOnKeyName", spec.GetEnforceOnKeyName())}
	case spec.GetEnforceOnKey() != "" || spec.GetEnforceOnKeyName() != "":
		p.Refuse(field+".enforceOnKey", `can't be set beside enforceOnKeyConfigs: remove it, or set it to ""`)
	case len(spec.EnforceOnKeyConfigs) > mostKeys:
		p.Refuse(list, "has %d keys: use at most %d", len(spec.EnforceOnKeyConfigs), mostKeys)
	default:
		for i, config := range spec.EnforceOnKeyConfigs {
			at := item(list, i)
			key := p.rateKey(at+".enforceOnKeyType", config.GetEnforceOnKeyType(), at+".enforceOnKeyName", config.GetEnforceOnKeyName())
			if slices.Contains(keys, key) {
				p.Refuse(at, "is listed twice: remove one")
			}
			keys = append(keys, key)
		}
	}
	return keys
}

func (p *policyUnit) rateKey(kindField, kind, nameField, name string) plan.RateKey {
	p.oneOf(kindField, kind, slices.Sorted(maps.Keys(rateKeyKinds))...)
	key := plan.RateKey{Kind: rateKeyKinds[kind], Name: name}
	switch named := key.Kind == plan.KeyHeader || key.Kind == plan.KeyCookie; {
	case named && name == "":
		p.Refuse(nameField, "is required for %s: add it", kind)
	case named:
		p.checkToken(nameField, name)
	case name != "":
		p.Refuse(nameField, "is for HTTP_HEADER and HTTP_COOKIE: remove it")
	case key.Kind == plan.KeyRegion || key.Kind == plan.KeyASN:
		p.readsPlace = cmp.Or(p.readsPlace, kindField)
	}
	return key
}
