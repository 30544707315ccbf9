package clients

import (
	"net/http"
	"testing"

	"turnout/test/harness"
)

// answers expects a status for each request in turn, to port 8080.
func (s *site) answers(path string, statuses ...int) {
	s.t.Helper()
	client := &http.Client{
		Timeout: harness.Patience, Transport: &http.Transport{DialContext: s.host.Dial, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for i, want := range statuses {
		response, err := client.Get("http://127.0.0.1:8080" + path)
		harness.Check(s.t, err)
		if harness.Check(s.t, response.Body.Close()); response.StatusCode != want {
			s.t.Errorf("request %d for %s: got %d, want %d", i+1, path, response.StatusCode, want)
		}
	}
}

const injectionValue = "1'+OR+'1'='1"

func TestGcloudSecurityPolicies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.initGcloud()
	const policies, rules = "gcloud compute security-policies ", "gcloud compute security-policies rules "
	s.run(`"$TURNOUT" apply --project shop -f ` + harness.WriteFile(t, "http.yaml", harness.Example(t, "http.yaml")))
	s.run(policies + "create web")
	s.run("gcloud compute backend-services update web --global --security-policy=web")
	s.run(rules + `create 10 --security-policy=web --action=deny-403 --expression="evaluatePreconfiguredWaf('sqli-v33-stable', {'sensitivity': 1})"`)
	s.run(rules + "add-preconfig-waf-exclusion 10 --security-policy=web --target-rule-set=sqli-v33-stable --request-query-param-to-exclude=op=EQUALS,val=sql")
	s.answers("/?id="+injectionValue, 403)
	s.answers("/?sql="+injectionValue, 200)

	s.run(rules + "create 20 --security-policy=web --src-ip-ranges=127.0.0.0/8 --action=throttle --enforce-on-key=xff-ip " +
		"--rate-limit-threshold-count=1 --rate-limit-threshold-interval-sec=3600 --conform-action=allow --exceed-action=deny-429")
	s.answers("/", 200, 429)
	s.run(rules + "update 20 --security-policy=web --rate-limit-threshold-count=3")
	s.answers("/", 200, 429)
	s.run(rules + "update 20 --security-policy=web --action=redirect --redirect-type=external-302 --redirect-target=https://a.test/")
	s.answers("/", 302)
	s.run(rules + "update 20 --security-policy=web --action=deny-404")
	s.answers("/", 404)

	s.fails(rules+`create 30 --security-policy=web --action=allow --expression="true && request.pth == '/'"`, "1:9: no attribute", "did you mean request.path?")
	s.prints(policies+"list-preconfigured-expression-sets | grep -c owasp-crs-v030301-id942100-sqli", "2")
	s.run("gcloud compute backend-services update web --global --security-policy=''")
	s.answers("/", 200)
}

func TestTerraformSecurityPolicies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.initTerraform("security")
	s.run(apply)
	s.answers("/hidden", 404)
	s.answers("/login", 503, 429)
	s.answers("/?id="+injectionValue, 503)
	s.run(emptyPlan)

	s.env = append(s.env, "TF_VAR_updated=true")
	s.run(apply)
	s.answers("/hidden", 503)
	s.answers("/login", 429)
	s.answers("/?id="+injectionValue, 403)
	s.answers("/?sql="+injectionValue, 503)
	s.run(emptyPlan)
}
