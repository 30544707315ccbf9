package health

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"turnout/internal/plan"
)

var everyFive = plan.HealthCheck{Protocol: plan.CheckTCP, Interval: 5 * time.Second, Timeout: time.Second, HealthyThreshold: 2, UnhealthyThreshold: 3}

func service(id plan.ID, check plan.HealthCheck, endpoints int) *plan.Service {
	var group plan.Group
	for i := range endpoints {
		address := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(i+1))
		group.Endpoints = append(group.Endpoints, plan.Endpoint{Name: address.String(), Probe: plan.Probe{Target: address, Check: check}})
	}
	return &plan.Service{ID: id, Groups: []plan.Group{group}}
}

// recorder stands in for the network, and passes every probe.
type recorder struct {
	mu   sync.Mutex
	sent []time.Time
}

func (r *recorder) monitor(t *testing.T) *Monitor {
	m := NewMonitor(slog.New(slog.DiscardHandler), nil)
	m.send = func(context.Context, plan.Probe) result {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sent = append(r.sent, time.Now())
		return result{passed: true}
	}
	t.Cleanup(m.Close)
	return m
}

// during returns when probes are sent in the next while of the fake clock.
func (r *recorder) during(d time.Duration) []time.Time {
	r.mu.Lock()
	r.sent = nil
	r.mu.Unlock()
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sent)
}

func TestSharedProbesAreSentOnceAndSpread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network recorder
		m := network.monitor(t)
		a, b := service("a", everyFive, 100), service("b", everyFive, 100)
		m.Retain(a, nil)
		m.Retain(b, nil)
		network.during(time.Minute)
		m.Release(a)

		sent := network.during(everyFive.Interval)
		if len(sent) != 100 {
			t.Fatalf("%d probes in an interval", len(sent))
		}
		for i := 1; i < len(sent); i++ {
			if gap := sent[i].Sub(sent[i-1]); gap > 3*everyFive.Interval/100 {
				t.Errorf("a gap of %v", gap)
			}
		}
		m.Release(b)
		if sent := network.during(time.Minute); len(sent) != 0 {
			t.Errorf("%d probes with no user", len(sent))
		}
	})
}

func TestAnEditedCheckKeepsItsVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network recorder
		m := network.monitor(t)
		before := service("a", everyFive, 1)
		m.Retain(before, nil)
		network.during(time.Second)

		m.send = func(context.Context, plan.Probe) result { return result{} }
		edited := everyFive
		edited.Request = "ping"
		after := service("a", edited, 1)
		m.Retain(after, before)
		m.Release(before)
		network.during(time.Second)
		if status := m.Status(after.Groups[0].Endpoints[0].Probe); !status.Healthy {
			t.Errorf("one failure outweighed the threshold: %+v", status)
		}
	})
}

func TestThresholds(t *testing.T) {
	// p passes, f fails, and ? fails through the prober's own fault.
	for results, want := range map[string]string{
		"pfffpp":  "HHHuuH",
		"pffpfff": "HHHHHHu",
		"fpfpp":   "uuuuH",
		"p????":   "HHHHH",
	} {
		var status Status
		got := ""
		for _, r := range results {
			status.record(result{passed: r == 'p', inconclusive: r == '?'}, everyFive, time.Now())
			got += map[bool]string{true: "H", false: "u"}[status.Healthy]
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", results, got, want)
		}
	}
}

func TestAResultThatDisagreesSaysSo(t *testing.T) {
	var status Status
	status.record(result{words: "refused"}, everyFive, time.Now())
	status.record(result{passed: true, words: "connected"}, everyFive, time.Now())
	if want := "connected (1 of the 2 in a row that change its health)"; status.LastResult != want {
		t.Errorf("got %q", status.LastResult)
	}
}

func TestBothAddressesAreProbed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := new(recorder).monitor(t)
		m.send = func(ctx context.Context, probe plan.Probe) result {
			if probe.Target.Addr().Is6() {
				return result{words: "down"}
			}
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
			return result{passed: true, words: "up"}
		}
		dual := func(request string) (*plan.Service, *plan.Endpoint) {
			check := everyFive
			check.Request = request
			s := service("a", check, 1)
			e := &s.Groups[0].Endpoints[0]
			e.Fallback, e.FallbackProbe = e.Probe.Target, e.Probe
			e.Address = netip.MustParseAddrPort("[2001:db8::1]:1")
			e.Probe.Target = e.Address
			return s, e
		}
		expect := func(s *plan.Service, e *plan.Endpoint, warming bool, words string) {
			t.Helper()
			if got := m.Summary(e); m.Warming(s) != warming || got.Healthy == warming || got.LastResult != words {
				t.Errorf("warming is %v and the status %+v, want %v and %q", m.Warming(s), got, warming, words)
			}
		}
		before, endpoint := dual("")
		m.Retain(before, nil)
		time.Sleep(time.Second / 2)
		expect(before, endpoint, true, "IPv6: down; IPv4: not probed yet")
		time.Sleep(time.Second)
		expect(before, endpoint, false, "IPv6: down; IPv4: up")

		after, endpoint := dual("edited")
		m.Retain(after, before)
		m.Release(before)
		expect(after, endpoint, false, "IPv6: down; IPv4: up")
		m.Release(after)
		if len(m.targets) != 0 {
			t.Errorf("%d probes with no user", len(m.targets))
		}
	})
}

func TestEndpointsThatAreNotProbedSayWhy(t *testing.T) {
	m := new(recorder).monitor(t)
	if got := m.Summary(&plan.Endpoint{}); got.Healthy || !strings.Contains(got.LastResult, "no address of the family") {
		t.Errorf("without an address: %+v", got)
	}
	if got := m.Summary(&plan.Endpoint{Address: netip.MustParseAddrPort("192.0.2.1:1")}); !got.Healthy || got.LastResult != "has no health check" {
		t.Errorf("without a probe: %+v", got)
	}
}
