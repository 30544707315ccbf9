package tcpproxy_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestSecurityPoliciesJudgeConnections(t *testing.T) {
	t.Parallel()
	plain, secured := harness.FreePort(t), harness.FreePort(t)
	config := fixture.NewPair(t).Resource("web") + fmt.Sprintf(`- {kind: compute#healthCheck, name: web, type: TCP, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}
- {kind: compute#networkEndpointGroup, name: web, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [{ipAddress: 127.0.0.1, port: %d}]}
- {kind: compute#backendService, name: web, protocol: TCP, securityPolicy: p, healthChecks: [web], backends: [{group: web, balancingMode: CONNECTION, maxConnections: 100}]}
- {kind: compute#targetTcpProxy, name: plain, service: web}
- {kind: compute#targetSslProxy, name: secured, service: web, sslCertificates: [web]}
- {kind: compute#forwardingRule, name: plain, IPAddress: 127.0.0.1, portRange: "%d", target: plain}
- {kind: compute#forwardingRule, name: secured, IPAddress: 127.0.0.1, portRange: "%d", target: secured}
- {kind: compute#securityPolicy, name: p, rules: [{priority: 1, action: deny(403), match: {expr: {expression: "request.path != '/never'"}}}, `,
		harness.Backend(t, harness.Says("hello")), plain, secured)
	const local = "match: {config: {srcIpRanges: [127.0.0.0/8]}}"
	server := harness.Serve(t, config+"{priority: 2, action: deny(403), preview: true, "+local+"}]}")

	// passes connects once without TLS, and then with each name.
	passes := func(want string, names ...string) {
		t.Helper()
		var got []string
		for _, name := range append([]string{""}, names...) {
			url := fmt.Sprint("https://127.0.0.1:", secured)
			if name == "" {
				url = fmt.Sprint("http://127.0.0.1:", plain)
			}
			transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: name, InsecureSkipVerify: true}}
			response, err := (&http.Client{Transport: transport, Timeout: harness.Patience}).Get(url)
			if got = append(got, fmt.Sprint(err == nil)); err == nil {
				harness.Check(t, response.Body.Close())
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	passes("true true", "a.test")
	server.WaitForLog("security policy p, rule 2 (DENY)")

	server.Reload(config + "{priority: 2, action: deny(403), " + local + "}]}")
	passes("false false", "a.test")
	harness.Eventually(t, func() error {
		if counters := server.Frontend("secured").Counters; counters["denied_by_security_policy"] != 1 || counters["security_policy_preview"] != 1 {
			return fmt.Errorf("the counters are %v", counters)
		}
		return nil
	})

	server.Reload(config + "{priority: 2, action: throttle, rateLimitOptions: {rateLimitThreshold: {count: 1, intervalSec: 3600}, enforceOnKey: SNI}, " + local + "}]}")
	passes("true true true false false", "a.test", "b.test", "a.test", "")
}
