// Package front is what the proxies have in common: their listeners, who is
// admitted, the counters, the log of failures, and copying bytes both ways.
package front

import (
	"net/netip"
	"sync/atomic"

	"turnout/internal/balance"
	"turnout/internal/meter"
	"turnout/internal/netio"
	"turnout/internal/plan"
	"turnout/internal/pressure"
	"turnout/internal/secure"
	"turnout/internal/trafficlog"
)

// Proxy serves one kind of frontend. A Server calls one method at a time.
type Proxy interface {
	// Follow takes the services of an update.
	Follow(balance.Update)
	// Handler returns what serves a site, or nil if the site is of another kind.
	Handler(site *Site, lookup func(plan.ID) *balance.Service) Handler
	// Close frees the proxy, once its sessions have ended.
	Close()
}

// Handler takes the connections of one site.
type Handler interface {
	// Open runs on the goroutine that accepts, and must not block.
	Open(*Seat, netio.Conn) Session
}

// Session is one client's connection. Any goroutine may call all but Run, at
// any time, and none of those blocks.
type Session interface {
	// Run serves the connection, and closes it.
	Run()
	// Drain says that the frontend has stopped: work in progress may finish.
	Drain()
	// Evict says that the client is no longer admitted: only a request in progress may finish.
	Evict()
	// Abandon ends the session now.
	Abandon()
}

// Site is one immutable state of a frontend.
type Site struct {
	*plan.Frontend
	Handler  Handler
	Counters *Counters
	Meters   *meter.Sheet
	Logs     *trafficlog.Log
	Pressure *pressure.Gauge
	Secure   *secure.Server // nil without TLS

	accounts map[plan.ID]*Account
	proxy    Proxy
	log      *failureLog
	quic     atomic.Pointer[quicPort] // while the site has one
}

func (s *Site) address() netip.AddrPort { return netip.AddrPortFrom(s.Address, s.Ports[0].First) }

// Seat is a listener's time with one proxy. Its sessions find their site here.
type Seat struct {
	site atomic.Pointer[Site]
	open atomic.Int64
}

// Site returns the latest site. Its Handler is always of the same proxy.
func (s *Seat) Site() *Site { return s.site.Load() }
