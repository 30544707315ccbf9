package gdc

import (
	"fmt"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/internal/lab"
	"turnout/test/harness"
)

func TestABarredClientIsAmongTheFailures(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.Options{Backends: 1})
	app := s.Backends[0]
	s.serveApp(app)
	s.server.Apply(organization("acme", "projects: [shop], vpc: [198.51.100.0/24]") + till + instance(app, "shop", "local-a", "role: till"))
	internal := s.hold("shop", "in", app)
	s.awaitServing("till", app.Name)
	s.expectBarred(s.Client, internal, appPort)
	harness.Eventually(t, func() error {
		logs, err := s.server.API.Logs(t.Context(), api.LogQuery{
			Project: "shop", Failures: true, Frontends: []string{"in"}, Cause: "dropped_not_admitted", Client: s.Client.IPv4.String(), Limit: 1,
		})
		s.must(err)
		for _, part := range []string{`"projects/shop/logs/`, `/InternalNetworkLoadBalancerRule"`, `"forwarding_rule_name":"in"`, `"backend_service_name":"till"`} {
			if text := strings.ReplaceAll(fmt.Sprintf("%s", logs.Entries), " ", ""); !strings.Contains(text, part) {
				return fmt.Errorf("no %s in %s", part, text)
			}
		}
		return nil
	})
}
