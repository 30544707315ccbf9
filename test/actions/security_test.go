package actions_test

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"turnout/test/fixture"
	"turnout/test/harness"
)

// guard gives the stand's service "web" the policies "back" and, if more has it, "edge".
func (s *stand) guard(rules, more string) {
	fields := "securityPolicy: back, "
	if strings.Contains(more, "name: edge") {
		fields += "edgeSecurityPolicy: edge, "
	}
	const service = "compute#backendService, name: web, "
	s.Reload(fixture.Edit(s.t, s.config, service, service+fields) + more + `
- {kind: compute#securityPolicy, name: back, advancedOptionsConfig: {requestBodyInspectionSize: 8kb, logLevel: VERBOSE}, rules: [` + rules + "]}\n")
}

func when(priority int, expression, action string) string {
	return fmt.Sprintf("{priority: %d, match: {expr: {expression: %q}}, action: %s},", priority, expression, action)
}

func throttle(count int, key string) string {
	return fmt.Sprintf("throttle, rateLimitOptions: {rateLimitThreshold: {count: %d, intervalSec: 3600}, exceedAction: deny(429), %s}", count, key)
}

func sumOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func answersSum(w http.ResponseWriter, r *http.Request) {
	content, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, sumOf(content), r.Trailer.Get("Sum"))
}

var injections = when(1, "evaluatePreconfiguredWaf('sqli-v422-stable', {'sensitivity': 1})", "deny(403)")

const (
	injection = "&id=1'+OR+'1'='1&"
	denied    = "403 403 Forbidden: denied_by_security_policy\n"
)

func TestSecurityPoliciesInspectBodiesAndPassThemOnWhole(t *testing.T) {
	inEveryPair(t, func(t *testing.T, p protocols) {
		s := start(t, p, rules("", "/again", "service: web, routeAction: {retryPolicy: {numRetries: 1, retryConditions: [5xx]}}"), service{name: "web", ports: backend(t, answersSum)})
		s.guard(injections, "")
		post := func(path string, body io.Reader) string {
			return s.send("POST", path, body, "Content-Type", "application/x-www-form-urlencoded").String()
		}
		for _, size := range []int{1, 8191, 8192, 8193, 2 << 20} {
			content := strings.Repeat("a", size)
			equal(t, post("/", strings.NewReader(content)), "200 "+sumOf([]byte(content)))
			equal(t, post("/again", iotest.HalfReader(strings.NewReader(content))), "200 "+sumOf([]byte(content)))
		}
		padding := strings.Repeat("a", 8192-len(injection))
		equal(t, post("/", strings.NewReader(padding+injection)), denied)
		equal(t, post("/", iotest.OneByteReader(strings.NewReader(injection))), denied)
		late := padding + padding + injection
		equal(t, post("/", strings.NewReader(late)), "200 "+sumOf([]byte(late)))

		invited := 0
		s.transport.CloseIdleConnections()
		s.transport = s.transport.Clone()
		s.transport.ExpectContinueTimeout = harness.Patience
		defer s.transport.CloseIdleConnections()
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { invited++ }})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, iotest.HalfReader(strings.NewReader("hello")))
		harness.Check(t, err)
		request.Header.Set("Expect", "100-continue")
		request.Trailer = http.Header{"Sum": {"and a trailer"}}
		response, err := s.transport.RoundTrip(request)
		harness.Check(t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		equal(t, fmt.Sprint(invited, string(answer)), "1"+sumOf([]byte("hello"))+"and a trailer")
	})
}

func TestSecurityPoliciesAndUnfinishedBodies(t *testing.T) {
	t.Parallel()
	s := start(t, protocols{back: "H2C"}, "", service{name: "web", ports: backend(t, harness.Says("early"))})
	s.guard(injections, "")
	for head, want := range map[string]int{
		"Content-Type: application/grpc\r\n\r\n6\r\n\x00\x00\x00\x00\x01a\r\n": 200, // a stream goes on after its first message
		"\r\n1\r\na\r\n": 400, // the rest of this one will be malformed
	} {
		conn, err := net.Dial("tcp", s.address)
		harness.Check(t, err)
		defer conn.Close()
		harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n"+head)
		in := bufio.NewReader(conn)
		for _, status := range []int{100, want} {
			response, err := http.ReadResponse(in, nil)
			harness.Check(t, err)
			defer response.Body.Close()
			if equal(t, response.StatusCode, status); want == 400 {
				fmt.Fprint(conn, "no chunk\r\n")
			}
		}
	}
}

func TestSecurityPolicyActions(t *testing.T) {
	t.Parallel()
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path, r.Header["Suspect"]) }
	s := start(t, protocols{true, "HTTP"}, rules("", "/old", "service: web, routeAction: {urlRewrite: {pathPrefixRewrite: /new}}", "/open", "service: open"),
		service{name: "web", ports: backend(t, echo)}, service{name: "open", ports: backend(t, echo)})
	policy := func(logins int) string {
		return when(1, "request.path == '/old/secret'", "deny(404)") +
			when(2, "request.path == '/moved'", "redirect, redirectOptions: {type: EXTERNAL_302, target: 'https://a.test/why#here'}") +
			when(3, "request.path == '/marked'", "allow, headerAction: {requestHeadersToAdds: [{headerName: Suspect, headerValue: '{yes}'}]}") +
			when(4, "evaluatePreconfiguredWaf('xss-v33-stable', {'sensitivity': 1})", "deny(403), preview: true") +
			when(5, "request.path == '/login'", throttle(logins, "enforceOnKey: XFF_IP")) +
			when(6, "request.path == '/tls' && origin.tls_ja4_fingerprint.startsWith('t13') && size(origin.tls_ja3_fingerprint) == 32", throttle(1, "enforceOnKey: TLS_JA4_FINGERPRINT")) +
			when(7, "request.path == '/ban'", `rate_based_ban, rateLimitOptions: {rateLimitThreshold: {count: 1, intervalSec: 3600}, banDurationSec: 60,
  exceedAction: redirect, exceedRedirectOptions: {type: EXTERNAL_302, target: 'https://a.test/slow'}}`) +
			when(8, "request.query.matches('(ab){1000}')", "allow")
	}
	edge := "- {kind: compute#securityPolicy, name: edge, type: CLOUD_ARMOR_EDGE, rules: [" + when(1, "has(request.headers['bad'])", "deny(502)") + "]}"
	s.guard(policy(2), edge)

	equal(t, s.get("/old/secret").status, 404)
	equal(t, s.get("/old/public").String(), "200 /new/public[]")
	moved := s.get("/moved")
	equal(t, fmt.Sprint(moved.status, moved.header["Location"]), "302 [https://a.test/why#here]")
	equal(t, s.get("/marked", "Suspect", "no").String(), "200 /marked[{yes}]")
	equal(t, s.get("/marked", "Bad", "1").status, 502)
	equal(t, s.get("/open", "Bad", "1").status, 200)
	equal(t, s.get("/?"+strings.Repeat("a", 11_000)).String(), denied)

	equal(t, s.get("/?q=%3Cscript%3Ealert(1)%3C/script%3E").status, 200)
	s.WaitForLog("security policy back, rule 4 (DENY): DENY, signature owasp-crs-v030301-id941100-xss in ARGS:q")
	equal(t, s.counter("security_policy_preview"), 1)

	statuses := func(path string, count int, fields ...string) (all string) {
		for range count {
			all += fmt.Sprint(s.get(path, fields...).status, " ")
		}
		return all
	}
	equal(t, statuses("/login", 3, "X-Forwarded-For", "192.0.2.1"), "200 200 429 ")
	equal(t, statuses("/login", 1, "X-Forwarded-For", "192.0.2.2, 192.0.2.1"), "200 ")
	equal(t, statuses("/tls", 2)+statuses("/ban", 2), "200 429 200 302 ")
	s.guard(policy(4), edge)
	equal(t, statuses("/login", 2, "X-Forwarded-For", "192.0.2.1")+statuses("/ban", 1), "200 429 302 ")
}

func TestPlacesComeFromFilesThatMayBeReplaced(t *testing.T) {
	t.Parallel()
	s := start(t, protocols{back: "HTTP"}, "", service{
		name: "web", fields: "customRequestHeaders: ['Place:{client_region} {client_region_subdivision} {client_city} {client_city_lat_long} {asn}']",
		ports: backend(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Place")) }),
	})
	zurich := fixture.Place{Range: "127.0.0.0/8", Region: "CH", Subdivision: "ZH", City: "Zürich", Latitude: 47.37, Longitude: 8.54}
	cities := harness.WriteFile(t, "cities.mmdb", string(fixture.GeoDatabase(t, zurich)))
	networks := harness.WriteFile(t, "networks.mmdb", string(fixture.GeoDatabase(t, fixture.Place{Range: "127.0.0.0/8", ASN: 64500})))
	s.guard(when(1, "origin.region_code == 'AQ' && origin.asn == 64500", "deny(403)"),
		fmt.Sprintf("- {apiVersion: turnout/v1, kind: Settings, metadata: {name: default}, spec: {geoDatabases: [%q, %q]}}", cities, networks))
	const known = "200 CH CHZH Zurich 47.370000,8.540000 64500"
	equal(t, s.get("/").String(), known)

	harness.Check(t, os.WriteFile(cities, []byte("half a download"), 0o600))
	s.WaitForLog("a geo database can't be read")
	equal(t, s.get("/").String(), known)

	harness.Check(t, os.WriteFile(cities, fixture.GeoDatabase(t, fixture.Place{Range: "127.0.0.0/8", Region: "AQ"}), 0o600))
	harness.Eventually(t, func() error {
		if got := s.get("/").String(); got != denied {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}
