package explain_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"turnout/internal/api"
	"turnout/internal/explain"
	"turnout/internal/plan"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func all(plan.ID) bool { return true }

var everything = explain.Sight{Frontend: all, Target: all}

func stateOf(t testing.TB, config, zone string) *explain.State {
	return explain.Offline(fixture.Load(t, config).Plan.Whole(), zone)
}

// says checks the JSON of an explanation, without its escapes. A part that starts with ! must be absent.
func says(t *testing.T, s *explain.State, q api.Question, parts ...string) {
	t.Helper()
	e, err := s.Explain(q, everything)
	harness.Check(t, err)
	text, err := json.Marshal(e)
	harness.Check(t, err)
	for _, part := range parts {
		if want, absent := strings.CutPrefix(part, "!"); strings.Contains(strings.ReplaceAll(string(text), `\"`, `"`), want) == absent {
			t.Errorf("%+v: want %s in %s", q, part, text)
		}
	}
}

func get(url string, headers ...string) api.Question { return api.Question{URL: url, Headers: headers} }

func flow(protocol, from, to string) api.Question {
	return api.Question{Protocol: protocol, From: from, To: to}
}

func TestRoutes(t *testing.T) {
	s := stateOf(t, harness.Example(t, "url-map.yaml"), "")
	says(t, s, get("http://SHOP.test:8088/users/ada/carts/7#top", "X-Track: no"), `"host":"shop.test","matcher":"shop","rule":"20"`,
		`the header x-track isn't "canary"; the parameter canary is absent`, "!priority 30", `"rewritten":"http://SHOP.test:8088/carts/ada/7"`)
	says(t, s, get("shop.test:8088?canary"), "the parameter canary is present", "to canary, at 127.0.0.1:9002")
	says(t, s, get("shop.test:8088"), `"share":0.9`, `"share":0.1`, "no route rule matches")
	says(t, s, get("localhost:8088/catalogue/tea", "Host: shop.test"), `"outcome":"redirected","status":301`, `"location":"http://shop.test/products/tea"`)
	says(t, s, get("other.test:8088/"), `no host rule matches "other.test:8088"`, `"name":"host shop.test"`)
	says(t, s, get("shop.test:8088/a/../b"), `"status":302`, "dot segments", `!"route"`)
	says(t, s, get("shop.test:8088/", "Content-Length: x"), `"status":400`, "invalid_request_headers")
	says(t, s, get("shop.test:8088/", "Big: "+strings.Repeat("x", 100<<10)), `"status":413`)
	says(t, s, api.Question{URL: "shop.test:8088", Method: "GET", Body: "x"}, "body_not_allowed")
	says(t, s, get("https://shop.test:8088/"), "takes only http", `"outcome":"refused"`)
	says(t, s, flow("tcp", "127.0.0.1:5", "127.0.0.1:8088"), "This is for GET /")
}

func TestManyRulesGiveAShortAnswerWithTheNearestMiss(t *testing.T) {
	routes := &plan.PathMatcher{Name: "many", Default: plan.To("default")}
	for i := range 10_000 {
		match := plan.RequestMatch{Path: plan.TextMatch{Kind: plan.MatchPrefix, Text: fmt.Sprintf("/%d/", i)}, Headers: []plan.FieldMatch{{Name: "x-key"}}}
		routes.Routes = append(routes.Routes, plan.RouteRule{Priority: int32(i), Matches: []plan.RequestMatch{match}, Action: plan.To("other")})
	}
	s := stateOf(t, harness.Example(t, "http.yaml"), "")
	s.Frontends[0].HTTP.Routes.Hosts = []plan.HostRule{{Patterns: []string{"*"}, Paths: routes}}
	says(t, s, get("localhost:8080/7777/x"), `{"name":"priority 7777","why":"the header x-key is absent"}`, `"moreSkipped":9980`, "the service has no endpoint")
	says(t, s, get("localhost:8080/30/", "X-Key: 1"), `"rule":"30"`, `"moreSkipped":10`, "!priority 31")

	routes.Routes, routes.Rules = nil, []plan.PathRule{{Path: "/", Prefix: true}, {Path: "/a/", Prefix: true}, {Path: "/a/b/", Prefix: true}, {Path: "/a/c"}}
	for i := range routes.Rules {
		routes.Rules[i].Action = plan.To("other")
	}
	says(t, s, get("localhost:8080/a/b"), `"rule":"/a/*"`, `doesn't start with "/a/b/"`, `isn't "/a/c"`, "!path /*")
}

func TestFindingTheRule(t *testing.T) {
	s := stateOf(t, harness.Example(t, "http.yaml")+"---\n"+fixture.Edit(t, harness.Example(t, "url-map.yaml"), `portRange: "8088"`, `portRange: "8080"`, "IPAddress: 127.0.0.1", "IPAddress: 127.0.0.2"), "")
	says(t, s, get("shop.test:8080"), "Rule routed is the only one for port 8080 that fits the URL")
	says(t, s, api.Question{URL: "other.test", Rule: "routed"}, `"address":"127.0.0.2:8080"`)
	says(t, s, api.Question{URL: "other.test", To: "127.0.0.2:8080"}, `"name":"routed"`)
	says(t, s, get("127.0.0.2:81"), `"outcome":"no-rule"`, `"otherRules":[{"name":"routed","why":"takes TCP to 127.0.0.2, port 8080"}]`)
	says(t, s, get("shop.test"), "No forwarding rule takes TCP port 80.")
	if _, err := s.Explain(get("other.test:8080"), everything); !errors.As(err, new(explain.BadQuestion)) || !strings.Contains(err.Error(), "routed (127.0.0.2)") {
		t.Errorf("an ambiguous URL: %v", err)
	}
	s.Failures = map[plan.ID]error{"projects/default/global/forwardingRules/routed": errors.New("the port is in use")}
	says(t, s, get("shop.test:8080"), `"outcome":"refused","summary":"Rule routed isn't serving: the port is in use."`)
	s.Frontends, s.Elsewhere, s.Zone = nil, s.Frontends, "west-a"
	says(t, s, get("127.0.0.2:8080"), `"outcome":"no-rule"`, "this node is in west-a")
}

func TestStagesBeforeABackend(t *testing.T) {
	s := stateOf(t, harness.Example(t, "security-policy.yaml"), "")
	says(t, s, api.Question{URL: "localhost:8086", From: "192.0.2.1"}, `"result":"stop"`, `"priority":100`, `"status":403`, `!"groups"`)
	says(t, s, api.Question{URL: "localhost:8086/admin", From: "10.1.1.1"}, `"outcome":"forwarded"`)
	says(t, s, get("localhost:8086/?q=<script>alert(1)</script>"), `"priority":400,"preview":true`, `"outcome":"forwarded"`)
	says(t, s, api.Question{URL: "localhost:8086", Headers: []string{"Content-Type: application/json"}, Body: `{"a": "1' OR '1'='1"}`}, `"priority":300`)

	s = stateOf(t, harness.Example(t, "iap/site.yaml"), "")
	says(t, s, get("localhost:8085"), `"status":401`, "neither a session nor a bearer token")
	says(t, s, get("localhost:8085", "Accept: text/html"), `"outcome":"redirected"`, "sent to sign in")
	says(t, s, get("localhost:8085", "Authorization: Bearer x"), `"name":"IAP","result":"note"`, `"outcome":"forwarded"`)
	says(t, s, get("localhost:8085/?gcp-iap-mode=CLEAR_LOGIN_COOKIE"), `"outcome":"answered"`)
	says(t, s, get("localhost:8085/_turnout/iap/callback?code=1"), "the path is IAP's own")

	s = stateOf(t, fixture.Edit(t, harness.Example(t, "cdn.yaml"), "enableCDN: true", "enableCDN: true\nsignedUrlKeys: {one: AAAAAAAAAAAAAAAAAAAAAA==}"), "")
	says(t, s, get("localhost:8084"), "needs none", "if it has the response")
	says(t, s, api.Question{URL: "localhost:8084", Method: "PUT"}, "answers only GET and HEAD")
	says(t, s, get(fmt.Sprintf("localhost:8084/?Expires=%d&KeyName=one&Signature=AAAA", time.Now().Unix()+99)), `"name":"signed URL","result":"stop"`, `"status":403`, `!"cache"`)

	s = stateOf(t, harness.Example(t, "buckets/site.yaml"), "")
	says(t, s, get("localhost:8082/a.html"), `"bucket":true`, `"outcome":"forwarded"`)
	says(t, s, api.Question{URL: "localhost:8082", Method: "DELETE"}, `"status":405`)
}

func TestAnEndpointIsExactOnlyIfTheQuestionDecidesIt(t *testing.T) {
	with := func(fields string) *explain.State {
		return stateOf(t, fixture.Edit(t, harness.Example(t, "zones.yaml"), "localityLbPolicy: LEAST_REQUEST", "localityLbPolicy: MAGLEV\n"+fields), "east-b")
	}
	from := func(client string) api.Question { return api.Question{URL: "localhost:8081", From: client} }
	says(t, with(""), from("10.0.0.1"), "give the client's port", `"candidates"`, "gets no share")
	says(t, with(""), from("10.0.0.1:5"), `"endpoint":`, `!"candidates"`)
	says(t, with("sessionAffinity: CLIENT_IP"), from(""), "give the client's address", `"candidates"`)
	says(t, with("sessionAffinity: CLIENT_IP"), from("10.0.0.1"), `"endpoint":`)
	says(t, with("sessionAffinity: GENERATED_COOKIE"), from("10.0.0.1:5"), "the response sets it", `"candidates"`)
}

func TestOnlyTheServerNameOfAHandshakeIsKnown(t *testing.T) {
	s := stateOf(t, fixture.Edit(t, harness.Example(t, "security-policy.yaml"), "request.path == '/login'", "origin.tls_ja4_fingerprint == origin.tls_ja3_fingerprint"), "")
	s.Frontends[0].TLS = new(plan.TLS)
	says(t, s, get("https://localhost:8086"), `"kind":"https"`, "reads the TLS handshake", `"outcome":"forwarded"`)
}

func TestANameCountsAsOneEndpointOffline(t *testing.T) {
	s := stateOf(t, `
{kind: compute#networkEndpointGroup, name: far, networkEndpointType: INTERNET_FQDN_PORT, networkEndpoints: [{fqdn: origin.test, port: 80}]}
---
{kind: compute#backendService, name: far, loadBalancingScheme: EXTERNAL_MANAGED, backends: [{group: far}]}
---
{kind: compute#urlMap, name: far, defaultService: far}
---
{kind: compute#targetHttpProxy, name: far, urlMap: far}
---
{kind: compute#forwardingRule, name: far, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 0.0.0.0, portRange: "80", target: far}
`, "")
	says(t, s, get("192.0.2.1"), "to far, at origin.test", "any address like 0.0.0.0")
	says(t, s, get("[2001:db8::1]"), `"outcome":"no-rule"`)
}

func TestAnUpstreamNamesTheClient(t *testing.T) {
	s := stateOf(t, "{apiVersion: turnout/v1, kind: Settings, spec: {upstreams: [{name: cdn, sources: [10.0.0.0/28], forwardedForHops: 1}]}}\n---\n"+
		harness.Example(t, "security-policy.yaml")+"labels: {turnout-upstream: cdn}\n", "")
	q := api.Question{URL: "localhost:8086", From: "10.0.0.1", Headers: []string{"X-Forwarded-For: 192.0.2.7"}}
	says(t, s, q, `"client":{"address":"192.0.2.7"`, `"priority":100`)
	q.From = "10.0.1.1"
	says(t, s, q, `"client":{"address":"10.0.1.1"`, `"outcome":"forwarded"`)
}

func TestFlows(t *testing.T) {
	example := harness.Example(t, "passthrough.yaml")
	s := stateOf(t, example+"---\n{kind: compute#forwardingRule, name: office, region: local, IPAddress: 192.0.2.10, IPProtocol: TCP, ports: ['80'], backendService: app, sourceIpRanges: [10.0.0.0/8]}", "")
	says(t, s, flow("TCP", "10.0.0.1:5", "192.0.2.10:80"), "takes the clients in 10.0.0.0/8 from rule app", `"endpoint":`)
	says(t, s, flow("tcp", "11.0.0.1", "192.0.2.10:80"), `{"name":"office","why":"takes only the clients in 10.0.0.0/8"}`, "give the client's port")
	says(t, s, flow("esp", "10.0.0.1", "192.0.2.10"), "No forwarding rule takes ESP to 192.0.2.10.")
	says(t, s, get("http://192.0.2.10/"), "doesn't read HTTP")

	s = stateOf(t, strings.ReplaceAll(example, "EXTERNAL", "INTERNAL"), "")
	says(t, s, flow("tcp", "11.0.0.1:5", "192.0.2.10:80"), `"admitted":false`, "admits only 10.0.0.0/8", `!"targets"`)
	says(t, s, get("http://192.0.2.10/"), `"admitted":true`, "No client was given")

	s.Frontends[0].Network = "blue"
	q := flow("tcp", "10.0.0.1:5", "192.0.2.10:80")
	says(t, s, q, "is in network blue, and the flow arrives in the shared network")
	q.Network = "blue"
	says(t, s, q, `"outcome":"forwarded"`)
	s.Frontends[0].Network = ""
	says(t, s, q, "admits nobody from the client's network")
}

func TestAHiddenTargetIsOnlyNamed(t *testing.T) {
	e, err := stateOf(t, harness.Example(t, "security-policy.yaml"), "").Explain(get("localhost:8086/admin"), explain.Sight{Frontend: all, Target: func(plan.ID) bool { return false }})
	harness.Check(t, err)
	if target := e.Targets[0]; target.Name != "guarded" || target.Checks != nil || target.Groups != nil || target.Candidates != nil || target.Status != 0 {
		t.Errorf("got %+v", target)
	}
}

func TestBadQuestions(t *testing.T) {
	s := stateOf(t, harness.Example(t, "http.yaml"), "")
	for want, q := range map[string]api.Question{
		"exactly one":          {},
		"use http or https":    get("ftp://a.test"),
		"encode it":            get("a.test/a b"),
		"control character":    get("a.test/\r\nX: y"),
		"user's name":          get("http://ada@a.test"),
		"is not valid":         get("http:///x"),
		"from 1 to 65535":      get("a.test:0"),
		"as one line":          get("a.test", "A: b\r\nC: d"),
		"longer than 256 KiB":  get("a.test/" + strings.Repeat("x", 300<<10)),
		"write one word":       {URL: "a.test", Method: "GET /x"},
		"no name is looked up": {URL: "a.test", From: "client.test"},
		"no forwarding rule":   {URL: "a.test", Rule: "none"},
		"has no method":        {Protocol: "tcp", Method: "GET"},
		"not a protocol":       flow("quic", "::1", "::1"),
		"needs both":           flow("tcp", "", "[::1]:1"),
		"destination's port":   flow("udp", "::1", "::1"),
		"has no ports":         flow("gre", "::1", "[::1]:1"),
		"address families":     flow("tcp", "::1", "127.0.0.1:8080"),
	} {
		if _, err := s.Explain(q, everything); !errors.As(err, new(explain.BadQuestion)) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzExplain(f *testing.F) {
	s := stateOf(f, harness.Example(f, "url-map.yaml"), "")
	f.Add("shop.test:8088/users/a/carts/b?c", "OPTIONS", "Upgrade: websocket", "10.0.0.1", "routed")
	f.Add("http://[::1]:8088", "", "Transfer-Encoding: chunked", "", "routed")
	f.Fuzz(func(t *testing.T, url, method, header, from, rule string) {
		if e, err := s.Explain(api.Question{URL: url, Method: method, Headers: []string{header}, From: from, Rule: rule}, everything); err == nil && (e.Outcome == "" || e.Summary == "") {
			t.Errorf("no outcome: %+v", e)
		}
	})
}
