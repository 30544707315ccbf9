package cli

import (
	"errors"
	"fmt"
	"regexp"
	"testing"

	"turnout/test/harness"
)

func application(services string) string {
	return "{apiVersion: turnout/v1, kind: Application, metadata: {name: shop}, spec: {backendServices: [" + services + "]}}"
}

func TestAnApplicationSpansProjects(t *testing.T) {
	t.Parallel()
	u, port, backend := newUser(t), harness.FreePort(t), harness.Backend(t, harness.Says("ok"))
	u.runs(fmt.Sprint("expose --name web ", port, " ", backend, " ", harness.FreePort(t)))
	u.runs(fmt.Sprint("expose --name web --project team ", harness.FreePort(t), " ", backend))
	for services, why := range map[string]string{
		"wbe": `did you mean "web"?`, "": "is required", "web, global/backendServices/web": "listed twice", "global/urlMaps/web": "is not a reference to a backendService",
	} {
		u.piping(application(services)).isRefused("apply -f -", "spec.backendServices", why)
	}

	u.applies(application("web, projects/team/global/backendServices/web"))
	u.sees("get applications", "Application shop", "services: 2")
	u.piping(u.runs("get applications -o yaml")).sees("apply -f -", "No changes")
	u.sees("describe application shop", "Healthy: 2 of 3 endpoints, in 2 services", "connection refused")
	u.sees("describe backend-service web --project team", "turnout/applications/shop")
	u.isRefused("delete --set expose-web --project team", "is being used by turnout/applications/shop")

	harness.StartLoad(t, "requests", 50, func() error { harness.Get(fmt.Sprint("http://127.0.0.1:", port)); return nil })
	harness.Eventually(t, func() error {
		if text := u.runs("describe application shop"); !regexp.MustCompile(`Traffic: +[1-9]`).MatchString(text) {
			return errors.New(text)
		}
		return nil
	})
	u.runs("delete application shop")
	u.runs("delete --set expose-web --project team")
}

func TestAServersFilesMayHoldAnApplication(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, harness.Balancer(t, harness.FreePort(t), harness.Backend(t, harness.Says("ok")))+"\n---\n"+application("web"))
	userOf(t, server.Restart()).sees("describe application shop", "Manager: files", "Healthy: 1 of 1 endpoint, in 1 service")
}
