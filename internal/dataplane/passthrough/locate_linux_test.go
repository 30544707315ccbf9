package passthrough

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"testing"

	"turnout/internal/balance"
	"turnout/internal/plan"
)

func TestATupleForeseesWhatTheProgramDoes(t *testing.T) {
	for name, v := range map[string]variant{"ipv4": {}, "ipv6": {ipv6: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, seen := newRig(t, v), map[string]int{}
			for seed := range uint64(2) {
				r.restart(Options{Interfaces: r.engine.options.Interfaces, Seed: seed, Zone: "r-a"})
				r.registry = balance.NewRegistry(func(probe plan.Probe) bool { return !r.sick[probe.Target.Addr()] })
				r.registry.Zone = "r-a"
				s := &scene{rig: r, Rand: rand.New(rand.NewPCG(seed, 2)), vips: []netip.Addr{r.vip, r.vip.Next(), r.vip.Next().Next()}}
				s.model = model{macs: map[netip.Addr]net.HardwareAddr{}, views: map[plan.ID]*balance.View{}}
				for _, vip := range s.vips {
					s.addFrontends(vip)
				}
				s.leaveOutAgents()
				for _, frontends := range [][]*plan.Frontend{s.model.frontends, nil, nil} {
					s.changeHealth(frontends)
					for range 200 {
						seen[s.foresee(seed)]++
					}
				}
			}
			if len(seen) != 6 {
				t.Errorf("some kind of flow never came up: %v", seen)
			}
		})
	}
}

// leaveOutAgents lets a frame's address tell its endpoint.
func (s *scene) leaveOutAgents() {
	for _, service := range s.services {
		for _, group := range service.Groups {
			for i := range group.Endpoints {
				group.Endpoints[i].Tunnel, group.Endpoints[i].TargetPort, group.Endpoints[i].Pod = netip.Addr{}, 0, false
			}
		}
	}
}

// foresee checks one random packet, and returns the kind of its fate.
func (s *scene) foresee(seed uint64) (kind string) {
	flow := Tuple{Protocol: oneOf(s, plan.TCP, plan.TCP, plan.UDP, plan.UDP, plan.SCTP, plan.ESP, plan.GRE, plan.AH, plan.ICMP)}
	flow.Client, flow.VIP = netip.AddrPortFrom(s.client(), 0), netip.AddrPortFrom(oneOf(s, s.vips...), 0)
	if hasPorts(byte(flow.Protocol)) {
		flow.Client, flow.VIP = netip.AddrPortFrom(flow.Client.Addr(), 1000), netip.AddrPortFrom(flow.VIP.Addr(), oneOf[uint16](s, 79, 80, 80, 80, 512))
	}
	p := packet{protocol: flow.Protocol, from: flow.Client, to: flow.VIP, flags: flagACK, ttl: 64}
	if flow.Protocol == plan.ICMP {
		p.protocol, p.content = s.icmp(), s.echoRequest()
	}
	f, admitted := flow.Frontend(s.model.frontends)
	switch {
	case f == nil && flow.Protocol == plan.ICMP: // the node answers
		return "no rule"
	case f == nil:
		s.expect(p, dropped)
		return "no rule"
	case !admitted.Admits(flow.Client.Addr(), flow.VIP.Addr()):
		s.expect(p, dropped)
		return "not admitted"
	}
	view, before := s.model.views[f.Passthrough.Service], s.engine.Counters(f.ID)
	want, kind := dropped, "no endpoint"
	if e := flow.Place(view.Placement(s.ipv6, cmp.Or(flow.Zone(view.Config), s.registry.Zone)), &view.Config.Flows, seed); e != nil {
		want, kind = e.Name, "placed"
	}
	entry, err := s.engine.Entry(view.Config.ID, flow)
	if s.must(err); entry != nil && entry.Holds {
		want, kind = entry.Endpoint, "kept"
	} else if entry != nil {
		kind = "moved"
	}
	if s.expect(p, want); maps.Equal(before, s.engine.Counters(f.ID)) {
		s.Errorf("%+v didn't go through %s", flow, f.ID)
	}
	return kind
}
