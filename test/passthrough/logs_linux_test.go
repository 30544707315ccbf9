package passthrough

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"turnout/internal/api"
	"turnout/internal/lab"
	"turnout/test/harness"
)

// flowEntry is an entry in Google's shape.
type flowEntry struct {
	LogName, Severity string
	Resource          struct {
		Type   string
		Labels map[string]string
	}
	JSONPayload struct {
		Type       string `json:"@type"`
		Connection struct {
			ClientIP, ServerIP     netip.Addr
			ClientPort, ServerPort uint16
		}
		StartTime, EndTime             time.Time
		PacketsReceived, BytesReceived int `json:",string"`
		Endpoint, StatusDetails        string
		ServerInstance                 map[string]string
	}
}

// awaitEntries waits for those of a flow to cover some packets.
func (s *site) awaitEntries(query api.LogQuery, f *flow, packets int) (own []flowEntry) {
	s.Helper()
	query.Limit = api.MostLogEntries
	harness.Eventually(s.T, func() error {
		logs, err := s.server.API.Logs(s.Context(), query)
		s.must(err)
		own = nil
		missing := packets
		for _, line := range logs.Entries {
			var e flowEntry
			s.must(json.Unmarshal(line, &e))
			c := e.JSONPayload.Connection
			if netip.AddrPortFrom(c.ClientIP, c.ClientPort).String() == f.LocalAddr().String() && netip.AddrPortFrom(c.ServerIP, c.ServerPort).String() == f.RemoteAddr().String() {
				own, missing = append(own, e), missing-e.JSONPayload.PacketsReceived
			}
		}
		if missing > 0 {
			return fmt.Errorf("%d packets from %v are not in %s", missing, f.LocalAddr(), logs.Entries)
		}
		return nil
	})
	return own
}

// Each logged flow has so many datagrams of this size.
const loggedDatagrams, loggedSize = 3, 100

// expectLogged checks the entry of a UDP flow of the service "app", and returns its endpoint.
func (s *site) expectLogged(flow *flow, f family, began time.Time) (address string) {
	for _, host := range s.Backends {
		if host.Name == flow.backend {
			address = f.of(host).String()
		}
	}
	e := s.awaitEntries(api.LogQuery{}, flow, loggedDatagrams)[0]
	p, project := e.JSONPayload, e.Resource.Labels["project_id"]
	labels := map[string]string{
		"project_id": project, "region": "local", "forwarding_rule_name": "udp-" + f.name, "backend_service_name": "app",
		"backend_group_name": "app", "backend_group_type": "NETWORK_ENDPOINT_GROUP", "backend_group_scope": "local-a",
	}
	headers := map[bool]int{true: 28, false: 48}[f.vip.Is4()]
	if !maps.Equal(e.Resource.Labels, labels) || e.LogName != "projects/"+project+"/logs/loadbalancing.googleapis.com%2Fflows" ||
		!strings.HasSuffix(e.Resource.Type, "/ExternalNetworkLoadBalancerRule") || !strings.HasSuffix(p.Type, ".ExternalNetworkLoadBalancerLogEntry") ||
		p.Endpoint != address || p.BytesReceived != p.PacketsReceived*(loggedSize+headers) ||
		p.StartTime.Before(began.Add(-time.Second)) || p.EndTime.Before(p.StartTime) || p.EndTime.After(time.Now()) ||
		!maps.Equal(p.ServerInstance, map[string]string{"projectId": project, "region": "local", "zone": "local-a", "vmIp": address}) {
		s.Errorf("a flow to %s is logged as %+v", address, e)
	}
	return address
}

func TestFlowsAreLoggedAndMetered(t *testing.T) {
	onBothHooks(t, 2, func(s *site) {
		s.serveUDP(webPort)
		s.serve(service("app", s.Backends, "logConfig: {enable: true, optionalMode: CUSTOM, optionalFields: [serverInstance]}") +
			rules("UDP", webPort, "app") + service("web", s.Backends, "logConfig: {enable: true}") + rules("TCP", webPort, "web") +
			service("empty", nil) + rule("nowhere", "UDP", ipv4.at(53), "empty"))
		began, flows, perEndpoint := time.Now(), map[*flow]family{}, map[string]uint64{}
		for _, f := range families {
			for range 5 {
				flow := s.dial("udp", f.at(webPort))
				for range loggedDatagrams {
					s.use(flow, loggedSize)
				}
				flows[flow] = f
			}
		}
		connection, lost := s.open("tcp", ipv6.at(webPort)), s.dial("udp", ipv4.at(53))
		_, err := lost.Write([]byte("anyone?"))
		s.must(err)
		if e := s.awaitEntries(api.LogQuery{Failures: true}, lost, 1)[0]; e.JSONPayload.StatusDetails != "dropped_no_backend" || e.Severity != "ERROR" {
			s.Errorf("a drop is logged as %+v", e)
		}
		if e := s.awaitEntries(api.LogQuery{Services: []string{"web"}}, connection, 2)[0]; e.JSONPayload.ServerInstance != nil {
			s.Errorf("an optional field that nobody asked for: %+v", e)
		}

		for flow, f := range flows {
			perEndpoint[s.expectLogged(flow, f, began)] += loggedDatagrams
		}

		traffic, err := s.server.API.Traffic(s.Context(), api.TrafficQuery{Services: []string{s.server.Service("app").ID}})
		s.must(err)
		for _, e := range traffic.Endpoints {
			if e.Count != perEndpoint[e.Name] {
				s.Errorf("%+v, want %d packets", e, perEndpoint[e.Name])
			}
		}
		if want := uint64(len(flows) * loggedDatagrams); len(traffic.Endpoints) != 4 || traffic.Groups[0].Count != want || traffic.Groups[0].Received != want*(loggedSize+38) {
			s.Errorf("after %d packets: %+v", want, traffic)
		}

		// What the last interval has is written as the server stops.
		last := s.open("tcp", ipv4.at(webPort))
		s.server.Stop()
		file, err := os.ReadFile(s.server.DataDir.TrafficLog())
		s.must(err)
		if want := fmt.Sprintf(`"clientPort":%d,"serverIp":"%v"`, netip.MustParseAddrPort(last.LocalAddr().String()).Port(), lab.VIP4); !strings.Contains(string(file), want) {
			s.Errorf("no %s in:\n%s", want, file)
		}
		s.open("tcp", ipv4.at(webPort))
	})
}
