// Package cdn tests the cache of the built binary.
package cdn

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"turnout/test/fixture"
	"turnout/test/harness"
)

// site is a balancer, and an origin that remembers what it was asked.
type site struct {
	*harness.Server
	t            *testing.T
	port, origin int
	client       *http.Client

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	asked    map[string][]*http.Request
}

const told = "cdnPolicy: {cacheMode: USE_ORIGIN_HEADERS, serveWhileStale: 0}"

// newSite takes more fields of the backend service, and more arguments of the server.
func newSite(t *testing.T, fields string, args ...string) *site {
	t.Parallel()
	s := &site{t: t, port: harness.FreePort(t), handlers: map[string]http.HandlerFunc{}, asked: map[string][]*http.Request{}}
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 256}
	t.Cleanup(transport.CloseIdleConnections)
	s.client = &http.Client{Transport: transport, Timeout: harness.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	s.origin = harness.Backend(t, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		handler := s.handlers[r.URL.Path]
		s.asked[r.URL.Path] = append(s.asked[r.URL.Path], r)
		s.mu.Unlock()
		if handler != nil {
			handler(w, r)
		}
	})
	s.Server = harness.Serve(t, s.config(fields, ""), args...)
	return s
}

func balancer(t testing.TB, port, origin int, fields, mapFields string) string {
	return fixture.Edit(t, harness.Balancer(t, port, origin),
		"protocol: HTTP\n", "protocol: HTTP\nenableCDN: true\ncustomResponseHeaders: ['Cache-Status:{cdn_cache_status}']\n"+fields+"\n",
		"defaultService: web\n", "defaultService: web\n"+mapFields+"\n",
		"timeoutSec: 1\n", "timeoutSec: 1\nunhealthyThreshold: 10\n")
}

func (s *site) config(fields, mapFields string) string {
	return balancer(s.t, s.port, s.origin, fields, mapFields)
}

// on gives the origin a new path.
func (s *site) on(handler http.HandlerFunc) string {
	path := "/" + rand.Text()
	s.at(path, handler)
	return path
}

func (s *site) at(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

// says answers with a status, fields such as "Name: value", and a body that is new each time.
func says(status int, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		for _, field := range fields {
			name, value, _ := strings.Cut(field, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		fmt.Fprint(w, rand.Text())
	}
}

const anHour = "Cache-Control: max-age=3600"

func (s *site) requests(path string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[path]
}

func (s *site) expectRequests(path string, want int) {
	s.t.Helper()
	if got := len(s.requests(path)); got != want {
		s.t.Errorf("the origin got %d requests, want %d", got, want)
	}
}

// open takes a target, or a method and a target.
func (s *site) open(line string, fields ...string) (*http.Response, error) {
	method, target, hasMethod := strings.Cut(line, " ")
	if !hasMethod {
		method, target = http.MethodGet, line
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, fmt.Sprintf("http://127.0.0.1:%d%s", s.port, target), nil)
	if err != nil {
		return nil, err
	}
	for _, field := range fields {
		if name, value, _ := strings.Cut(field, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	return s.client.Do(request)
}

type reply struct {
	code   int
	header http.Header
	body   string
	err    error
}

func (r reply) String() string {
	return fmt.Sprintf("%d %s %v, with %d bytes and error %v", r.code, r.status(), r.header, len(r.body), r.err)
}

func (r reply) status() string { return r.header.Get("Cache-Status") }

func (s *site) get(line string, fields ...string) reply {
	response, err := s.open(line, fields...)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), err}
}

// expect makes a request, and checks what the cache did with it.
func (s *site) expect(status, line string, fields ...string) reply {
	s.t.Helper()
	got := s.get(line, fields...)
	if got.err != nil || got.status() != status {
		s.t.Errorf("%s %v: got %v, want %s", line, fields, got, status)
	}
	return got
}

// compute calls Google's API, and returns the status and the body.
func (s *site) compute(token, route, body string) (int, string) {
	s.t.Helper()
	return s.Send(token, http.MethodPost, "/compute/v1/projects/default/global/"+route, body)
}

// together runs a function many times at once.
func together(count int, run func(i int)) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { run(i) })
	}
	all.Wait()
}

// awaitRequests waits until the balancer has had that many in all.
func (s *site) awaitRequests(count uint64) {
	harness.Eventually(s.t, func() error {
		if got := s.Frontend("web").Counters["requests"]; got < count {
			return fmt.Errorf("the balancer has had %d requests, want %d", got, count)
		}
		return nil
	})
}
