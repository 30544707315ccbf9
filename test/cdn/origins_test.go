package cdn

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"turnout/test/harness"
)

func TestOriginsThatDoTheUnusual(t *testing.T) {
	shared := newSite(t, "cdnPolicy: {cacheMode: USE_ORIGIN_HEADERS}")
	for name, scenario := range map[string]func(*site){
		"a range of a body of unknown size is all of it": rangeOfUnknownSize,
		"trailers that weren't announced":                unannouncedTrailers,
		"an Expires in the far future":                   farExpires,
		"a validation that changes the tags":             validationWithNewTags,
		"a validation that changes the date":             validationWithNewDate,
		"a part that is private":                         privatePart,
		"ranges that are offered and ignored":            ignoredRanges,
		"a stale response that has outgrown the cache":   outgrown,
		"no-store starts no refresh":                     noStoreOnStale,
	} {
		shared.t.Run(name, func(t *testing.T) {
			shared.t = t
			scenario(shared)
		})
		shared.t = t
	}
}

func rangeOfUnknownSize(s *site) {
	body := content(1000)
	for _, asked := range []string{"bytes=0-", "bytes=5-9", "bytes=-5"} {
		if got := s.expect("miss", s.on(inTwoParts(body, false, func() {})), "Range: "+asked); got.code != http.StatusOK || got.body != body {
			s.t.Errorf("%s: got %v", asked, got)
		}
	}
}

func unannouncedTrailers(s *site) {
	for _, size := range []int{100, 11 << 20} {
		path := s.on(func(w http.ResponseWriter, r *http.Request) {
			inTwoParts(content(size), false, func() {})(w, r)
			w.Header().Set(http.TrailerPrefix+"Outcome", "failed")
		})
		for range 2 {
			response, err := s.open(path)
			harness.Check(s.t, err)
			_, err = io.Copy(io.Discard, response.Body)
			if response.Body.Close(); err != nil || response.Trailer.Get("Outcome") != "failed" {
				s.t.Errorf("after %d bytes: got trailers %v and error %v", size, response.Trailer, err)
			}
		}
		s.expectRequests(path, 2)
	}
}

func farExpires(s *site) {
	path := s.on(says(200, "Expires: Fri, 31 Dec 9999 23:59:59 GMT"))
	s.expect("miss", path)
	s.expect("hit", path)
}

const expired = "Cache-Control: max-age=3600, must-revalidate"

func validationWithNewTags(s *site) {
	path := s.on(says(200, expired, pastItsHour, `ETag: "1"`, "Cache-Tag: old"))
	s.expect("miss", path)
	s.at(path, says(http.StatusNotModified, anHour, "Cache-Tag: new"))
	s.expect("revalidated", path)
	s.invalidate(s.API.Token, "web", `{"cacheTags": ["new"]}`)
	s.at(path, says(200, anHour))
	s.expect("miss", path)
}

// dated serves ranges of a body whose only validator is its year.
func dated(body string, year int, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, field := range fields {
			name, value, _ := strings.Cut(field, ": ")
			w.Header().Set(name, value)
		}
		http.ServeContent(w, r, "", time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), strings.NewReader(body))
	}
}

// An origin that goes back to an older file finds it not modified since the newer.
func validationWithNewDate(s *site) {
	newer, older := content(3<<20), content(3<<20)
	path := s.on(dated(newer, 2024, expired, pastItsHour))
	s.expect("miss", path, "Range: bytes=0-2097151")
	s.at(path, dated(older, 2023, anHour))
	if got := s.get(path); got.err == nil && got.body != older {
		s.t.Errorf("two versions were joined: %v", got)
	}
}

func privatePart(s *site) {
	public, own := content(3<<20), content(3<<20)
	path := s.on(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie") == "" {
			dated(public, 2024, anHour)(w, r)
		} else {
			dated(own, 2024, "Cache-Control: private")(w, r)
		}
	})
	s.expect("miss", path, "Range: bytes=0-2097151")
	if got := s.get(path, "Range: bytes=2097152-", "Cookie: user=1"); got.body != own[2<<20:] {
		s.t.Errorf("its owner got %v", got)
	}
	if got := s.get(path); got.body != public {
		s.t.Errorf("another client got some of what is private: %v", got)
	}
}

func ignoredRanges(s *site) {
	body := content(11 << 20)
	path := s.on(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		dated(body, 2024, anHour)(w, r)
	})
	s.get(path) // which finds that out
	if got := s.get(path); got.body != body {
		s.t.Errorf("got %v", got)
	}
}

func outgrown(s *site) {
	path, body := s.on(says(200, anHour, pastItsHour)), content(11<<20)
	s.expect("miss", path)
	s.at(path, inTwoParts(body, false, func() {}))
	harness.Eventually(s.t, func() error {
		if got := s.get(path); got.body != body && len(s.requests(path)) < 5 {
			return fmt.Errorf("got %v", got)
		} else if got.body != body {
			s.t.Errorf("after three refreshes: %v", got)
		}
		return nil
	})
}

func noStoreOnStale(s *site) {
	path := s.on(says(200, anHour, pastItsHour))
	s.expect("miss", path)
	s.at(path, says(200, anHour))
	s.expect("stale", path, "Cache-Control: no-store")
	harness.Eventually(s.t, func() error {
		if got := s.get(path); got.status() != "hit" {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
	if asked := s.requests(path)[1].Header; asked.Get("Cache-Control") != "" {
		s.t.Errorf("what is kept answered %v", asked)
	}
}
