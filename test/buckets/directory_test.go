package buckets

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestADirectory(t *testing.T) {
	t.Parallel()
	root, port := t.TempDir(), harness.FreePort(t)
	for name, content := range objects {
		write(t, root, "plain/"+name, content)
		write(t, root, "site/"+name, content)
	}
	server := harness.Serve(t, balancer(port, "plain", "site", "live")+settings(fmt.Sprintf("{name: disk, directory: %q}", root),
		`{root: disk, bucketNames: [site], projects: [default], `+website+`}, {root: disk, bucketNames: ["*"], projects: ["*"]}`))
	plain := filepath.Join(root, "plain")

	t.Run("objects", func(t *testing.T) { checkObjects(visit(t, port)) })

	t.Run("only regular files inside the bucket", func(t *testing.T) {
		v, outside := visit(t, port), write(t, t.TempDir(), "secret", "secret")
		for name, to := range map[string]string{"inside": "digits.txt", "absolute": outside, "sibling": "../site/digits.txt", "up": "..", "loop": "loop"} {
			harness.Check(t, os.Symlink(to, filepath.Join(plain, name)))
		}
		harness.Check(t, syscall.Mkfifo(filepath.Join(plain, "fifo"), 0o644))
		if syscall.Mknod(filepath.Join(plain, "null"), syscall.S_IFCHR|0o644, 1<<8|3) == nil { // only root may
			v.ask("GET plain/null").is(404)
		}
		v.ask("GET plain/inside").is(200).says(digits)
		for _, path := range []string{"absolute", "sibling", "up/site/digits.txt", "loop", "fifo", "fifo/a"} {
			v.ask("GET plain/" + path).is(404)
		}
	})

	t.Run("a link swaps the whole bucket, within the root", func(t *testing.T) {
		v, live := visit(t, port), filepath.Join(root, "live")
		v.ask("GET live/a").is(502).says("502 Bad Gateway: failed_to_read_bucket\n")
		server.WaitForLog("its directory doesn't exist: create " + live)
		point := func(to string) {
			harness.Check(t, os.Symlink(to, live+".new"))
			harness.Check(t, os.Rename(live+".new", live))
		}
		var tag string
		for _, release := range []string{"v1", "v2"} { // of the same size and time, as a reproducible build makes them
			harness.Check(t, os.Chtimes(write(t, root, release+"/a", release), time.Unix(1, 0), time.Unix(1, 0)))
			point(release)
			tag = v.ask("GET live/a", "If-None-Match: "+tag).is(200).says(release).Header.Get("ETag")
		}
		point(filepath.Dir(write(t, t.TempDir(), "a", "secret")))
		v.ask("GET live/a").is(502)
		harness.Check(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o644))
		point("pipe")
		v.ask("GET live/a").is(502)
	})

	const huge = 128 << 20 // more than the sockets hold
	sparse := func(t *testing.T, name string) string {
		path := write(t, plain, name, "")
		harness.Check(t, os.Truncate(path, huge))
		return path
	}
	for name, change := range map[string]func(path string) error{
		"shortened": func(path string) error { return os.Truncate(path, huge/2) },
		"rewritten": func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1, 0)) },
	} {
		t.Run("a file that is "+name, func(t *testing.T) {
			path := sparse(t, name)
			response := visit(t, port).start("GET plain/" + name)
			harness.Check(t, change(path))
			if n, err := io.Copy(io.Discard, response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("read %d bytes, and then %v", n, err)
			}
			server.WaitForLog("the file changed while it was being sent")
		})
	}

	t.Run("a file that is replaced by renaming arrives whole, in little memory", func(t *testing.T) {
		path, before := sparse(t, "replaced"), peakMemory(t, server)
		response := visit(t, port).start("GET plain/replaced")
		harness.Check(t, os.Rename(write(t, plain, "next", "next"), path))
		if n, err := io.Copy(io.Discard, response.Body); n != huge || err != nil {
			t.Errorf("read %d bytes, and then %v", n, err)
		}
		if grown := peakMemory(t, server) - before; grown > huge/2 {
			t.Errorf("the server grew by %d bytes", grown)
		}
	})

	t.Run("nothing stays open, though a client leaves", func(t *testing.T) {
		sparse(t, "left")
		harness.Check(t, visit(t, port).start("GET plain/left").Body.Close())
		harness.Eventually(t, func() error {
			links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", server.Pid()))
			for _, link := range links {
				if to, _ := os.Readlink(link); strings.HasPrefix(to, root) {
					return fmt.Errorf("%s is open", to)
				}
			}
			return nil
		})
	})
}

// peakMemory is 0 on a system that doesn't tell.
func peakMemory(t *testing.T, server *harness.Server) (size int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Pid()))
	if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
		_, err := fmt.Sscan(rest, &size)
		harness.Check(t, err)
	}
	return size << 10
}

func TestRouteActionsAndErrorPages(t *testing.T) {
	t.Parallel()
	root, port, long := t.TempDir(), harness.FreePort(t), strings.Repeat(digits, 500)
	for name, content := range map[string]string{"a.txt": "a", "long.txt": long, "v2/docs/index.html": "docs", "sorry.html": "sorry"} {
		write(t, root, "files/"+name, content)
	}
	copies := make(chan string, 1)
	shadow := harness.Backend(t, func(_ http.ResponseWriter, r *http.Request) { copies <- r.URL.Path })
	harness.Serve(t, settings(fmt.Sprintf("{name: disk, directory: %q}", root), "{root: disk, bucketNames: [files], projects: [default], mainPageSuffix: index.html}")+rule(port)+fmt.Sprintf(`
- {kind: compute#backendBucket, name: files, bucketName: files, compressionMode: AUTOMATIC, customResponseHeaders: ["X-From: {client_ip_address}"]}
- {kind: compute#networkEndpointGroup, name: shadow, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [{ipAddress: 127.0.0.1, port: %d}]}
- {kind: compute#healthCheck, name: shadow, type: TCP, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}
- {kind: compute#backendService, name: shadow, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [shadow], backends: [{group: shadow, balancingMode: RATE, maxRate: 100}]}
- {kind: compute#backendService, name: down, loadBalancingScheme: EXTERNAL_MANAGED}
- kind: compute#urlMap
  name: map
  defaultService: files
  tests: [{host: a, path: /app/a, service: files, expectedOutputUrl: "http://a/v2/a"}]
  hostRules: [{hosts: ["*"], pathMatcher: m}]
  pathMatchers:
  - name: m
    defaultService: files
    routeRules:
    - {priority: 1, matchRules: [{prefixMatch: /app/}], service: files, routeAction: {urlRewrite: {pathPrefixRewrite: /v2/}}}
    - {priority: 2, matchRules: [{headerMatches: [{headerName: do, exactMatch: edit}]}], service: files,
       headerAction: {requestHeadersToRemove: [Range], responseHeadersToAdd: [{headerName: Cache-Control, headerValue: no-cache, replace: true}]}}
    - {priority: 3, matchRules: [{headerMatches: [{headerName: origin, presentMatch: true}]}], service: files,
       routeAction: {corsPolicy: {allowOrigins: ["https://a.test"], allowMethods: [GET]}}}
    - {priority: 4, matchRules: [{headerMatches: [{headerName: do, exactMatch: abort}]}], service: files,
       routeAction: {faultInjectionPolicy: {abort: {httpStatus: 418, percentage: 100}, delay: {fixedDelay: {nanos: 1000}, percentage: 100}}}}
    - {priority: 5, matchRules: [{headerMatches: [{headerName: do, exactMatch: mirror}]}], service: files, routeAction: {requestMirrorPolicy: {backendService: shadow}}}
    - {priority: 6, matchRules: [{prefixMatch: /down}], service: down,
       customErrorResponsePolicy: {errorService: files, errorResponseRules: [{matchResponseCodes: [5xx], path: /sorry.html}]}}
    - {priority: 7, matchRules: [{prefixMatch: /spa/}], service: files, customErrorResponsePolicy: {errorService: files, errorResponseRules: [
       {matchResponseCodes: ["404"], path: /a.txt, overrideResponseCode: 200}, {matchResponseCodes: ["405"], path: /missing}]}}
`, shadow))
	v := visit(t, port)

	v.ask("GET a/a.txt").is(200, "X-From: 127.0.0.1").says("a")
	v.ask("GET a/missing").is(404, "X-From: 127.0.0.1")
	packed := v.ask("GET a/long.txt", "Accept-Encoding: gzip").is(200, "Content-Encoding: gzip", "Vary: Accept-Encoding")
	unpacked, err := gzip.NewReader(strings.NewReader(packed.text))
	harness.Check(t, err)
	if text, err := io.ReadAll(unpacked); string(text) != long || err != nil {
		t.Errorf("unpacked %d bytes, and then %v", len(text), err)
	}
	v.ask("GET a/long.txt", "Accept-Encoding: gzip", "If-None-Match: "+packed.Header.Get("ETag")).is(304)
	v.ask("GET a/long.txt", "Accept-Encoding: gzip", "Range: bytes=0-1999").is(206, "Content-Encoding: ").says(long[:2000])

	v.ask("GET a/app/docs/").is(200).says("docs")
	v.ask("GET a/app/docs").is(301, "Location: /app/docs/index.html")
	v.ask("GET a/long.txt", "Do: edit", "Range: bytes=0-1").is(200, "Cache-Control: no-cache").says(long)
	v.ask("GET a/a.txt", "Origin: https://a.test").is(200, "Access-Control-Allow-Origin: https://a.test").says("a")
	v.ask("OPTIONS a/a.txt", "Origin: https://a.test", "Access-Control-Request-Method: GET").is(200, "Access-Control-Allow-Methods: GET")
	v.ask("GET a/a.txt", "Do: abort").is(418)
	v.ask("GET a/a.txt", "Do: mirror").is(200).says("a")
	fixture.Contains(t, next(t, copies), "/a.txt")

	v.ask("GET a/down", "Range: bytes=0-1").is(503, "Content-Type: text/html; charset=utf-8", "Cache-Control: ", "ETag: ", "X-From: 127.0.0.1").says("sorry")
	v.ask("HEAD a/down").is(503, "Content-Length: 5")
	v.ask("GET a/spa/cart").is(200).says("a")
	v.ask("POST a/spa/cart").is(405, "Allow: GET, HEAD").says("Not Found Error\n")
}

func next(t *testing.T, events <-chan string) string {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(harness.Patience):
		t.Fatal("nothing happened")
		return ""
	}
}

func TestTheExampleOverHTTP2(t *testing.T) {
	t.Parallel()
	root, port := t.TempDir(), harness.FreePort(t)
	for name, content := range objects {
		write(t, root, "site/"+name, content)
	}
	pair := fixture.NewPair(t)
	harness.Serve(t, fixture.Edit(t, harness.Example(t, "buckets/site.yaml"), "directory: /srv/buckets", "directory: "+root, `"8082"`, fmt.Sprint(port),
		"targetHttpProxy", "targetHttpsProxy\nsslCertificates: [pair]")+fmt.Sprintf("---\n{kind: compute#sslCertificate, name: pair, certificate: %q, privateKey: %q}\n", pair.Certificate, pair.Key))
	client := &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: trusting(pair.Certificate)}}
	defer client.CloseIdleConnections()
	for path, want := range map[string]string{"": "home", "docs": "docs", "empty.txt": "", "large.bin": objects["large.bin"]} {
		response, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d/%s", port, path))
		harness.Check(t, err)
		text, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil || response.ProtoMajor != 2 {
			t.Fatalf("/%s over %s: %v", path, response.Proto, err)
		}
		reply{response, t, path, string(text)}.is(200, "X-Content-Type-Options: nosniff").says(want)
	}
}
