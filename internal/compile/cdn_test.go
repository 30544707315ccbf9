package compile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"turnout/internal/plan"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func withCDN(t *testing.T, lines string) string {
	if strings.HasPrefix(lines, "cachePolicy") {
		return withHandling(t, onRoute(lines))
	}
	return fixture.Edit(t, harness.Example(t, "http.yaml"), "protocol: HTTP\n", "protocol: HTTP\nenableCDN: true\n"+lines+"\n")
}

func TestACacheHasGooglesDefaults(t *testing.T) {
	got := fixture.Load(t, withCDN(t, "")).Plan.Whole().Frontends[0].HTTP.Routes.Default.Targets[0].Cache
	want := &plan.Cache{
		Origin: got.Origin, Key: plan.CacheKey{Scheme: true, Host: true, AllBut: true}, Coalesce: true,
		Rules: plan.CacheRules{Mode: plan.CacheStatic, DefaultTTL: time.Hour, ClientTTL: time.Hour, SignedTTL: time.Hour, MaxTTL: 24 * time.Hour, Stale: 24 * time.Hour},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCachePoliciesThatAreRefused(t *testing.T) {
	const key = "AAAAAAAAAAAAAAAAAAAAAA=="
	for lines, want := range map[string]string{
		"cdnPolicy: {cacheMode: ALL}":                                                           "cdnPolicy.cacheMode: \"ALL\" is not a known value",
		"cdnPolicy: {cacheMode: USE_ORIGIN_HEADERS, defaultTtl: 5}":                             "defaultTtl: has no effect with cacheMode USE_ORIGIN_HEADERS",
		"cdnPolicy: {cacheMode: FORCE_CACHE_ALL, maxTtl: 5}":                                    "maxTtl: has no effect",
		"cdnPolicy: {defaultTtl: 100, maxTtl: 10}":                                              "defaultTtl: is over maxTtl",
		"cdnPolicy: {clientTtl: -1}":                                                            "clientTtl: is out of range",
		"cdnPolicy: {serveWhileStale: 604801}":                                                  "serveWhileStale: is out of range",
		"cdnPolicy: {signedUrlCacheMaxAgeSec: 9223372036854775807}":                             "signedUrlCacheMaxAgeSec: is out of range",
		"cdnPolicy: {negativeCachingPolicy: [{code: 404, ttl: 1}]}":                             "needs negativeCaching",
		"cdnPolicy: {negativeCaching: true, negativeCachingPolicy: [{code: 500}]}":              "negativeCachingPolicy[0].code: 500 can't be cached",
		"cdnPolicy: {negativeCaching: true, negativeCachingPolicy: [{code: 404, ttl: 1801}]}":   "[0].ttl: is out of range",
		"cdnPolicy: {negativeCaching: true, negativeCachingPolicy: [{code: 404}, {code: 404}]}": "[1].code: 404 is listed twice",
		"cdnPolicy: {bypassCacheOnRequestHeaders: [{headerName: 'a b'}]}":                       "bypassCacheOnRequestHeaders[0]: \"a b\" is not a name",
		"cdnPolicy: {cacheKeyPolicy: {includeHttpHeaders: [User-Agent]}}":                       "User-Agent can't be in a cache key",
		"cdnPolicy: {cacheKeyPolicy: {includeNamedCookies: [a, b, c, d, e, f]}}":                "more than 5 names",
		"cdnPolicy: {cacheKeyPolicy: {queryStringWhitelist: [a], queryStringBlacklist: [b]}}":   "queryStringBlacklist: can't be set beside",
		"cdnPolicy: {cacheKeyPolicy: {includeQueryString: false, queryStringBlacklist: [b]}}":   "needs includeQueryString",
		"signedUrlKeys: {a: c2hvcnQ=}":                                                          "key \"a\" is not 16 bytes",
		"signedUrlKeys: {'a b': " + key + "}":                                                   "not a key's name",
		"signedUrlKeys: {a: " + key + ", b: " + key + ", c: " + key + ", d: " + key + "}":       "the limit is 3",
		"cachePolicy: {}": "cachePolicy: is empty",
		"cachePolicy: {maxTtl: {seconds: 5}, clientTtl: {seconds: 6}}":                                "defaultRouteAction.cachePolicy.clientTtl: is over maxTtl",
		"cachePolicy: {cacheKeyPolicy: {includedQueryParameters: [a], excludedQueryParameters: [b]}}": "excludedQueryParameters: can't be set beside",
	} {
		fixture.Contains(t, fixture.Refusal(t, withCDN(t, lines)), want)
	}
	internal := strings.ReplaceAll(withCDN(t, ""), "EXTERNAL_MANAGED", "INTERNAL_MANAGED")
	fixture.Contains(t, fixture.Refusal(t, internal), "enableCDN: the cross-region internal Application Load Balancer doesn't take this field")
}
