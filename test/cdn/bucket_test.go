package cdn

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"turnout/test/harness"
)

func TestABucketBehindTheCache(t *testing.T) {
	s, root := newSite(t, ""), t.TempDir()
	film := content(11 << 20)
	harness.Check(t, os.Mkdir(filepath.Join(root, "films"), 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(root, "films", "a.mp4"), []byte(film), 0o644))
	harness.Check(t, os.Mkdir(filepath.Join(root, "films", "new"), 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(root, "films", "new", "index.html"), nil, 0o644))
	config := func(fields string) string {
		return s.config("", "hostRules: [{hosts: [a.test, b.test], pathMatcher: m}]\npathMatchers: [{name: m, defaultService: films}]") + fmt.Sprintf(`---
- {apiVersion: turnout/v1, kind: Settings, spec: {buckets: {roots: [{name: disk, directory: %q}], grants: [{bucketNames: ['*'], projects: ['*'], root: disk, mainPageSuffix: index.html}]}}}
- {kind: compute#backendBucket, name: films, bucketName: films, customResponseHeaders: ['Cache-Status:{cdn_cache_status}'], edgeSecurityPolicy: edge, %s}
- {kind: compute#securityPolicy, name: edge, type: CLOUD_ARMOR_EDGE, rules: [{priority: 1, action: deny(404), match: {expr: {expression: "request.query == 'barred'"}}}]}
`, root, fields)
	}
	s.Reload(config("enableCdn: true"))
	if s.expect("miss", "/a.mp4", "Host: a.test").body != film || s.expect("hit", "/a.mp4?any", "Host: b.test").body != film {
		t.Error("the film has changed")
	}
	if got := s.get("/a.mp4?barred", "Host: a.test"); got.code != http.StatusNotFound {
		t.Errorf("the edge policy let through %v", got)
	}

	// The redirect to a folder's page repeats the query, which the key leaves out.
	s.Reload(config("enableCdn: true, cdnPolicy: {negativeCaching: true}"))
	for _, query := range []string{"?token=mine", "", "?token=yours"} {
		if got := s.get("/new"+query, "Host: a.test"); got.header.Get("Location") != "/new/index.html"+query {
			t.Errorf("%q: got %v", query, got)
		}
	}

	// A key makes it private, with the cache or without.
	for _, fields := range []string{"enableCdn: true", "enableCdn: false"} {
		s.Reload(config(fields + ", signedUrlKeys: {first: " + encode([]byte(signingKey)) + "}"))
		if signed, plain := s.get(signedURL("/a.mp4?", time.Hour), "Host: a.test"), s.get("/a.mp4", "Host: a.test"); signed.body != film || plain.code != http.StatusForbidden {
			t.Errorf("%s: got %v, and without a signature %v", fields, signed, plain)
		}
	}
}
