package compile

import (
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/plan"
)

// cacheSpec is any of Google's three shapes of a cache policy. What is nil isn't set.
type cacheSpec struct {
	mode                                            string
	defaultTTL, maxTTL, clientTTL, stale, signedTTL *time.Duration
	negative                                        bool
	negativeTTLs                                    []negativeTTL
	coalesce                                        *bool
	bypass                                          located[[]string]

	scheme, host, query  bool
	included, excluded   located[[]string]
	keyHeaders, cookies  located[[]string]
	onlyListedParameters bool
}

type negativeTTL struct {
	status int32
	ttl    time.Duration
}

func optionalSeconds[N int32 | int64](n *N) *time.Duration {
	if n == nil {
		return nil
	}
	const most = 1 << 32 // past every limit, and far from overflowing
	return new(time.Duration(max(-most, min(int64(*n), most))) * time.Second)
}

func trueUnlessSet(value *bool) bool { return value == nil || *value }

func serviceCacheSpec(p *computepb.BackendServiceCdnPolicy) *cacheSpec {
	if p == nil {
		p = &computepb.BackendServiceCdnPolicy{}
	}
	key := p.CacheKeyPolicy
	if key == nil {
		key = &computepb.CacheKeyPolicy{}
	}
	return &cacheSpec{
		mode: p.GetCacheMode(), defaultTTL: optionalSeconds(p.DefaultTtl), maxTTL: optionalSeconds(p.MaxTtl), clientTTL: optionalSeconds(p.ClientTtl),
		stale: optionalSeconds(p.ServeWhileStale), signedTTL: optionalSeconds(p.SignedUrlCacheMaxAgeSec), coalesce: p.RequestCoalescing,
		negative: p.GetNegativeCaching(), negativeTTLs: negativeTTLs(p.NegativeCachingPolicy), bypass: bypassHeaders(p.BypassCacheOnRequestHeaders),

		scheme: trueUnlessSet(key.IncludeProtocol), host: trueUnlessSet(key.IncludeHost), query: trueUnlessSet(key.IncludeQueryString),
		included: locate("queryStringWhitelist", key.QueryStringWhitelist), excluded: locate("queryStringBlacklist", key.QueryStringBlacklist),
		keyHeaders: locate("includeHttpHeaders", key.IncludeHttpHeaders), cookies: locate("includeNamedCookies", key.IncludeNamedCookies),
	}
}

func bucketCacheSpec(p *computepb.BackendBucketCdnPolicy) *cacheSpec {
	if p == nil {
		p = &computepb.BackendBucketCdnPolicy{}
	}
	return &cacheSpec{
		mode: p.GetCacheMode(), defaultTTL: optionalSeconds(p.DefaultTtl), maxTTL: optionalSeconds(p.MaxTtl), clientTTL: optionalSeconds(p.ClientTtl),
		stale: optionalSeconds(p.ServeWhileStale), signedTTL: optionalSeconds(p.SignedUrlCacheMaxAgeSec), coalesce: p.RequestCoalescing,
		negative: p.GetNegativeCaching(), negativeTTLs: negativeTTLs(p.NegativeCachingPolicy), bypass: bypassHeaders(p.BypassCacheOnRequestHeaders),

		query: true, onlyListedParameters: true, included: locate("queryStringWhitelist", p.CacheKeyPolicy.GetQueryStringWhitelist()),
		keyHeaders: locate("includeHttpHeaders", p.CacheKeyPolicy.GetIncludeHttpHeaders()),
	}
}

func negativeTTLs[P interface {
	GetCode() int32
	GetTtl() int32
}](policies []P) (all []negativeTTL) {
	for _, p := range policies {
		all = append(all, negativeTTL{p.GetCode(), seconds(p.GetTtl())})
	}
	return all
}

func bypassHeaders[H interface{ GetHeaderName() string }](headers []H) located[[]string] {
	names := located[[]string]{field: "bypassCacheOnRequestHeaders"}
	for _, h := range headers {
		names.value = append(names.value, h.GetHeaderName())
	}
	return names
}

func (u *unit) routeCacheSpec(field string, p *computepb.CachePolicy, ofBucket bool) *cacheSpec {
	length := func(name string, spec *computepb.Duration) *time.Duration {
		if spec == nil {
			return nil
		}
		return new(u.duration(field+"."+name, spec, 0))
	}
	key := p.CacheKeyPolicy
	if key == nil {
		key = &computepb.CachePolicyCacheKeyPolicy{}
	}
	spec := &cacheSpec{
		mode: p.GetCacheMode(), defaultTTL: length("defaultTtl", p.DefaultTtl), maxTTL: length("maxTtl", p.MaxTtl), clientTTL: length("clientTtl", p.ClientTtl),
		stale: length("serveWhileStale", p.ServeWhileStale), coalesce: p.RequestCoalescing,
		negative: trueUnlessSet(p.NegativeCaching), bypass: locate("cacheBypassRequestHeaderNames", p.CacheBypassRequestHeaderNames),

		scheme: !ofBucket && trueUnlessSet(key.IncludeProtocol), host: !ofBucket && trueUnlessSet(key.IncludeHost),
		query: ofBucket || trueUnlessSet(key.IncludeQueryString), onlyListedParameters: ofBucket,
		included: locate("includedQueryParameters", key.IncludedQueryParameters), excluded: locate("excludedQueryParameters", key.ExcludedQueryParameters),
		keyHeaders: locate("includedHeaderNames", key.IncludedHeaderNames), cookies: locate("includedCookieNames", key.IncludedCookieNames),
	}
	for i, each := range p.NegativeCachingPolicy {
		spec.negativeTTLs = append(spec.negativeTTLs, negativeTTL{each.GetCode(), u.duration(item(field+".negativeCachingPolicy", i)+".ttl", each.Ttl, 0)})
	}
	if ofBucket && (key.GetIncludeHost() || key.GetIncludeProtocol() || key.GetIncludeQueryString() || len(key.ExcludedQueryParameters)+len(key.IncludedCookieNames) > 0) {
		u.Refuse(field+".cacheKeyPolicy", "a route to a bucket takes only includedQueryParameters and includedHeaderNames: remove the rest")
	}
	return spec
}

var cacheModes = map[string]plan.CacheMode{"USE_ORIGIN_HEADERS": plan.CacheAsTold, "FORCE_CACHE_ALL": plan.CacheAll}
