package fleet

import (
	"fmt"
	"net/http"
	"testing"

	"turnout/test/harness"
)

func TestAnInvalidationEndsOnceEveryNodeHasDoneIt(t *testing.T) {
	t.Parallel()
	s := newBareSite(t, 1, "local-a", "local-b")
	s.addApp(s.zones[0])
	s.addNode(s.zones[0])
	s.addNode(s.zones[1])
	s.nodes[0].Apply(s.website("enableCDN: true, cdnPolicy: {cacheMode: FORCE_CACHE_ALL}, customResponseHeaders: ['Cached:{cdn_cache_status} at {cdn_cache_id}']"))
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DialContext: s.Client.Dial, DisableKeepAlives: true}}
	expect := func(status string) {
		t.Helper()
		for _, n := range s.nodes {
			n.WaitForHealthy("site", 1)
			response, err := client.Get(fmt.Sprintf("http://%v/page", n.host.IPv4))
			s.must(err)
			response.Body.Close()
			if got, want := response.Header.Get("Cached"), status+" at "+n.Status().Node; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	expect("miss")
	expect("hit")
	for _, n := range s.nodes {
		operation := s.compute(n, n, "urlMaps/site/invalidateCache", `{"path": "/page"}`)
		for operation.Status != "DONE" {
			operation = s.compute(n, n, "operations/"+operation.Name+"/wait", "")
		}
		expect("miss")
		expect("hit")
	}
}
