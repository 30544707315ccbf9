package front

import (
	"log/slog"
	"net/netip"

	"turnout/internal/plan"
	"turnout/internal/pressure"
)

// StandIn returns a site of a frontend that has no listener, and whose counts and log reach nobody.
func StandIn(frontend *plan.Frontend) *Site {
	return &Site{Frontend: frontend, Counters: new(Counters), Pressure: new(pressure.Gauge), log: &failureLog{logger: slog.New(slog.DiscardHandler)}}
}

// Admits reports whether the site would take a connection from a peer.
func (s *Site) Admits(peer, local netip.AddrPort) bool {
	return s.admits(ends{client: peer, local: local})
}
