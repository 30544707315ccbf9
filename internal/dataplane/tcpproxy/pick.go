package tcpproxy

import (
	"net/netip"

	"turnout/internal/balance"
	"turnout/internal/plan"
)

// admit passes the circuit breaker, and counts the connection at an endpoint.
func (s *session) admit() *failure {
	service, config := s.site.service, s.view.Config
	fail := noEndpoint
	if open, limit := service.open.Add(1), config.Breakers.Connections; limit > 0 && open > int64(limit) {
		fail = tooMany
	} else if s.endpoint = s.choose(s.view); s.endpoint != nil {
		s.endpoint.Begin()
		return nil
	} else if config.Choice.Policy == plan.OriginalDestination {
		fail = noOriginal
	}
	service.open.Add(-1)
	return fail
}

// release undoes an admit that succeeded.
func (s *session) release() {
	s.endpoint.End()
	s.site.service.open.Add(-1)
}

func (s *session) choose(view *balance.View) *balance.Endpoint {
	if endpoint, settled := Settle(view, s.client); settled {
		return endpoint
	}
	return view.Pick()
}

// Ends are the addresses of a client's connection.
type Ends interface {
	RemoteAddr() netip.AddrPort
	LocalAddr() netip.AddrPort
	OriginalDestination() netip.AddrPort
}

// Settle returns the endpoint of a connection that decides its own. It changes nothing.
func Settle(view *balance.View, client Ends) (_ *balance.Endpoint, settled bool) {
	switch policy := view.Config.Choice.Policy; {
	case policy == plan.OriginalDestination:
		return view.PickOriginal(client.OriginalDestination()), true
	case policy.Hashes():
		return view.PickHashed(balance.HashAddresses(view.Config.Affinity.Key, client.RemoteAddr(), client.LocalAddr())), true
	default:
		return nil, false
	}
}

// moveOn gives the connection to another endpoint, if there is one.
func (s *session) moveOn(reason *failure) bool {
	// The service may have changed while the first attempt waited.
	view, next := s.site.service.view.Load(), s.endpoint
	if view != s.view {
		next = s.choose(view)
	}
	if next != nil && next.Name == s.endpoint.Name {
		next = view.PickOther(next)
	}
	if next == nil || next.Name == s.endpoint.Name {
		return false
	}
	s.site.Counters.Retries.Add(1)
	s.log("connection retried", reason)
	s.endpoint.End()
	s.view, s.endpoint = view, next
	next.Begin()
	return true
}
