package compile

import (
	"slices"
	"strings"
	"time"

	"turnout/internal/cache"
	"turnout/internal/http1"
	"turnout/internal/plan"
)

// Google's limits on a cache policy.
const (
	longestTTL         = 31_622_400 * time.Second
	longestStale       = 7 * 24 * time.Hour
	longestNegativeTTL = 30 * time.Minute
	mostCacheNames     = 5 // of cookies in the key, and of headers that bypass
	mostKeyParts       = 100
)

var defaultNegativeTTLs = map[int]time.Duration{
	300: 10 * time.Minute, 301: 10 * time.Minute, 308: 10 * time.Minute,
	404: 2 * time.Minute, 410: 2 * time.Minute, 451: 2 * time.Minute, 405: time.Minute, 501: time.Minute,
}

func (u *unit) cache(field string, spec *cacheSpec) *plan.Cache {
	compiled := &plan.Cache{Rules: u.cacheRules(field+".", spec), Key: u.cacheKey(field+".cacheKeyPolicy.", spec), Coalesce: trueUnlessSet(spec.coalesce)}
	compiled.Bypass = u.tokens(field+".", spec.bypass, mostCacheNames)
	return compiled
}

func (u *unit) cacheRules(prefix string, spec *cacheSpec) plan.CacheRules {
	rules := plan.CacheRules{Mode: cacheModes[spec.mode]}
	read := func(name string, given *time.Duration, applies bool, otherwise, longest time.Duration) time.Duration {
		switch {
		case given == nil:
			return otherwise
		case !applies && *given != 0:
			u.Refuse(prefix+name, "has no effect with cacheMode %s: remove it", spec.mode)
		case *given < 0 || *given > longest:
			u.Refuse(prefix+name, "is out of range: use 0 to %d seconds", longest/time.Second)
		}
		return *given
	}
	ownTTLs := rules.Mode != plan.CacheAsTold
	rules.MaxTTL = read("maxTtl", spec.maxTTL, rules.Mode == plan.CacheStatic, 24*time.Hour, longestTTL)
	rules.DefaultTTL = read("defaultTtl", spec.defaultTTL, ownTTLs, time.Hour, longestTTL)
	rules.ClientTTL = read("clientTtl", spec.clientTTL, ownTTLs, time.Hour, longestTTL)
	rules.Stale = read("serveWhileStale", spec.stale, true, 24*time.Hour, longestStale)
	rules.SignedTTL = read("signedUrlCacheMaxAgeSec", spec.signedTTL, true, time.Hour, longestTTL)
	for _, ttl := range []located[*time.Duration]{{"defaultTtl", spec.defaultTTL}, {"clientTtl", spec.clientTTL}} {
		if rules.Mode == plan.CacheStatic && ttl.value != nil && *ttl.value > rules.MaxTTL {
			u.Refuse(prefix+ttl.field, "is over maxTtl, which is %d seconds: lower it, or raise maxTtl", rules.MaxTTL/time.Second)
		}
	}
	rules.Negative = u.negativeCaching(prefix+"negativeCachingPolicy", spec)
	return rules
}

func (u *unit) negativeCaching(list string, spec *cacheSpec) map[int]time.Duration {
	switch {
	case !spec.negative && len(spec.negativeTTLs) > 0:
		u.Refuse(list, "needs negativeCaching: set that to true, or remove the list")
	case !spec.negative:
		return nil
	case len(spec.negativeTTLs) == 0:
		return defaultNegativeTTLs
	}
	ttls := map[int]time.Duration{}
	for i, each := range spec.negativeTTLs {
		status := int(each.status)
		switch _, repeated := ttls[status]; {
		case !slices.Contains(cache.NegativeStatuses, status):
			u.Refuse(item(list, i)+".code", "%d can't be cached: use one of %v", status, cache.NegativeStatuses)
		case repeated:
			u.Refuse(item(list, i)+".code", "%d is listed twice: remove one", status)
		case each.ttl < 0 || each.ttl > longestNegativeTTL:
			u.Refuse(item(list, i)+".ttl", "is out of range: use 0 to %d seconds", longestNegativeTTL/time.Second)
		}
		ttls[status] = each.ttl
	}
	return ttls
}

// The fields that Google keeps out of a key: they have too many values, or the cache reads them itself.
var (
	unkeyedFields = words(`accept accept-encoding authority authorization cdn-loop connection content-md5 content-type cookie date
		forwarded from host if-match if-modified-since if-none-match origin proxy-authorization range referer referrer
		user-agent want-digest x-csrf-token x-csrftoken x-forwarded-for x-user-ip`)
	unkeyedPrefixes = append(words("access-control- sec-fetch-"), reservedPrefixes...)
)

func (u *unit) cacheKey(prefix string, spec *cacheSpec) plan.CacheKey {
	key := plan.CacheKey{
		Scheme: spec.scheme, Host: spec.host,
		Headers: u.tokens(prefix, spec.keyHeaders, mostKeyParts), Cookies: u.tokens(prefix, spec.cookies, mostCacheNames),
	}
	for i, name := range key.Headers {
		name := strings.ToLower(name)
		if slices.Contains(unkeyedFields, name) || slices.ContainsFunc(unkeyedPrefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			u.Refuse(item(prefix+spec.keyHeaders.field, i), "%.80s can't be in a cache key: remove it", key.Headers[i])
		}
	}
	listed := spec.included
	if len(listed.value) == 0 && !spec.onlyListedParameters {
		listed, key.AllBut = spec.excluded, spec.query
	} else if len(spec.excluded.value) > 0 {
		u.Refuse(prefix+spec.excluded.field, "can't be set beside %s: remove one of the two", spec.included.field)
	}
	switch key.Parameters = listed.value; {
	case len(listed.value) > 0 && !spec.query:
		u.Refuse(prefix+listed.field, "needs includeQueryString: set that to true, or remove the list")
	case len(listed.value) > mostKeyParts:
		u.Refuse(prefix+listed.field, "lists more than %d names: shorten it", mostKeyParts)
	}
	return key
}

// tokens checks a list of the names of headers or cookies.
func (u *unit) tokens(prefix string, names located[[]string], most int) []string {
	if len(names.value) > most {
		u.Refuse(prefix+names.field, "lists more than %d names: shorten it", most)
		return nil
	}
	for i, name := range names.value {
		if !http1.IsToken([]byte(name)) {
			u.Refuse(item(prefix+names.field, i), "%.80q is not a name: use letters, digits and marks such as - and _", name)
		}
	}
	return names.value
}
