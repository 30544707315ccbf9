package agent

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"turnout/internal/agent/wire"
	"turnout/internal/api"
	"turnout/internal/api/native"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestAnAgentClaimsOnlyWhatItsTokenAllows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply("{kind: compute#instance, name: static, zone: local-a, networkInterfaces: [{networkIP: 127.0.2.1}]}")
	single, loose := s.joinToken("single", "--group", "other", "--max-instances", "1"), s.joinToken("loose")
	s.machine(1)
	s.agent(single, 2).WaitForLog(registered)
	admin := s.Client(api.Token{Name: "owner", Role: "admin", Projects: []string{"default"}})
	guarded, err := admin.CreateToken(t.Context(), api.Token{Name: "guarded", Role: "agent", Projects: []string{"default"}, Join: &api.Join{Addresses: []string{"127.0.1.0/24"}}})
	harness.Check(t, err)

	before := s.StoredRevision()
	for _, c := range []struct{ token, flags, want string }{
		{s.token, "--group other", `instanceGroupManagers/web, not "other"`},
		{s.token, "--group projects/bank/" + regional, `not "projects/bank/`},
		{loose, "--group web", "joins no group"},
		{s.token, "--label app=db", `doesn't allow the label "app=db"`},
		{s.token, "--label app=web --label pci=yes", `doesn't allow the label "pci=yes"`},
		{s.token, "--address 127.0.2.9", "doesn't allow the address 127.0.2.9"},
		{s.token, "--address ::ffff:127.0.2.9", "doesn't allow the address"},
		{s.token, "--address " + address(9), "is given twice"},
		{s.token, "--address " + address(1), "in the same group"},
		{s.token, "--zone far-a", "correct --zone"},
		{single, "--zone local-b", "correct --zone"},
		{s.token, "--zone local", "--zone: "},
		{s.token, "--name Web_1", "--name: "},
		{s.token, "--name m1", "another agent that is running"},
		{s.token, "--name m2", "managed by agent/single"},
		{s.token, "--name static", "exists, and is managed by"},
		{single, "", "its limit of 1 instances"},
		{guarded.Secret, "", "the balancer's own machine"},
		{s.API.Token, "", "an agent needs a join token"},
		{"web.WRONG", "", "revoked"},
	} {
		s.agent(c.token, 9, strings.Fields(c.flags)...).Ends(1, c.want)
	}
	if after := s.StoredRevision(); after != before {
		t.Errorf("refusals took the store from revision %d to %d", before, after)
	}
}

func TestAJoinTokenDoesNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.machine(1)
	calls := append(native.Patterns(),
		"GET "+project+"zones/local-a/instances/m1",
		"GET "+project+"global/backendServices",
		"GET "+project+"aggregated/instances",
		"GET "+project+"global/operations",
		"GET "+project+"zones",
		"POST "+project+"zones/local-a/instances",
		"POST "+project+"zones/local-a/instances/m1/setLabels",
		"POST "+project+regional+"/listManagedInstances",
		"DELETE "+project+"global/forwardingRules/web",
	)
	for _, call := range calls {
		method, route, _ := strings.Cut(strings.NewReplacer("{revision}", "1", "{name}", "web").Replace(call), " ")
		if code, body := s.Send(s.token, method, route, "{}"); code != http.StatusForbidden || !strings.Contains(body, "is a join token") {
			t.Errorf("%s: %d %s", call, code, body)
		}
	}
}

func TestAnAgentSpeaksOnlyForItsOwnInstance(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const machine = `{"name": "m1", "zone": "local-a", "session": %q%s}`
	call := func(token, route, session, more string, want int) {
		t.Helper()
		if code, body := s.Send(token, http.MethodPost, route, fmt.Sprintf(machine, session, more)); code != want {
			t.Errorf("%s as %s: %d %s", route, session, code, body)
		}
	}
	call(s.token, wire.JoinPath, "own", `, "addresses": ["127.0.1.1"]`, http.StatusOK)
	for token, session := range map[string]string{s.token: "another", s.joinToken("twin", "--group", "web"): "own"} {
		call(token, wire.RenewPath, session, `, "cpu": 1`, http.StatusNotFound)
		// To these two, an instance that isn't theirs has already gone.
		call(token, wire.LeavePath, session, "", http.StatusOK)
		call(token, wire.RemovePath, session, "", http.StatusOK)
	}
	harness.Check(t, are(s.members(regional), "m1"))
	call(s.token, wire.RenewPath, "own", `, "cpu": 1.5`, http.StatusBadRequest)
	call(s.token, wire.RenewPath, "own", `, "labels": {"app": "db"}`, http.StatusBadRequest)
	call(s.token, wire.RemovePath, "own", "", http.StatusOK)
	harness.Check(t, are(s.instances()))
}

func TestRevokingATokenRemovesItsMachines(t *testing.T) {
	t.Parallel()
	s := newSite(t, "agentLeaseSec: 60", "agentLeaseSec: 600")
	agent := s.machine(1)
	s.agent(s.joinToken("next", "--group", "web"), 2).WaitForLog(registered)
	_, err := s.API.RevokeToken(t.Context(), "web")
	harness.Check(t, err)
	agent.Ends(1, "revoked")
	harness.Eventually(t, func() error { return errors.Join(are(s.instances(), "m2"), are(s.members(regional), "m2")) })
}

func TestAJoinTokensLimitsAreChecked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const valid = "--role agent --project default --addresses 127.0.1.0/24 "
	for flags, want := range map[string]string{
		"--role viewer --group web":             "go only with --role agent",
		"--role agent --addresses 127.0.1.0/24": "exactly one --project",
		"--role agent --project default":        "needs --addresses",
		valid + "--addresses web":               `"web" is not an address range`,
		valid + "--group none":                  `has no instanceGroupManager "none"`,
		valid + "--label App=web":               "not a valid label",
		valid + "--max-instances 0":             "give 1 or more",
	} {
		if result := s.turnout(strings.Fields("token create t " + flags)...); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: %+v", flags, result)
		}
	}
	fixture.Contains(t, s.turnout("token", "list").Stdout, regional+", up to 1000 from 127.0.1.0/24")
}
