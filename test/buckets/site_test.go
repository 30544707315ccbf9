package buckets

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"turnout/test/harness"
)

func settings(roots, grants string) string {
	return fmt.Sprintf("- {apiVersion: turnout/v1, kind: Settings, spec: {buckets: {roots: [%s], grants: [%s]}}}\n", roots, grants)
}

// balancer sends each host to the backend bucket of its name, and any other host to the first.
func balancer(port int, buckets ...string) string {
	var text, hosts, matchers strings.Builder
	for _, name := range buckets {
		fmt.Fprintf(&text, "- {kind: compute#backendBucket, name: %[1]s, bucketName: %[1]s}\n", name)
		fmt.Fprintf(&hosts, "{hosts: [%[1]s], pathMatcher: %[1]s},", name)
		fmt.Fprintf(&matchers, "{name: %[1]s, defaultService: %[1]s},", name)
	}
	return fmt.Sprintf("%s- {kind: compute#urlMap, name: map, defaultService: %s, hostRules: [%s], pathMatchers: [%s]}\n%s", &text, buckets[0], &hosts, &matchers, rule(port))
}

func rule(port int) string {
	return fmt.Sprintf(`- {kind: compute#targetHttpProxy, name: proxy, urlMap: map}
- {kind: compute#forwardingRule, name: rule, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: %d, target: proxy}
`, port)
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// visitor is a client of a balancer, which sends paths as they are written.
type visitor struct {
	t         *testing.T
	port      int
	transport *http.Transport
}

func visit(t *testing.T, port int) *visitor {
	v := &visitor{t, port, &http.Transport{DisableCompression: true, ResponseHeaderTimeout: harness.Patience}}
	t.Cleanup(v.transport.CloseIdleConnections)
	return v
}

// start takes a line such as "GET host/path", and headers as "Name: value". It leaves the body unread.
func (v *visitor) start(line string, headers ...string) reply {
	v.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	host, path, _ := strings.Cut(target, "/")
	request := &http.Request{Method: method, Host: host, Header: http.Header{}, URL: &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", v.port), Opaque: "/" + path}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := v.transport.RoundTrip(request)
	harness.Check(v.t, err)
	v.t.Cleanup(func() { _ = response.Body.Close() })
	return reply{Response: response, t: v.t, asked: fmt.Sprintf("%.200s %q", line, headers)}
}

type reply struct {
	*http.Response
	t           *testing.T
	asked, text string
}

func (v *visitor) ask(line string, headers ...string) reply {
	v.t.Helper()
	response := v.start(line, headers...)
	text, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatalf("%s %q: %v", line, headers, err)
	}
	response.text = string(text)
	return response
}

// is expects a status, and headers as "Name: value". An empty value expects none.
func (r reply) is(status int, headers ...string) reply {
	r.t.Helper()
	if r.StatusCode != status {
		r.t.Errorf("%s: got %d %.100q, want %d", r.asked, r.StatusCode, r.text, status)
	}
	for _, header := range headers {
		if name, want, _ := strings.Cut(header, ": "); strings.Join(r.Header.Values(name), ", ") != want {
			r.t.Errorf("%s: %s is %q, want %q", r.asked, name, r.Header.Values(name), want)
		}
	}
	return r
}

func (r reply) says(text string) reply {
	r.t.Helper()
	if r.text != text {
		r.t.Errorf("%s: got %d bytes, %.60q, want %d, %.60q", r.asked, len(r.text), r.text, len(text), text)
	}
	return r
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

const (
	digits  = "0123456789"
	oddName = "a b+c&d=é%?#.txt"
	website = "mainPageSuffix: index.html, notFoundPage: errors/404.html"
)

// objects are what checkObjects expects in the buckets plain and site, of which the second is a website.
var objects = map[string]string{
	"digits.txt": digits, "empty.txt": "", "large.bin": noise(5<<20 + 7), oddName: "odd", ".well-known/a.txt": "known",
	"index.html": "home", "docs/index.html": "docs", "bare/a.txt": "a", "errors/404.html": "lost",
}

// checkObjects holds every kind of root to the same behaviour.
func checkObjects(v *visitor) {
	const get = "GET plain/digits.txt"
	whole := v.ask(get).is(200, "Content-Type: text/plain; charset=utf-8", "Content-Length: 10", "Accept-Ranges: bytes",
		"Cache-Control: public, max-age=3600", "Via: 1.1 google", "Server: ").says(digits)
	tag, modified := whole.Header.Get("ETag"), whole.Header.Get("Last-Modified")
	if _, err := http.ParseTime(modified); err != nil || !strings.HasPrefix(tag, `"`) || whole.Header.Get("Date") == "" {
		v.t.Fatalf("want a strong ETag, Last-Modified and Date: %v", whole.Header)
	}
	v.ask("HEAD plain/digits.txt").is(200, "Content-Length: 10", "ETag: "+tag, "Last-Modified: "+modified).says("")
	v.ask(get + "?acl&versionId=1").is(200).says(digits)
	v.ask("GET plain/empty.txt").is(200, "Content-Length: 0")
	v.ask("GET plain/large.bin").is(200, "Content-Type: application/octet-stream").says(objects["large.bin"])
	v.ask("GET plain/" + url.PathEscape(oddName)).is(200).says("odd")
	v.ask("GET plain/.well-known/a.txt").is(200).says("known")

	const past = "Sat, 01 Jan 2000 00:00:00 GMT"
	for headers, status := range map[string]int{
		"If-None-Match: " + tag: 304, `If-None-Match: "a,b", W/` + tag: 304, "If-None-Match: *": 304, `If-None-Match: "old"`: 200,
		"If-Modified-Since: " + modified: 304, "If-Modified-Since: " + past: 200, "If-Modified-Since: soon": 200,
		`If-None-Match: "old"|If-Modified-Since: ` + modified: 200, `If-None-Match: "old"|If-None-Match: ` + tag: 304,
		"If-Match: " + tag: 200, "If-Match: *": 200, "If-Match: W/" + tag: 412, `If-Match: "old"`: 412,
		"If-Unmodified-Since: " + modified: 200, "If-Unmodified-Since: " + past: 412, "If-Match: *|If-Unmodified-Since: " + past: 200,
		"Range: bytes=0-1|If-Range: " + tag: 206, "Range: bytes=0-1|If-Range: " + modified: 206,
		"Range: bytes=0-1|If-Range: W/" + tag: 200, "Range: bytes=0-1|If-Range: " + past: 200, `Range: bytes=99-|If-Range: "old"`: 200,
		"Range: bytes=99-|If-None-Match: " + tag: 304, `Range: bytes=0-1|If-Match: "old"`: 412,
		"Range: bytes=0-1,3-4": 200, "Range: bytes=4-2": 200, "Range: lines=0-1": 200, "Range: bytes=-": 200, "Range: bytes=+1-2": 200,
	} {
		v.ask(get, strings.Split(headers, "|")...).is(status).says(map[int]string{200: digits, 206: "01", 412: "412 Precondition Failed\n"}[status])
	}
	v.ask(get, "If-None-Match: "+tag).is(304, "ETag: "+tag, "Cache-Control: public, max-age=3600", "Content-Type: ")

	for asked, want := range map[string][2]int{"2-4": {2, 4}, "7-": {7, 9}, "-3": {7, 9}, "-99": {0, 9}, "0-": {0, 9}, "9-99999999999999999999": {9, 9}, "3-99": {3, 9}} {
		v.ask(get, "Range: bytes="+asked).is(206, fmt.Sprintf("Content-Range: bytes %d-%d/10", want[0], want[1]), "ETag: "+tag).says(digits[want[0] : want[1]+1])
	}
	for _, asked := range []string{"10-", "10-20", "-0", "99999999999999999999-"} {
		v.ask(get, "Range: bytes="+asked).is(416, "Content-Range: bytes */10")
	}
	v.ask("GET plain/empty.txt", "Range: bytes=0-99").is(416, "Content-Range: bytes */0")
	v.ask("GET plain/large.bin", "Range: bytes=4194304-6291455").is(206, "Content-Range: bytes 4194304-5242886/5242887").says(objects["large.bin"][4<<20:])

	for _, method := range []string{"POST", "PUT", "DELETE", "OPTIONS"} {
		v.ask(method+" plain/digits.txt").is(405, "Allow: GET, HEAD")
	}
	for _, path := range []string{
		"", "?list-type=2", "docs", "docs/", "missing", "digits.txt/", "digits.txt/a", "docs//index.html", "docs%2Findex.html",
		`docs\index.html`, "docs%5cindex.html", "digits.txt%00", "%ff", "%252e%252e/site/digits.txt", strings.Repeat("a", 300), strings.Repeat("a/", 600) + "a",
	} {
		v.ask("GET plain/" + path).is(404).says("404 Not Found\n")
		v.ask("HEAD plain/" + path).is(404)
	}
	for _, path := range []string{"..%2fsite/digits.txt", `..\site\digits.txt`, "%2e%2e%5csite/digits.txt", "%zz"} {
		v.ask("GET plain/" + path).is(400)
	}
	v.ask("GET plain/%2e%2e/site/digits.txt").is(302, "Location: http://plain/site/digits.txt")

	v.ask("GET site/").is(200, "Content-Type: text/html; charset=utf-8").says("home")
	v.ask("GET site/docs/").is(200).says("docs")
	v.ask("GET site/docs?a=1").is(301, "Location: /docs/index.html?a=1")
	for _, path := range []string{"missing", "bare", "bare/"} {
		v.ask("GET site/"+path, "Range: bytes=0-1", "If-None-Match: *").is(404, "Content-Type: text/html; charset=utf-8", "ETag: ", "Cache-Control: ").says("lost")
	}
	v.ask("HEAD site/missing").is(404, "Content-Length: 4")
}
