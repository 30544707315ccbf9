package browser_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

// These need no browser.

func TestTheConsoleTakesOnlyItsOwnPaths(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	send := func(call, etag string) *http.Response {
		method, path, _ := strings.Cut(call, " ")
		request, err := http.NewRequest(method, server.API.URL+path, nil)
		harness.Check(t, err)
		request.Header.Set("If-None-Match", etag)
		response, err := http.DefaultClient.Do(request)
		harness.Check(t, err)
		response.Body.Close()
		return response
	}
	for call, want := range map[string]int{
		"GET /": 200, "GET /console/main.js": 200, "GET /console/lib": 404, "GET /console/": 404, "GET /nowhere": 404, "POST /nowhere": 404,
		"GET /turnout/v1/nowhere": 404, "GET /turnout/v1/balancers": 401, "GET /compute/v1/nowhere": 401, "GET /networkservices/v1/nowhere": 401,
	} {
		if got := send(call, "").StatusCode; got != want { //nolint:bodyclose // send closes it
			t.Errorf("%s: %d, want %d", call, got, want)
		}
	}
	header := send("GET /", "").Header //nolint:bodyclose // likewise
	fixture.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for")
	if got := send("GET /", header.Get("ETag")).StatusCode; got != http.StatusNotModified { //nolint:bodyclose // likewise
		t.Errorf("the page, again: %d", got)
	}
}

func TestTheConsolesWritesAreGuarded(t *testing.T) {
	t.Parallel()
	server, ctx, port := harness.Start(t, harness.Options{}), t.Context(), harness.FreePort(t)
	exposure := api.Exposure{Name: "db", Protocol: "TCP", Listen: fmt.Sprint(port), Backends: []api.ExposedBackend{
		{Address: fmt.Sprint(harness.Backend(t, harness.Says("a"))), Zone: "east-a"}, {Address: fmt.Sprint(harness.Backend(t, harness.Says("b"))), Zone: "east-b"},
	}}
	created, err := server.API.Expose(ctx, exposure, api.WriteOptions{})
	harness.Check(t, err)
	answeredBy(t, fmt.Sprint("http://127.0.0.1:", port), "a", "b")
	drain := api.BackendDrain{Service: global + "backendServices/db", Group: "projects/default/zones/east-a/networkEndpointGroups/db"}
	edit := api.Edit{Path: global + "healthChecks/db", Revision: created.Revision, Text: "{kind: compute#healthCheck, name: db, type: TCP, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}"}
	refusal := func(_ api.Result, err error) error { return err }
	none := api.WriteOptions{}

	viewer, stranger := server.Client(api.Token{Name: "viewer", Role: "viewer"}), server.Client(api.Token{Name: "stranger", Role: "editor", Projects: []string{"team"}})
	for _, client := range []*api.Client{viewer, stranger} {
		harness.Refused(t, refusal(client.Expose(ctx, exposure, none)), http.StatusForbidden)
		harness.Refused(t, refusal(client.Edit(ctx, edit, none)), http.StatusForbidden)
	}
	harness.Refused(t, refusal(viewer.DrainBackend(ctx, drain, none)), http.StatusForbidden)
	harness.Refused(t, refusal(stranger.DrainBackend(ctx, drain, none)), http.StatusNotFound)
	_, err = stranger.ServiceDetail(ctx, drain.Service)
	harness.Refused(t, err, http.StatusNotFound)
	elsewhere := exposure
	elsewhere.Listen = fmt.Sprint(harness.FreePort(t))
	harness.Refused(t, refusal(stranger.Expose(ctx, elsewhere, api.WriteOptions{Project: "team"})), http.StatusForbidden, "127.0.0.1")

	harness.Refused(t, refusal(server.API.Expose(ctx, elsewhere, none)), http.StatusConflict, "choose another name")
	renamed := edit
	renamed.Text = fixture.Edit(t, edit.Text, "name: db", "name: other")
	harness.Refused(t, refusal(server.API.Edit(ctx, renamed, none)), http.StatusBadRequest, "can't change a resource's kind, name")
	harness.Check(t, refusal(server.API.Edit(ctx, edit, none)))
	harness.Refused(t, refusal(server.API.Edit(ctx, edit, none)), http.StatusPreconditionFailed, "read it again")
}
