package cdn

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"turnout/test/harness"
)

// The origin's Age makes a response old without any waiting.
const pastItsHour = "Age: 3700"

func TestAnExpiredResponseIsValidated(t *testing.T) {
	s := newSite(t, told)
	path := s.on(says(200, anHour, pastItsHour, `ETag: "1"`, "X-Note: old", "X-Kept: yes"))
	first := s.expect("miss", path)

	s.at(path, says(http.StatusNotModified, anHour, "X-Note: new"))
	again := s.expect("revalidated", path, `If-None-Match: "other"`)
	if asked := s.requests(path)[1].Header.Get("If-None-Match"); asked != `"1"` {
		t.Errorf("the origin was asked about %s", asked)
	}
	for _, got := range []reply{again, s.expect("hit", path)} {
		if got.code != 200 || got.body != first.body || got.header.Get("X-Note") != "new" || got.header.Get("X-Kept") != "yes" {
			t.Errorf("got %v", got)
		}
	}
}

func TestAValidationThatSetsACookieServesOnlyItsOwnClient(t *testing.T) {
	s := newSite(t, told)
	path := s.on(says(200, "Cache-Control: no-cache", `ETag: "1"`))
	s.expect("miss", path)
	s.at(path, says(http.StatusNotModified, anHour, "Set-Cookie: id=1"))
	if got := s.expect("revalidated", path); got.header.Get("Set-Cookie") != "id=1" {
		t.Errorf("got %v", got)
	}
	s.at(path, says(200))
	s.expect("uncacheable", path)
}

func TestClientsConditionsAreAnswered(t *testing.T) {
	s := newSite(t, told)
	const modified = "Mon, 01 Jan 2024 00:00:00 GMT"
	path := s.on(says(200, anHour, `ETag: W/"a,b"`, "Last-Modified: "+modified))
	if got := s.expect("miss", path, `If-None-Match: "a,b"`); got.code != http.StatusNotModified || s.requests(path)[0].Header.Get("If-None-Match") != "" {
		t.Errorf("a miss got %v", got)
	}
	for condition, want := range map[string]int{
		`If-None-Match: "x", W/"a,b"`: 304, "If-None-Match: *": 304, `If-None-Match: "a"`: 200,
		"If-Modified-Since: " + modified: 304, "If-Modified-Since: Sun, 31 Dec 2023 00:00:00 GMT": 200, "If-Modified-Since: soon": 200,
	} {
		if got := s.expect("hit", path, condition); got.code != want {
			t.Errorf("%s: got %v", condition, got)
		}
	}
	s.expect("uncacheable", path, `If-Match: "a,b"`)

	// Once a path is known to be private, its origin sees the conditions.
	own := s.on(says(200, "Cache-Control: private", `ETag: "1"`))
	if got := s.expect("uncacheable", own, `If-None-Match: "1"`); got.code != http.StatusNotModified {
		t.Errorf("got %v", got)
	}
	if s.get(own, `If-None-Match: "1"`); s.requests(own)[1].Header.Get("If-None-Match") != `"1"` {
		t.Error("the condition was left out again")
	}
}

func TestAStaleResponseServesWhileItIsFetchedAgain(t *testing.T) {
	s := newSite(t, "")
	path := s.on(says(200, anHour, pastItsHour))
	first := s.expect("miss", path)

	s.at(path, says(http.StatusInternalServerError))
	harness.Eventually(t, func() error {
		if got := s.expect("stale", path); got.body != first.body {
			t.Fatalf("while the origin fails: %v", got)
		} else if len(s.requests(path)) < 4 {
			return fmt.Errorf("the origin has had %d requests", len(s.requests(path)))
		}
		return nil
	})
	if got := s.get(path, "Cache-Control: max-stale=10"); got.code != http.StatusInternalServerError {
		t.Errorf("a client that wants nothing so old got %v", got)
	}

	var fetches atomic.Int32
	release := make(chan struct{})
	s.at(path, func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		<-release
		says(200, anHour)(w, r)
	})
	together(20, func(int) { s.expect("stale", path) })
	close(release)
	harness.Eventually(t, func() error {
		if got := s.get(path); got.status() != "hit" || got.body == first.body {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
	if fetches.Load() != 1 {
		t.Errorf("it was fetched %d times", fetches.Load())
	}

	for _, control := range []string{"max-age=3600, must-revalidate", "max-age=3600, stale-while-revalidate=10", "max-age=0"} {
		strict := s.on(says(200, "Cache-Control: "+control, pastItsHour, `ETag: "1"`))
		s.expect("miss", strict)
		s.at(strict, says(http.StatusInternalServerError))
		if got := s.get(strict); got.code != http.StatusInternalServerError {
			t.Errorf("%s: got %v", control, got)
		}
	}
}

func TestAResponseExpiresByTheClock(t *testing.T) {
	s := newSite(t, "cdnPolicy: {cacheMode: FORCE_CACHE_ALL, defaultTtl: 1, serveWhileStale: 0}")
	path := s.on(says(200))
	first := s.expect("miss", path)
	harness.Eventually(t, func() error {
		if got := s.get(path); got.body == first.body {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
}
