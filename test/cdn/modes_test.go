package cdn

import (
	"net/http"
	"strings"
	"testing"
)

const (
	css        = "Content-Type: text/css; charset=utf-8"
	authorized = "Authorization: Bearer x"
	never      = "never"
)

type keeping struct {
	status  int
	fields  string // split at |
	request string
	// want is the Cache-Control that a client gets from the cache, or never.
	want string
}

func (s *site) expectKeeping(cases []keeping) {
	s.t.Helper()
	split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '|' }) }
	for _, c := range cases {
		path := s.on(says(c.status, split(c.fields)...))
		first, second := s.get(path, split(c.request)...), s.get(path)
		switch kept := first.body == second.body && second.status() == "hit"; {
		case first.code != c.status || second.code != c.status || kept != (c.want != never):
			s.t.Errorf("%+v: got %v, and then %v", c, first, second)
		case kept && (first.header.Get("Cache-Control") != c.want || second.header.Get("Cache-Control") != c.want):
			s.t.Errorf("%+v: clients were told %q, and then %q", c, first.header.Get("Cache-Control"), second.header.Get("Cache-Control"))
		}
	}
}

// neverKept holds in every mode.
var neverKept = []keeping{
	{200, anHour + "|Set-Cookie: a=b", "", never},
	{200, anHour + "|Vary: User-Agent", "", never},
	{200, anHour + "|Vary: Origin, *", "", never},
	{200, anHour + "|Cache-Tag: " + strings.Repeat("x", 121), "", never},
	{200, anHour, "Cache-Control: no-store", never},
	{201, anHour, "", never},
	{403, anHour, "", never},
	{500, anHour, "", never},
}

var private = []keeping{
	{200, css + "|Cache-Control: private, max-age=60", "", never},
	{200, css + "|Cache-Control: max-age=60, NO-STORE", "", never},
	{200, css + `|Cache-Control: x="a, max-age=60", private="Set-Cookie"`, "", never},
	{200, css + `|Cache-Control: max-age=60, x="a, private`, "", never},
	{200, css + "|Cache-Control: no-cache", "", never},
	{200, css + "|" + anHour, authorized, never},
	{200, anHour + "|CDN-Cache-Control: private", "", never},
}

func TestStaticContentIsCachedByDefault(t *testing.T) {
	s := newSite(t, "")
	s.expectKeeping(neverKept)
	s.expectKeeping(private)
	s.expectKeeping([]keeping{
		{200, css, "", "public, max-age=3600"},
		{200, "Content-Type: IMAGE/png|Cache-Control: no-transform", "", "public, no-transform, max-age=3600"},
		{200, "", "", never},
		{200, css, authorized, never},
		{200, "Cache-Control: max-age=99999, immutable", "", "public, immutable, max-age=3600"},
		{200, "Cache-Control: s-maxage=600", authorized, "public, s-maxage=600, max-age=600"},
		{200, "Date: Mon, 01 Jan 2024 00:00:00 GMT|Expires: Mon, 01 Jan 2024 00:10:00 GMT", "", "public, max-age=600"},
		{200, css + "|Expires: 0", "", never},
		{200, "Cache-Control: no-store|CDN-Cache-Control: max-age=600", "", "no-store"},
		{404, css, "", never},
		{404, anHour, "", "max-age=3600"},
	})
}

func TestOriginHeadersAloneDecide(t *testing.T) {
	s := newSite(t, "cdnPolicy: {cacheMode: USE_ORIGIN_HEADERS, negativeCaching: true}")
	s.expectKeeping(neverKept)
	s.expectKeeping(private)
	s.expectKeeping([]keeping{
		{200, css, "", never},
		{200, "Cache-Control: max-age=999999", "", "max-age=999999"},
		{200, "Cache-Control: public, max-age=600", authorized, "public, max-age=600"},
		{404, "", "", ""},
		{301, "Location: /", "", ""},
		{302, "Location: /", "", never},
		{404, "Pragma: no-cache", "", never},
		{404, "Cache-Control: public", "", never},
	})
}

func TestForcingCachesWhatIsPrivate(t *testing.T) {
	s := newSite(t, "cdnPolicy: {cacheMode: FORCE_CACHE_ALL, defaultTtl: 600, clientTtl: 30, negativeCaching: true, negativeCachingPolicy: [{code: 302, ttl: 900}]}")
	s.expectKeeping(neverKept)
	s.expectKeeping([]keeping{
		{200, "Cache-Control: private, no-store|Age: 700", authorized, "public, max-age=30"},
		{302, "Location: /|Cache-Control: no-store", "", "public, max-age=30"},
		{404, anHour, "", never},
	})

	// What was kept by force doesn't outlast that, and the rest stays.
	secret, open := s.on(says(200, "Cache-Control: private")), s.on(says(200, anHour))
	s.expect("miss", secret)
	s.expect("miss", open)
	s.Reload(s.config(told, ""))
	s.expect("uncacheable", secret)
	if got := s.expect("hit", open).header.Get("Cache-Control"); got != "max-age=3600" {
		t.Errorf("the origin's own field has become %q", got)
	}
}

func TestMaxTTLCapsTheOrigin(t *testing.T) {
	s := newSite(t, "cdnPolicy: {maxTtl: 600, serveWhileStale: 0}")
	young, old := s.on(says(200, anHour, "Age: 100")), s.on(says(200, anHour, "Age: 700"))
	s.expect("miss", young)
	if age := s.expect("hit", young).header.Get("Age"); len(age) != 3 || age[0] != '1' {
		t.Errorf("the age is %q", age)
	}
	s.get(old)
	s.get(old)
	s.expectRequests(old, 2)
}

func TestARoutesPolicyReplacesTheServices(t *testing.T) {
	s := newSite(t, told)
	s.Reload(strings.Replace(s.config("", `hostRules: [{hosts: [forced.test], pathMatcher: forced}]
pathMatchers: [{name: forced, defaultService: web, defaultRouteAction: {cachePolicy: {cacheMode: FORCE_CACHE_ALL, clientTtl: {seconds: 5}}}}]`), "enableCDN: true", "", 1))
	path, missing := s.on(says(200)), s.on(says(http.StatusNotFound))
	s.expect("disabled", path)
	s.expect("miss", path, "Host: forced.test")
	if got := s.expect("hit", path, "Host: forced.test").header.Get("Cache-Control"); got != "public, max-age=5" {
		t.Errorf("clients are told %q", got)
	}
	s.expect("miss", missing, "Host: forced.test") // a route's negative caching is on unless it is turned off
	s.expect("hit", missing, "Host: forced.test")
	if counters := s.Frontend("web").Counters; counters["cache_hit"] != 2 || counters["cache_miss"] != 2 {
		t.Errorf("the counters are %v", counters)
	}
}

func TestANodeWithoutCacheMemoryKeepsNothing(t *testing.T) {
	s := newSite(t, "", "--cache-memory", "0")
	path := s.on(says(200, anHour))
	s.expect("disabled", path)
	s.expect("disabled", path)
}

func TestTheAffinityCookieIsOnlyOnWhatIsNotCached(t *testing.T) {
	s := newSite(t, told+"\nsessionAffinity: GENERATED_COOKIE")
	shared, own := s.on(says(200, anHour)), s.on(says(200))
	for _, status := range []string{"miss", "hit"} {
		if cookie := s.expect(status, shared).header.Get("Set-Cookie"); cookie != "" {
			t.Errorf("a %s sets %s", status, cookie)
		}
	}
	if s.expect("uncacheable", own).header.Get("Set-Cookie") == "" {
		t.Error("a response that isn't cached has lost the cookie")
	}
}
