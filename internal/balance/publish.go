package balance

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/netip"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"turnout/internal/plan"
)

// publish builds a view, and swaps it in.
func (r *Registry) publish(s *Service, config *plan.Service, now time.Time) {
	view := &View{Config: config, turn: &s.turn, groups: make([]groupView, len(config.Groups))}
	groups, endpoints := map[groupKey]*groupState{}, make(map[string]*endpointState, len(s.endpoints))
	for g := range config.Groups {
		group := &config.Groups[g]
		key := groupKey{group.ID, group.Zone}
		if groups[key] = s.groups[key]; groups[key] == nil {
			groups[key] = &groupState{seed: xxhash.Sum64String(string(key.id) + " " + key.zone)}
		}
		view.groups[g] = groupView{groupState: groups[key], config: group}
		for i := range group.Endpoints {
			endpoint := Endpoint{Endpoint: &group.Endpoints[i], Group: group.ID, group: groups[key], config: group, in: g}
			endpoint.state = s.stateOf(endpoint.Name)
			endpoints[endpoint.Name] = endpoint.state
			if config.Outliers == nil {
				endpoint.state.ejectedUntil, endpoint.state.ejections = time.Time{}, 0
			}
			r.examine(config.ID, &endpoint, now)
			view.Endpoints = append(view.Endpoints, endpoint)
		}
	}
	slices.SortFunc(view.Endpoints, func(a, b Endpoint) int { return cmp.Compare(a.Name, b.Name) })
	view.Draining = r.stillDraining(s.View(), config, endpoints, now)
	for _, endpoint := range view.Draining {
		endpoints[endpoint.Name] = endpoint.state
	}
	s.endpoints, s.groups = endpoints, groups

	r.readWeights(view)
	s.noteHealth(view, now)
	view.findEligible(r.Zone)
	r.preparePicks(view)
	view.weigh(now)
	r.share(s, view, now)
	s.view.Store(view)
}

// stateOf returns the state of a member, which may be returning from a drain.
func (s *Service) stateOf(name string) *endpointState {
	state := s.endpoints[name]
	if state == nil {
		state = &endpointState{}
		state.life, state.end = context.WithCancel(context.Background())
		state.weight.Store(fullWeight)
	}
	state.drainedAt = time.Time{}
	return state
}

// examine sets an endpoint's health, and the addresses that pass their probes.
func (r *Registry) examine(service plan.ID, e *Endpoint, now time.Time) {
	passes := func(address netip.AddrPort, probe plan.Probe) bool {
		return address.IsValid() && (probe.IsZero() || r.healthy(probe))
	}
	primary, fallback := passes(e.Address, e.Probe) || e.Remote.OnDemand(), passes(e.Fallback, e.FallbackProbe)
	e.Healthy, e.Dial = (primary || fallback) && e.Readiness == plan.Ready && (r.Lack == nil || r.Lack(service, e.Endpoint) == ""), e.Address
	if fallback && primary {
		e.Race = e.Fallback
	} else if fallback {
		e.Dial = e.Fallback
	}
	e.barred = now.Before(e.state.ejectedUntil)
}

func (v *View) findEligible(zone string) {
	for i := range v.Endpoints {
		endpoint := &v.Endpoints[i]
		if endpoint.Index = i; endpoint.Healthy {
			v.Healthy++
		}
	}
	// An endpoint that often fails is better than none.
	ejecting := v.Config.Outliers != nil && v.servesWithoutOutliers(zone)
	useAll := v.Healthy == 0 && v.Config.WhenAllUnhealthy == plan.UseAll
	for i := range v.Endpoints {
		endpoint := &v.Endpoints[i]
		group := &v.groups[endpoint.in]
		group.members = append(group.members, endpoint)
		endpoint.Ejected = ejecting && endpoint.Healthy && endpoint.barred
		if useAll || endpoint.Healthy && !endpoint.Ejected {
			v.Eligible, group.eligible = append(v.Eligible, endpoint), append(group.eligible, endpoint)
		}
	}
}

// preparePicks builds what the service's policy and affinity look endpoints up in.
func (r *Registry) preparePicks(v *View) {
	config := v.Config
	if config.Affinity.Key == plan.StrongCookie {
		v.byToken = map[string]*Endpoint{}
	}
	if config.Choice.Policy == plan.OriginalDestination {
		v.byPlace = map[place]*Endpoint{}
	}
	for i := range v.groups {
		g := &v.groups[i]
		for _, endpoint := range g.eligible {
			r.index(v, endpoint, g.config.Capacity.Held < 1)
		}
		if g.usable = len(g.eligible); config.Choice.Subset {
			g.eligible = subset(g.eligible, r.Node, r.Nodes)
		}
		for _, endpoint := range g.eligible {
			g.states = append(g.states, endpoint.state)
		}
		if !config.Mesh { // whose clients build their own
			g.table = g.lookup.update(config.Choice, g.eligible, len(g.members))
		}
	}
}

func (r *Registry) index(v *View, endpoint *Endpoint, inUse bool) {
	if v.byToken != nil && inUse {
		if endpoint.state.token == "" {
			mac := hmac.New(sha256.New, r.CookieKey)
			mac.Write([]byte(string(v.Config.ID) + " " + endpoint.Name))
			endpoint.state.token = base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
		}
		v.byToken[endpoint.state.token] = endpoint
	}
	if v.byPlace != nil && inUse {
		for _, address := range []netip.AddrPort{endpoint.Dial, endpoint.Race} {
			if address.IsValid() {
				v.byPlace[address], v.byPlace[netip.AddrPortFrom(address.Addr(), 0)] = endpoint, endpoint
			}
		}
	}
}
