package explain

import (
	"cmp"
	"net/netip"
	"slices"

	"turnout/internal/api"
	"turnout/internal/balance"
	"turnout/internal/plan"
)

// Offline returns the state that an idle node would have if every probe passed. zone may be "".
func Offline(whole plan.Change, zone string) *State {
	registry := balance.NewRegistry(func(plan.Probe) bool { return true })
	registry.Zone = zone
	return &State{Frontends: whole.Frontends, Zone: zone, offline: true, Service: func(id plan.ID) *Service {
		at := slices.IndexFunc(whole.Services, func(s *plan.Service) bool { return s.ID == id })
		if at < 0 {
			return nil
		}
		config := withStandInAddresses(whole.Services[at])
		view := registry.Apply(plan.Change{Services: []*plan.Service{config}}).Services[0].View()
		s := &Service{View: view, Groups: view.Groups()}
		for _, e := range view.Endpoints {
			status := api.EndpointStatus{LastResult: cmp.Or(e.Note, "it has no address")}
			if isNamed(e.Endpoint) {
				s.Unresolved = true
			} else {
				status.Address = cmp.Or(e.Address, e.Fallback).Addr()
			}
			s.Endpoints = append(s.Endpoints, status)
		}
		return s
	}}
}

func isNamed(e *plan.Endpoint) bool { return e.Remote != nil && e.Remote.Name != "" }

// withStandInAddresses has each DNS name count as one healthy endpoint.
func withStandInAddresses(service *plan.Service) *plan.Service {
	copied := *service
	copied.Groups = slices.Clone(service.Groups)
	for g := range copied.Groups {
		copied.Groups[g].Endpoints = slices.Clone(copied.Groups[g].Endpoints)
	}
	for e := range copied.Remotes() {
		if isNamed(e) {
			e.Address = netip.AddrPortFrom(netip.IPv4Unspecified(), e.Remote.Port)
		}
	}
	return &copied
}
