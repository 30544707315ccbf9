package clients

import (
	"os"
	"path/filepath"
	"testing"

	"turnout/test/harness"
)

func TestGcloudTurnsLoggingOn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.initGcloud()
	harness.Check(t, os.WriteFile(filepath.Join(s.dir, "web.yaml"), []byte(harness.Balancer(t, 8080, 9001)), 0o644))
	s.prints(`"$TURNOUT" apply --project shop -f web.yaml >/dev/null
		curl -so /dev/null 127.0.0.1:8080/before
		gcloud compute backend-services update web --global --enable-logging --logging-sample-rate=1
		curl -so /dev/null 127.0.0.1:8080/after
		until "$TURNOUT" logs | grep -o '8080/.* web >' | cut -d' ' -f1 | grep .; do :; done`,
		"8080/after")
}
