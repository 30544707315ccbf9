// Package observe tests the logs, metrics and traces of the built binary.
package observe

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

// site has a global balancer with three services, a regional one, and a TCP proxy.
type site struct {
	*harness.Server
	t                               *testing.T
	web, secure, inner, stream, app int
	ca                              *fixture.Issued
}

func origin(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		harness.EchoWebSocket(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("X-Parent", r.Header.Get("Traceparent"))
	w.Header().Set("X-Cloud", r.Header.Get("X-Cloud-Trace-Context"))
	w.Header().Set("Cache-Control", r.Header.Get("X-Control"))
	if status, err := strconv.Atoi(r.Header.Get("X-Status")); err == nil {
		w.WriteHeader(status)
	}
	fmt.Fprint(w, strings.Repeat("x", 1000))
}

const config = `
- {kind: compute#healthCheck, name: app, type: TCP, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}
- {kind: compute#networkEndpointGroup, name: app, zone: local-b, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [{ipAddress: 127.0.0.1, port: $APP}]}
- kind: compute#backendService
  name: web
  loadBalancingScheme: EXTERNAL_MANAGED
  healthChecks: [app]
  backends: &backends [{group: app, balancingMode: RATE, maxRate: 50}]
  enableCDN: true
  cdnPolicy: {cacheMode: USE_ORIGIN_HEADERS}
  securityPolicy: guard
  logConfig: {enable: true, optionalMode: CUSTOM, optionalFields: [tls], loggingHttpRequestHeaders: [{headerName: X-Note}], loggingHttpResponseHeaders: [{headerName: Content-Type}]}
- {kind: compute#backendService, name: half, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [app], backends: *backends, logConfig: {enable: true, sampleRate: 0.5}}
- {kind: compute#backendService, name: quiet, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [app], backends: *backends}
- {kind: compute#backendService, name: empty, loadBalancingScheme: EXTERNAL_MANAGED}
- kind: compute#securityPolicy
  name: guard
  rules:
  - {priority: 1, preview: true, action: deny(404), match: {expr: {expression: "request.path == '/denied'"}}}
  - {priority: 2, action: deny(403), match: {expr: {expression: "request.path == '/denied'"}}}
  - {priority: 3, action: throttle, match: {expr: {expression: "request.path == '/limited'"}}, rateLimitOptions: {conformAction: allow, exceedAction: deny(429), enforceOnKey: IP, rateLimitThreshold: {count: 1, intervalSec: 3600}}}
- kind: compute#urlMap
  name: site
  defaultService: web
  hostRules: [{hosts: ['*'], pathMatcher: all}]
  pathMatchers:
  - name: all
    defaultService: web
    pathRules: [{paths: [/half], service: half}, {paths: [/quiet/*], service: quiet}, {paths: [/empty], service: empty}, {paths: [/old], urlRedirect: {pathRedirect: /new}}]
- {kind: compute#targetHttpProxy, name: plain, urlMap: site}
- {kind: compute#targetHttpsProxy, name: secure, urlMap: site, sslCertificates: [site]}
- {kind: compute#forwardingRule, name: web, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: '$WEB', target: plain}
- {kind: compute#forwardingRule, name: secure, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: '$SECURE', target: secure}
- {kind: compute#backendService, name: web, region: local, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [app], backends: *backends, logConfig: {enable: true}}
- {kind: compute#backendService, name: empty, region: local, loadBalancingScheme: EXTERNAL_MANAGED, logConfig: {enable: true}}
- {kind: compute#urlMap, name: site, region: local, defaultService: web, hostRules: [{hosts: ['*'], pathMatcher: all}], pathMatchers: [{name: all, defaultService: web, pathRules: [{paths: [/empty], service: empty}]}]}
- {kind: compute#targetHttpProxy, name: plain, region: local, urlMap: site}
- {kind: compute#forwardingRule, name: web, region: local, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: '$INNER', target: plain}
- {kind: compute#backendService, name: stream, loadBalancingScheme: EXTERNAL_MANAGED, protocol: TCP, healthChecks: [app], backends: [{group: app, balancingMode: CONNECTION, maxConnections: 10}], logConfig: {enable: true}}
- {kind: compute#targetTcpProxy, name: stream, service: stream}
- {kind: compute#forwardingRule, name: stream, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: '$STREAM', target: stream}
`

func newSite(t *testing.T, options harness.Options) *site {
	t.Parallel()
	s := &site{
		t: t, web: harness.FreePort(t), secure: harness.FreeTwinPorts(t), inner: harness.FreePort(t), stream: harness.FreePort(t),
		app: harness.Backend(t, origin), ca: fixture.NewAuthority(t, "root"),
	}
	var pairs []string
	for name, port := range map[string]int{"$WEB": s.web, "$SECURE": s.secure, "$INNER": s.inner, "$STREAM": s.stream, "$APP": s.app} {
		pairs = append(pairs, name, strconv.Itoa(port))
	}
	options.Config = strings.NewReplacer(pairs...).Replace(config) + s.ca.For("a.test").Resource("site") + options.Config
	options.Args = append(options.Args, "--zone", "local-a", "--name", "first")
	s.Server = harness.Start(t, options)
	return s
}

var client = &http.Client{Timeout: harness.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// get takes fields such as "Name: value", and returns the response's.
func (s *site) get(port int, target string, fields ...string) http.Header {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", port, target), nil)
	harness.Check(s.t, err)
	request.Host = "a.test"
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		request.Header.Add(name, value)
	}
	response, err := client.Do(request)
	harness.Check(s.t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.Header
}

// entry is a line of the log.
type entry json.RawMessage

// at returns the value at a path of names and indexes, as text, or "" if there is none.
func (e entry) at(path string) string {
	var value any
	_ = json.Unmarshal(e, &value)
	for name := range strings.SplitSeq(path, ".") {
		if list, isList := value.([]any); isList {
			i, _ := strconv.Atoi(name)
			value = list[i]
		} else {
			object, _ := value.(map[string]any)
			value = object[name]
		}
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// expect takes pairs such as "path=value".
func (s *site) expect(e entry, pairs ...string) {
	s.t.Helper()
	for _, pair := range pairs {
		if path, want, _ := strings.Cut(pair, "="); e.at(path) != want {
			s.t.Errorf("%s is %q, want %q, in %s", path, e.at(path), want, e)
		}
	}
}

// entries waits for some, since a request is logged only after its client has the response.
func (s *site) entries(count int, query api.LogQuery) (all []entry) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		logs, err := s.API.Logs(s.t.Context(), query)
		if err != nil || len(logs.Entries) != count {
			return fmt.Errorf("%+v has %s and %w, want %d entries", query, logs.Entries, err, count)
		}
		for _, each := range logs.Entries {
			all = append(all, entry(each))
		}
		return nil
	})
	return all
}

func (s *site) only(query api.LogQuery) entry {
	s.t.Helper()
	return s.entries(1, query)[0]
}

func (s *site) scrape(token string) (status int, text string) {
	return s.Send(token, http.MethodGet, "/metrics", "")
}

// metric waits until a series has a value that is wanted.
func (s *site) metric(series string, wanted func(float64) bool) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		_, text := s.scrape(s.API.Token)
		_, rest, found := strings.Cut(text, "\nturnout_"+series+" ")
		rest, _, _ = strings.Cut(rest, "\n")
		if value, _ := strconv.ParseFloat(rest, 64); !found || !wanted(value) {
			return fmt.Errorf("%s is %q in\n%s", series, rest, text)
		}
		return nil
	})
}

func is(want float64) func(float64) bool      { return func(got float64) bool { return got == want } }
func atLeast(want float64) func(float64) bool { return func(got float64) bool { return got >= want } }
