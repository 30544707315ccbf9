package fleet

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"

	"turnout/test/harness"
	"turnout/test/provider"
)

func TestNodesHonourEachOthersSessionsAndSignOuts(t *testing.T) {
	t.Parallel()
	s := newBareSite(t, 1, "local-a")
	s.addApp(s.zones[0])
	first, second := s.addNode(s.zones[0]), s.addNode(s.zones[0])
	login := provider.Start(t, 9000, first.host.Start) // only this node reaches it
	first.Apply(login.Settings() + s.website("iap: {enabled: true}, iapPolicy: {bindings: [{role: roles/iap.httpsResourceAccessor, members: [allAuthenticatedUsers]}]}"))
	first.WaitForHealthy("site", 1)

	get := func(n *node, url, cookie string) (status int, header http.Header) {
		dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
			return s.Client.Dial(ctx, network, n.host.IPv4.String()+":80")
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		s.must(err)
		request.Header = http.Header{"Accept": {"text/html"}, "Cookie": {cookie}}
		response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
		s.must(err)
		defer response.Body.Close()
		return response.StatusCode, response.Header
	}
	_, begun := get(first, "http://a.test/", "")
	back := login.SignIn(&http.Client{Transport: &http.Transport{DialContext: first.host.Dial}}, begun.Get("Location"), `{"sub": "1"}`)
	_, done := get(first, back, begun.Get("Set-Cookie"))
	session := done.Get("Set-Cookie")
	answers := func(n *node, want int) {
		t.Helper()
		harness.Eventually(t, func() error {
			if got, _ := get(n, "http://a.test/", session); got != want {
				return fmt.Errorf("%s answers %d, want %d", n.host.Name, got, want)
			}
			return nil
		})
	}
	second.WaitForHealthy("site", 1)
	answers(first, http.StatusOK)
	answers(second, http.StatusOK)

	get(second, "http://a.test/?gcp-iap-mode=CLEAR_LOGIN_COOKIE", session)
	answers(first, http.StatusFound)
	second.Kill()
	third := s.addNode(s.zones[0])
	third.WaitForHealthy("site", 1)
	answers(third, http.StatusServiceUnavailable) // it would send the browser to the provider
}
