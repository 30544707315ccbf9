package iap

import (
	"fmt"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestChangesReachExistingSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v, home := s.visitor(t), s.plain+"/app/"
	v.signIn(home, ada+`, "groups": ["night"]`)
	v.get(home).is(200)
	s.Reload(fixture.Edit(t, s.config, members, "'user:bo@example.com'"))
	v.get(home).is(403)
	s.Reload(fixture.Edit(t, s.config, members, "'group:night'"))
	v.get(home).is(200)

	s.Reload(fixture.Edit(t, s.config, "clientId: shared,", "clientId: second,"))
	v.get(home).is(401)
	v.open(v.callback(home, ada)).is(403)
	s.WaitForLog("check the client's id, secret and redirect URI")
	if strings.Contains(s.Log(), "shared-secret") {
		t.Errorf("the log has the secret:\n%s", s.Log())
	}

	const forged = "X-Goog-Authenticated-User-Id: 7"
	equal(t, len(v.get(s.side, forged).seen().Header["X-Goog-Authenticated-User-Id"]), 0)
	s.Reload(strings.ReplaceAll(s.config, "enabled: true", "enabled: false"))
	equal(t, len(s.visitor(t).get(home).seen().Claims), 0)
	equal(t, v.get(s.side, forged).seen().Header.Get("X-Goog-Authenticated-User-Id"), "7")
}

func TestWithTheProviderAwaySessionsLastAndNobodyNewGetsIn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	known, late, home := s.visitor(t), s.visitor(t), s.plain+"/app/"
	known.signIn(home, ada)
	back, token, keys := late.callback(home, ada), late.token("shared", ada), harness.Get(s.API.URL+"/iap/verify/public_key")

	s.provider.Kill()
	late.open(back).is(503, "identity provider")
	known.get(home).is(200)

	s.Server = s.Restart()
	known.CloseIdleConnections()
	late.CloseIdleConnections()
	equal[any](t, known.get(home).seen().Claims["aud"], s.audience("app"))
	equal(t, harness.Get(s.API.URL+"/iap/verify/public_key"), keys)
	late.open(home).is(503, "identity provider")
	late.get(home, bearer(token)).is(503)
	s.WaitForLog("the identity provider is unavailable")
}

func TestThePolicyAPI(t *testing.T) {
	t.Parallel()
	s := &site{t: t, Server: harness.Start(t, harness.Options{})}
	s.Apply(fixture.Edit(t, harness.Example(t, "iap/site.yaml"), `"8085"`, fmt.Sprintf(`"%d"`, harness.FreePort(t)), "9001", fmt.Sprint(harness.Backend(t, harness.Says("")))))
	v, token := s.visitor(t), s.API.Token
	call := func(path, body string) reply {
		return v.send(v.request("POST", s.API.URL+"/iap/v1/projects/"+path, strings.NewReader(body)), bearer(token))
	}
	const staff, policy = "default/iap_web/compute/services/staff", `{"policy": {%s "bindings": [{"role": "roles/iap.httpsResourceAccessor", "members": [%s]}]}}`
	numbers := strings.Split(s.audience("staff"), "/")
	byNumbers := numbers[2] + "/iap_web/compute/services/" + numbers[5]

	call(byNumbers+":getIamPolicy", "").is(200, "group:contractors", `"etag"`)
	call(staff+":setIamPolicy", fmt.Sprintf(policy, `"etag": "AAAA",`, `"allUsers"`)).is(409, "ABORTED")
	call(staff+":setIamPolicy", fmt.Sprintf(policy, "", `"ada@example.com"`)).is(400, "user:EMAIL")
	call(staff+":setIamPolicy", `{}`).is(400, "policy: is required")
	call(staff+":setIamPolicy", fmt.Sprintf(policy, "", `"group:day"`)).is(200, "group:day")
	call("default/iap_web/compute-local/services/staff:getIamPolicy", "").is(404)
	call("default/iap_web:getIamPolicy", "").is(400, "--service")

	as := func(role, project string) {
		token = s.Client(api.Token{Name: role, Role: role, Projects: []string{project}}).Token
	}
	as("viewer", "default")
	call(byNumbers+":getIamPolicy", "").is(200, "group:day")
	call(byNumbers+":setIamPolicy", fmt.Sprintf(policy, "", `"allUsers"`)).is(403)
	as("editor", "other")
	call(staff+":getIamPolicy", "").is(403)
	call(byNumbers+":setIamPolicy", fmt.Sprintf(policy, "", `"allUsers"`)).is(404)
}
