package cdn

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func (s *site) invalidate(token, urlMap, rule string) {
	s.t.Helper()
	var operation struct{ Name, Status string }
	for route := "urlMaps/" + urlMap + "/invalidateCache"; operation.Status != "DONE"; route, rule = "operations/"+operation.Name+"/wait", "" {
		code, text := s.compute(token, route, rule)
		if harness.Check(s.t, json.Unmarshal([]byte(text), &operation)); code != http.StatusOK || strings.Contains(text, `"error"`) {
			s.t.Fatalf("%s: %d %s", rule, code, text)
		}
	}
}

func TestInvalidationRemovesWhatItNames(t *testing.T) {
	s := newSite(t, "")
	s.Apply("- {kind: compute#backendService, name: other, loadBalancingScheme: EXTERNAL_MANAGED}\n- {kind: compute#urlMap, name: other, defaultService: other}")
	editor := s.Client(api.Token{Name: "editor", Role: "editor", Projects: []string{"default"}}).Token
	s.at("/a/1.css", says(200, anHour, css, "Cache-Tag: red, shop"))
	s.at("/a/2", says(200, anHour, "Vary: Origin", "Cache-Tag: shop"))
	s.at("/b", says(404, anHour))
	all := []string{"a.test/a/1.css", "a.test/a/1.css?v=2", "www.a.test:8080/a/2", "x.y.a.test/b"}
	missing := func() (missed []int) {
		for i, url := range all {
			if host, path, _ := strings.Cut(url, "/"); s.get("/"+path, "Host: "+host).status() != "hit" {
				missed = append(missed, i)
			}
		}
		return missed
	}
	missing()
	for rule, want := range map[string][]int{
		`{"path": "/a/1.css"}`:                         {0, 1},
		`{"path": "/a/1"}`:                             nil,
		`{"path": "/a/*"}`:                             {0, 1, 2},
		`{"path": "/*", "host": "A.test"}`:             {0, 1},
		`{"path": "/*", "host": "*.a.test"}`:           {2},
		`{"path": "/*", "host": "www.a.test:80"}`:      nil,
		`{"cacheTags": ["red", "404"]}`:                {0, 1, 3},
		`{"cacheTags": ["shop"], "path": "/a/2"}`:      {2},
		`{"cacheTags": ["text/css"]}`:                  {0, 1},
		`{"cacheTags": ["web"], "host": "x.y.a.test"}`: {3},
	} {
		if s.invalidate(editor, "web", rule); !slices.Equal(missing(), want) {
			t.Errorf("%s didn't remove exactly %v", rule, want)
		}
	}
	if s.invalidate(editor, "other", `{"path": "/*"}`); missing() != nil {
		t.Error("another map's invalidation removed something")
	}

	for rule, want := range map[string]string{
		`{}`: "is required", `{"path": "a"}`: "start it with /", `{"path": "/a?b"}`: "query", `{"path": "/*/a"}`: "misplaced",
		`{"path": "/", "host": "*"}`: "not a host", `{"cacheTags": ["a,b"]}`: "not a tag", `{"paths": "/"}`: "paths",
	} {
		code, text := s.compute(editor, "urlMaps/web/invalidateCache", rule)
		fixture.Contains(t, fmt.Sprint(code, text), "400", want)
	}
	for token, want := range map[string]int{
		s.Client(api.Token{Name: "viewer", Role: "viewer"}).Token:                            http.StatusForbidden,
		s.Client(api.Token{Name: "guest", Role: "editor", Projects: []string{"shop"}}).Token: http.StatusForbidden,
		editor: http.StatusNotFound,
	} {
		if code, text := s.compute(token, "urlMaps/none/invalidateCache", `{"path": "/*"}`); code != want {
			t.Errorf("got %d %s, want %d", code, text, want)
		}
	}
}

func TestInvalidationCoversWhatIsBeingFetchedAndWhatHostsShare(t *testing.T) {
	s := newSite(t, "cdnPolicy: {cacheKeyPolicy: {includeHost: false}}")
	handler, release := held(says(200, anHour))
	path := s.on(handler)
	go func() {
		defer release()
		harness.Eventually(t, func() error {
			if len(s.requests(path)) == 0 {
				return fmt.Errorf("the origin hasn't been asked for %s", path)
			}
			return nil
		})
		s.invalidate(s.API.Token, "web", `{"path": "/*"}`)
	}()
	s.expect("miss", path, "Host: a.test")
	s.expect("miss", path, "Host: a.test")
	s.expect("hit", path, "Host: b.test")
	s.invalidate(s.API.Token, "web", `{"path": "/*", "host": "b.test"}`)
	s.expect("miss", path, "Host: b.test")

	// A restart, with invalidations in the store, leaves them working.
	s.Server = s.Restart()
	s.client.CloseIdleConnections()
	s.expect("miss", path)
	s.invalidate(s.API.Token, "web", `{"path": "/elsewhere"}`)
	s.expect("hit", path)
	s.invalidate(s.API.Token, "web", `{"path": "/*"}`)
	s.expect("miss", path)
}
