package compile

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/cache"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

// Where the cache is turned on: on a backend service, a backend bucket or a route.

func (s *serviceUnit) checkCDN() {
	if s.spec.GetEnableCDN() && !s.product.atEdge() {
		s.Refuse("enableCDN", "the %s doesn't take this field: remove it, or use a global external Application Load Balancer", s.product.name)
	}
	if r := s.set.Get(s.Key); r != nil {
		s.cdn(r)
	}
}

// cdn compiles the cache and the keys of a service or a bucket, either of which may be nil.
func (u *unit) cdn(r *resource.Resource) (*plan.Cache, *plan.Signing) {
	var spec *cacheSpec
	switch of := r.Spec.(type) {
	case *computepb.BackendService:
		if of.GetEnableCDN() {
			spec = serviceCacheSpec(of.CdnPolicy)
		}
	case *computepb.BackendBucket:
		if of.GetEnableCdn() && (r.Key.Scope != resource.Global || strings.HasPrefix(of.GetLoadBalancingScheme(), "INTERNAL")) {
			u.Refuse("enableCdn", "only a bucket of a global external Application Load Balancer takes this field: remove it")
		} else if of.GetEnableCdn() {
			spec = bucketCacheSpec(of.CdnPolicy)
		}
	}
	signing := u.signing(r)
	if spec != nil {
		compiled := u.cache("cdnPolicy", spec)
		compiled.Origin = cacheOrigin(r)
		return compiled, signing
	} else if signing != nil && !signing.Required {
		u.Warn("signedUrlKeys", "are checked only with enableCDN, or on a route that has a cachePolicy")
		return nil, nil
	}
	return nil, signing
}

func cacheOrigin(r *resource.Resource) string {
	bucket, _ := r.Spec.(*computepb.BackendBucket)
	return fmt.Sprint(r.ID, " ", bucket.GetBucketName())
}

const mostSigningKeys, signingKeyBytes = 3, 16

var signingKeyName = regexp.MustCompile(`^[-\w]{1,63}$`)

// signing makes a bucket that has a key private, since no origin behind it could refuse what is unsigned.
func (u *unit) signing(r *resource.Resource) *plan.Signing {
	keys := r.SignedURLKeys()
	if len(keys) == 0 {
		return nil
	} else if len(keys) > mostSigningKeys {
		u.Refuse("signedUrlKeys", "there would be %d keys, and the limit is %d: delete the oldest", len(keys), mostSigningKeys)
	}
	signing := &plan.Signing{Keys: map[string]plan.Secret{}, Required: r.Key.Kind == resource.BackendBucket}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		key, err := cache.DecodeBase64(strings.TrimSpace(keys[name]))
		if !signingKeyName.MatchString(name) {
			u.Refuse("signedUrlKeys", "%.80q is not a key's name: use 1 to 63 letters, digits, _ and -", name)
		} else if err != nil || len(key) != signingKeyBytes {
			u.Refuse("signedUrlKeys", "key %q is not %d bytes in base64url: make one with `head -c 16 /dev/urandom | base64 | tr +/ -_`", name, signingKeyBytes)
		}
		signing.Keys[name] = plan.Secret(key)
	}
	return signing
}

// cacheRoute gives a route's targets its own policy, in place of theirs.
func (m *urlMapUnit) cacheRoute(field string, policy *computepb.CachePolicy, targets []plan.Target) {
	m.needs(field, (*product).atEdge)
	if !says(policy) {
		m.Refuse(field, "is empty: give it a field, such as cacheMode, or remove it")
	}
	var shared plan.Cache
	for i := range max(1, len(targets)) {
		var r *resource.Resource
		if i < len(targets) {
			r = m.set.Follow(string(targets[i].Service))
		}
		if i == 0 { // only services share a route
			shared = *m.cache(field, m.routeCacheSpec(field, policy, r != nil && r.Key.Kind == resource.BackendBucket))
		}
		if r == nil {
			continue
		}
		if service, _ := r.Spec.(*computepb.BackendService); service.GetIap().GetEnabled() {
			m.Refuse(field, "can't be set on a route to %v, which has the Identity-Aware Proxy: remove one of the two", r.Key)
		}
		own := shared
		own.Origin = cacheOrigin(r)
		targets[i].Cache, targets[i].Signing = &own, m.reading(r).signing(r)
	}
}

// Invalidation checks a request to invalidate some of what a URL map's backends have cached.
func Invalidation(urlMap resource.Key, rule *computepb.CacheInvalidationRule) (*turnoutpb.Invalidations_Entry, resource.Problems) {
	const mostTags, longestPath = 10, 2048
	report, path, host := resource.Report{Key: urlMap}, rule.GetPath(), strings.ToLower(rule.GetHost())
	switch {
	case path == "" && len(rule.CacheTags) == 0:
		report.Refuse("path", "is required without cacheTags: write one such as /style.css, or /* for everything")
	case path == "":
	case path[0] != '/' || !isVisibleASCII(path) || len(path) > longestPath:
		report.Refuse("path", "%.80q is not a path: start it with /, percent-encode it as clients do, and keep it to %d characters", path, longestPath)
	case strings.ContainsAny(path, "?#"):
		report.Refuse("path", "%.80q has a query or a fragment: give the path alone, which covers every query", path)
	case strings.Contains(strings.TrimSuffix(path, "*"), "*"):
		report.Refuse("path", "%.80q has a misplaced *: put it only at the end", path)
	}
	if host != "" && (!validHostPattern(host) || host[0] == '*' && !strings.HasPrefix(host, "*.")) {
		report.Refuse("host", "%.80q is not a host: write one such as a.test, *.a.test or a.test:8080", rule.GetHost())
	}
	if len(rule.CacheTags) > mostTags {
		report.Refuse("cacheTags", "lists more than %d tags: invalidate in several calls", mostTags)
	}
	for i, tag := range rule.CacheTags[:min(len(rule.CacheTags), mostTags)] {
		if len(tag) > cache.LongestTag || strings.Contains(cmp.Or(strings.TrimSpace(tag), ","), ",") {
			report.Refuse(item("cacheTags", i), "%.80q is not a tag: use 1 to %d bytes, with no comma", tag, cache.LongestTag)
		}
	}
	return &turnoutpb.Invalidations_Entry{UrlMap: urlMap.Path(), Host: host, Path: path, CacheTags: rule.CacheTags}, report.Problems
}
