package clients

import (
	"os"
	"path/filepath"
	"testing"

	"turnout/test/harness"
)

func TestGcloudDrivesTheCache(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.initGcloud()
	harness.Check(t, os.WriteFile(filepath.Join(s.dir, "web.yaml"), []byte(harness.Balancer(t, 8080, 9001)), 0o644))
	s.run(`"$TURNOUT" apply --project shop -f web.yaml
		head -c 16 /dev/urandom | base64 | tr +/ -_ > key
		gcloud compute backend-services add-signed-url-key web --key-name=first --key-file=key
		gcloud compute backend-services update web --global --enable-cdn --cache-mode=FORCE_CACHE_ALL --default-ttl=600 \
			--cache-key-query-string-blacklist=utm --negative-caching-policy=404=5 --custom-response-header='Cached:{cdn_cache_status}'`)
	s.prints("gcloud compute backend-services describe web --global --format='value(cdnPolicy.signedUrlKeyNames)'", "first")
	const show = `show() { curl -so /dev/null -w '%{http_code} %header{cached}\n' "$1"; }
		`
	s.prints(show+`show 127.0.0.1:8080/a; show '127.0.0.1:8080/a?utm=1'
		url=$(gcloud compute sign-url http://127.0.0.1:8080/a --key-name=first --key-file=key --expires-in=1h --format='value(signedUrl)')
		show "$url"; show "$url"; show "${url/\/a/\/b}"
		gcloud compute url-maps invalidate-cdn-cache web --path='/*'
		show 127.0.0.1:8080/a
		gcloud compute backend-services delete-signed-url-key web --key-name=first
		show "${url/\/a/\/b}"`,
		"200 miss", "200 hit", "200 miss", "200 hit", "403 disabled", "200 miss", "200 miss")
	s.run("gcloud compute backend-services update web --global --cache-mode=USE_ORIGIN_HEADERS")
	s.prints(show+"show 127.0.0.1:8080/a", "200 uncacheable")
}

func TestTerraformDrivesTheCache(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.initTerraform("cdn")
	s.run(apply)
	s.run(emptyPlan)
	s.env = append(s.env, "TF_VAR_updated=true")
	s.run(apply)
	s.run(emptyPlan)
}
