package cdn

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestTheKeyIsTheWholeURLByDefault(t *testing.T) {
	s := newSite(t, "cdnPolicy: {bypassCacheOnRequestHeaders: [{headerName: X-Fresh}]}")
	path := s.on(says(200, anHour))
	first := s.expect("miss", path+"?a=1&b=2&b=3")
	s.expect("hit", path+"?b=2&a=1&b=3", "Cookie: c=d", "Cache-Control: no-cache")
	s.expect("miss", path+"?a=1&b=3&b=2")
	s.expect("miss", path)
	s.expect("miss", path, "Host: a.test")
	s.expect("hit", path, "Host: A.TEST")

	s.expect("uncacheable", path+"?a=1&b=2&b=3", "x-fresh: ")
	if again := s.expect("hit", path+"?a=1&b=2&b=3"); again.body != first.body {
		t.Error("a request that bypassed the cache filled it")
	}
	if head := s.expect("hit", "HEAD "+path); head.body != "" || head.header.Get("Content-Length") != fmt.Sprint(len(first.body)) {
		t.Errorf("HEAD got %v", head)
	}
}

func TestAKeyPolicy(t *testing.T) {
	s := newSite(t, `customRequestHeaders: ['X-Device:{device_request_type}']
cdnPolicy:
  cacheKeyPolicy: {includeHost: false, queryStringWhitelist: [id], includeHttpHeaders: [X-Plan, X-Device], includeNamedCookies: [theme]}`)
	path := s.on(says(200, anHour, "Vary: X-Plan"))
	s.expect("miss", path+"?id=1&utm=a")
	s.expect("hit", path+"?utm=b&id=1", "Host: other.test", "Cookie: other=1", "X-Device: forged")
	for _, other := range [][]string{
		{"?id=2"}, {"?id=1&%69d=2"}, {"?id=1&utm=a;id=2"},
		{"?id=1", "X-Plan: gold"}, {"?id=1", "X-Plan: "}, {"?id=1", "Cookie: theme=dark"}, {"?id=1", "Cookie: theme=dark; theme=light"},
		{"?id=1", "User-Agent: Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) Mobile"},
	} {
		s.expect("miss", path+other[0], other[1:]...)
		s.expect("hit", path+other[0], other[1:]...)
	}

	s.Reload(s.config("cdnPolicy: {cacheKeyPolicy: {queryStringBlacklist: [utm]}}", ""))
	path = s.on(says(200, anHour))
	s.expect("miss", path+"?id=1&utm=a")
	s.expect("hit", path+"?id=1")
	s.expect("miss", path+"?id=1&more")
	s.Reload(s.config("cdnPolicy: {cacheKeyPolicy: {includeQueryString: false}}", ""))
	s.expect("miss", path+"?id=1")
	s.expect("hit", path+"?id=2")
}

func TestRewritesOfOneURLAreKeptApart(t *testing.T) {
	s := newSite(t, "")
	s.Reload(s.config("", `hostRules: [{hosts: ['*'], pathMatcher: m}]
pathMatchers:
- name: m
  defaultService: web
  routeRules:
  - {priority: 1, matchRules: [{prefixMatch: /, headerMatches: [{headerName: X-Beta, presentMatch: true}]}], service: web, routeAction: {urlRewrite: {pathPrefixRewrite: /beta/}}}`))
	s.at("/page", says(200, anHour))
	s.at("/beta/page", says(200, anHour))
	plain, beta := s.expect("miss", "/page"), s.expect("miss", "/page", "X-Beta: 1")
	if s.expect("hit", "/page").body != plain.body || s.expect("hit", "/page", "X-Beta: 1").body != beta.body {
		t.Error("the two are mixed")
	}
}

func TestVariantsAreKeptApartAndForgottenTogether(t *testing.T) {
	s := newSite(t, told)
	path := s.on(says(200, anHour, "Vary: origin, Accept"))
	variants := [][]string{nil, {"Origin: a"}, {"Origin: b"}, {"Origin: a", "Accept: x"}, {"Accept: a"}}
	var bodies []string
	for _, fields := range variants {
		bodies = append(bodies, s.expect("miss", path, fields...).body)
	}
	for i, fields := range variants {
		if s.expect("hit", path, fields...).body != bodies[i] {
			t.Errorf("%v got another's response", fields)
		}
	}
	s.expect("uncacheable", "OPTIONS "+path)
	s.expect("hit", path)
	s.expect("uncacheable", "POST "+path)
	for _, fields := range variants {
		s.expect("miss", path, fields...)
	}
}

func TestCompressedResponsesAreStoredAsSuch(t *testing.T) {
	s := newSite(t, "compressionMode: AUTOMATIC")
	text := strings.Repeat("body { color: red }\n", 1000)
	path := s.on(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/css")
		w.Header().Set("Content-Length", fmt.Sprint(len(text)))
		fmt.Fprint(w, text)
	})
	s.expect("miss", path, "Accept-Encoding: gzip")
	hit := s.expect("hit", path, "Accept-Encoding: gzip")
	unzipped, err := gzip.NewReader(strings.NewReader(hit.body))
	if err != nil || hit.header.Get("Content-Length") != fmt.Sprint(len(hit.body)) { // which only a stored one could state
		t.Fatalf("got %v and %v", hit, err)
	}
	if plain, _ := io.ReadAll(unzipped); string(plain) != text || s.expect("miss", path).body != text {
		t.Error("the text has changed")
	}
}
