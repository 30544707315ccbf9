package clients

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"testing/fstest"

	"turnout/test/harness"
)

// newBucketSite grants the buckets blue and green, whose main pages say their names.
func newBucketSite(t *testing.T) *site {
	s, root := newSite(t), t.TempDir()
	harness.Check(t, os.CopyFS(root, fstest.MapFS{"blue/index.html": {Data: []byte("blue")}, "green/index.html": {Data: []byte("green")}}))
	s.Apply(fmt.Sprintf(`{apiVersion: turnout/v1, kind: Settings, spec: {buckets: {roots: [{name: disk, directory: %q}],
  grants: [{root: disk, bucketNames: [blue, green], projects: [shop], mainPageSuffix: index.html}]}}}`, root))
	return s
}

// showsColour expects a colour as the main page, and in a custom header.
func (s *site) showsColour(colour string) {
	s.t.Helper()
	client := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DialContext: s.host.Dial, DisableKeepAlives: true}}
	response, err := client.Get("http://127.0.0.1:8080/")
	harness.Check(s.t, err)
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); err != nil || string(text) != colour || response.Header.Get("X-Colour") != colour {
		s.t.Errorf("got %q, %v and %v, want %s", text, response.Header, err, colour)
	}
}

func TestGcloudBackendBuckets(t *testing.T) {
	t.Parallel()
	s := newBucketSite(t)
	s.initGcloud()
	s.run(`gcloud compute backend-buckets create site --gcs-bucket-name=blue --compression-mode=AUTOMATIC --custom-response-header='X-Colour: blue'
gcloud compute url-maps create site --default-backend-bucket=site
gcloud compute target-http-proxies create site --url-map=site
gcloud compute forwarding-rules create site --global --target-http-proxy=site --address=127.0.0.1 --ports=8080`)
	s.showsColour("blue")
	s.run("gcloud compute backend-buckets update site --gcs-bucket-name=green --custom-response-header='X-Colour: green'")
	s.showsColour("green")
}

func TestTerraformBackendBuckets(t *testing.T) {
	t.Parallel()
	s := newBucketSite(t)
	s.initTerraform("buckets")
	s.run(apply)
	s.showsColour("blue")
	s.env = append(s.env, "TF_VAR_bucket=green")
	s.run(apply)
	s.showsColour("green")
	s.run(emptyPlan)
}
