package fleet

import (
	"fmt"
	"net/http"
	"testing"

	"turnout/test/harness"
)

func TestNodesShareRateLimits(t *testing.T) {
	t.Parallel()
	s := newBareSite(t, 1, "local-a")
	s.addApp(s.zones[0])
	first, second := s.addNode(s.zones[0]), s.addNode(s.zones[0])
	first.Apply(s.website("securityPolicy: p") + `- {kind: compute#securityPolicy, name: p, rules: [{priority: 1, match: {config: {srcIpRanges: ['*']}},
  action: throttle, rateLimitOptions: {rateLimitThreshold: {count: 1, intervalSec: 3600}, enforceOnKey: HTTP_PATH, exceedAction: deny(429)}}]}`)
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DialContext: s.Client.Dial, DisableKeepAlives: true}}
	status := func(n *node, key int) int {
		response, err := client.Get(fmt.Sprintf("http://%v/%d", n.host.IPv4, key))
		s.must(err)
		s.must(response.Body.Close())
		return response.StatusCode
	}
	first.WaitForHealthy("site", 1)
	second.WaitForHealthy("site", 1)

	// The second node sees each key only once, so it can refuse one only for the first's count.
	const keys = 100
	for key := range keys {
		if got := status(first, key); got == http.StatusTooManyRequests {
			t.Fatalf("key %d was refused at its first request", key)
		}
	}
	key := 0
	harness.Eventually(t, func() error {
		status(first, keys+key) // keeps that lead
		if key++; status(second, key-1) != http.StatusTooManyRequests {
			return fmt.Errorf("the second node let key %d through", key-1)
		}
		return nil
	})
}
