package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestExplainWithFiles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		example, args string
		code          int
		want          string
	}{
		{"url-map", "shop.test:8088/catalogue/tea -H X-Track:no", 0, `Skipped    priority 10  the header x-track isn't "canary"`},
		{"url-map", "http://shop.test/?canary --rule routed -o yaml", 0, "name: canary"},
		{"url-map", "shop.test", 0, "No forwarding rule takes TCP port 80."},
		{"url-map", "shop.test --rule none", 1, `no forwarding rule "none"`},
		{"zones", "localhost:8081 --zone west-a", 0, "shop-west-a  west-a  2/2      100%   200 requests/s"},
		{"passthrough", "--flow tcp 203.0.113.9:40000 192.0.2.10:80", 0, "Rule app sends it to app, at 198.51.100.1"},
		{"tcp", "", 2, "write turnout explain URL"},
		{"tcp", "--flow tcp 127.0.0.1:1", 2, "SRC:PORT DST:PORT"},
		{"tcp", "--flow tcp a.test:1 b.test:2", 2, "no name is looked up"},
		{"tcp", "--flow tcp ::1 [::1]:1 --from ::1", 2, "are for a URL"},
		{"tcp", "a.test --api 127.0.0.1:1", 2, "-f asks no server"},
	} {
		file := filepath.Join(harness.Root(), "examples", c.example+".yaml")
		result := harness.Run(t, append([]string{"explain", "-f", file}, strings.Fields(c.args)...)...)
		if result.Code != c.code || !strings.Contains(result.Stdout+result.Stderr, c.want) {
			t.Errorf("%s: want exit %d and %q, got %+v", c.args, c.code, c.want, result)
		}
	}
}

// explainedService has a path of its own name in explainedSite.
func explainedService(name, fields string, ports ...int) string {
	var endpoints []string
	for _, port := range ports {
		endpoints = append(endpoints, fmt.Sprintf("{ipAddress: 127.0.0.1, port: %d}", port))
	}
	return fmt.Sprintf(`---
{kind: compute#networkEndpointGroup, name: %s, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [%s]}
---
{kind: compute#backendService, name: %[1]s, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [ok], backends: [{group: %[1]s, balancingMode: RATE, maxRate: 100}], %[3]s}
`, name, strings.Join(endpoints, ", "), fields)
}

const explainedSite = `
{kind: compute#healthCheck, name: ok, type: HTTP, httpHealthCheck: {portSpecification: USE_SERVING_PORT, response: ok}}
---
{apiVersion: turnout/v1, kind: Settings, spec: {oidc: {issuer: "https://127.0.0.1:%[2]d", clientId: turnout}}}
---
{kind: compute#securityPolicy, name: backend, rules: [{priority: 1, action: deny(404), match: {expr: {expression: "request.query.contains('backend')"}}}]}
---
{kind: compute#securityPolicy, name: edge, type: CLOUD_ARMOR_EDGE, rules: [{priority: 1, action: deny(502), match: {expr: {expression: "request.query.contains('edge')"}}}]}
---
kind: compute#securityPolicy
name: once
rules:
  - priority: 1
    action: throttle
    match: {versionedExpr: SRC_IPS_V1, config: {srcIpRanges: ["*"]}}
    rateLimitOptions: {rateLimitThreshold: {count: 1, intervalSec: 3600}, enforceOnKey: ALL, conformAction: allow, exceedAction: deny(429)}
---
kind: compute#urlMap
name: site
defaultService: turns
hostRules: [{hosts: ["*"], pathMatcher: all}]
pathMatchers:
  - name: all
    defaultService: turns
    pathRules:
      - {paths: [/limited], service: limited}
      - {paths: [/sick], service: sick}
      - {paths: [/pinned], service: pinned}
      - {paths: [/gated], service: gated}
      - {paths: [/edged], service: edged}
---
{kind: compute#targetHttpProxy, name: site, urlMap: site}
---
{kind: compute#forwardingRule, name: site, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: "%[1]d", target: site}
`

func TestExplainOnAServer(t *testing.T) {
	t.Parallel()
	ports := map[string]int{"ok 1": harness.Backend(t, harness.Says("ok 1")), "ok 2": harness.Backend(t, harness.Says("ok 2"))}
	one, two, port := ports["ok 1"], ports["ok 2"], harness.FreePort(t)
	server := harness.Serve(t, fmt.Sprintf(explainedSite, port, harness.FreePort(t))+explainedService("turns", "", one, two)+explainedService("limited", "securityPolicy: once", one)+
		explainedService("sick", "", harness.Backend(t, harness.Says("no")))+
		explainedService("gated", "securityPolicy: backend, iap: {enabled: true}", one)+
		explainedService("edged", "securityPolicy: backend, edgeSecurityPolicy: edge, enableCDN: true, signedUrlKeys: {one: AAAAAAAAAAAAAAAAAAAAAA==}", one)+
		explainedService("pinned", "sessionAffinity: STRONG_COOKIE_AFFINITY, strongSessionAffinityCookie: {name: pin}", one, two))
	url := fmt.Sprint("http://127.0.0.1:", port)
	run := func(t *testing.T, args ...string) string {
		result := harness.Run(t, append(args, "--data-dir", string(server.DataDir))...)
		if result.Code != 0 {
			t.Fatalf("%q: %+v", args, result)
		}
		return result.Stdout
	}
	ask := func(t *testing.T, client *api.Client, path string, headers ...string) api.Explanation {
		e, err := client.Explain(t.Context(), "", api.Question{URL: url + path, Headers: headers})
		harness.Check(t, err)
		return e
	}

	t.Run("it takes no turn, and counts no request", func(t *testing.T) {
		first := harness.Get(url)
		if e := ask(t, server.API, "/"); len(e.Targets[0].Candidates) != 2 || harness.Get(url) == first {
			t.Errorf("%q answered twice, around %+v", first, e)
		}
		if got := server.Frontend("site").Counters["requests"]; got != 2 {
			t.Errorf("%d requests were counted", got)
		}
	})
	t.Run("it sees a rate limit, and spends none", func(t *testing.T) {
		if before, got, after := ask(t, server.API, "/limited"), harness.Get(url+"/limited"), ask(t, server.API, "/limited"); before.Status != 0 || got != "ok 1" || after.Status != http.StatusTooManyRequests {
			t.Errorf("got %+v, %q and %+v", before, got, after)
		}
	})
	t.Run("it reads a strong cookie", func(t *testing.T) {
		for range 2 {
			response, err := http.Get(url + "/pinned")
			harness.Check(t, err)
			body, err := io.ReadAll(response.Body)
			harness.Check(t, err)
			response.Body.Close()
			at := ask(t, server.API, "/pinned", "Cookie: pin="+response.Cookies()[0].Value).Targets[0].Endpoint
			if at == nil || at.Address != fmt.Sprint("127.0.0.1:", ports[string(body)]) {
				t.Errorf("%q answered, and the explanation has %+v", body, at)
			}
		}
	})
	t.Run("it says why an endpoint is unhealthy", func(t *testing.T) {
		fixture.Contains(t, run(t, "explain", url+"/sick"), "which has no endpoint for it (503)", "none: no endpoint is healthy", `answered 200, without "ok"`)
	})
	t.Run("it meets the stages in the proxy's order", func(t *testing.T) {
		const forged = "&Expires=9999999999&KeyName=one&Signature=AAAA"
		for path, status := range map[string]int{
			"/gated?": 401, "/gated?backend": 404,
			"/edged?backend": 404, "/edged?backend" + forged: 403, "/edged?edge&backend" + forged: 502,
		} {
			if e, got := ask(t, server.API, path), harness.Get(url+path); e.Status != status || !strings.Contains(got, fmt.Sprint(status)) {
				t.Errorf("%s: want %d, got %q and %+v", path, status, got, e)
			}
		}
	})
	t.Run("simulate takes the live configuration", func(t *testing.T) {
		var answers []api.Simulation
		harness.Check(t, json.Unmarshal([]byte(run(t, "simulate", "--demand", "local-a=150", "--service", "turns", "-o", "json")), &answers))
		if len(answers) != 1 || answers[0].Groups[0].Load != 150 || *answers[0].Groups[0].Capacity != 100 {
			t.Errorf("got %+v", answers)
		}
		_, err := server.API.Simulate(t.Context(), "", api.Scenario{Demand: map[string]float64{"local-a": 1}, Down: map[string]int{"turns": -1}})
		harness.Refused(t, err, http.StatusBadRequest, "down: ")
	})
	t.Run("a token sees only its own projects", func(t *testing.T) {
		own := server.Client(api.Token{Name: "own", Role: "viewer", Projects: []string{"default"}})
		other := server.Client(api.Token{Name: "other", Role: "viewer", Projects: []string{"other"}})
		if seen, hidden := ask(t, own, "/"), ask(t, other, "/"); seen.Targets == nil || hidden.Outcome != api.OutcomeNoRule || strings.Contains(fmt.Sprint(hidden), "site") {
			t.Errorf("got %+v and %+v", seen, hidden)
		}
		_, err := other.Explain(t.Context(), "", api.Question{URL: url, Rule: "site"})
		harness.Refused(t, err, http.StatusBadRequest, "no forwarding rule")
		_, err = other.Explain(t.Context(), "default", api.Question{URL: url})
		harness.Refused(t, err, http.StatusForbidden)
		_, err = other.Simulate(t.Context(), "", api.Scenario{Demand: map[string]float64{"local-a": 1}})
		harness.Refused(t, err, http.StatusBadRequest, "no backend service")
	})
}
