package front

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"

	"turnout/internal/handover"
	"turnout/internal/netio"
	"turnout/internal/plan"
	"turnout/internal/pressure"
	"turnout/internal/secure"
	"turnout/internal/trafficlog"
)

// Server holds the listeners of every proxy, so that a port can pass from one
// proxy to another without closing.
type Server struct {
	Transport    netio.Transport
	Certificates *secure.Store
	// These may be replaced before a proxy is made. Announced reports whether the machine may lack an address.
	Pressure  *pressure.Gauge
	Announced func(netip.Addr) bool
	Logs      *trafficlog.Log
	// Killed ends when Shutdown stops waiting.
	Killed context.Context
	kill   context.CancelFunc
	log    *failureLog

	// running counts accept loops and sessions, those of removed frontends too.
	running sync.WaitGroup

	mu        sync.Mutex // never taken by a connection
	proxies   []Proxy
	frontends map[plan.ID]*listener
	secured   map[plan.ID]*secure.Server
	stopped   bool
	inherited handover.Sockets
	held      chan struct{} // nil unless a former process is accepting

	quic quicPorts
}

// NewServer returns a server that has no proxy yet. Shutdown frees it, and the transport.
func NewServer(log *slog.Logger, transport netio.Transport) *Server {
	s := &Server{Transport: transport, log: newFailureLog(log), frontends: map[plan.ID]*listener{}}
	s.Certificates, s.secured = secure.NewStore(log), map[plan.ID]*secure.Server{}
	s.Pressure, s.Announced = new(pressure.Gauge), func(netip.Addr) bool { return false }
	s.Logs = trafficlog.New("")
	s.quic.open = map[netip.AddrPort]*quicPort{}
	s.Killed, s.kill = context.WithCancel(context.Background())
	return s
}

// Add has proxies serve their kinds of frontend. It comes before the first Apply.
func (s *Server) Add(proxies ...Proxy) { s.proxies = append(s.proxies, proxies...) }

func (s *Server) listener(id plan.ID) *listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.frontends[id]
}

// Counters returns a frontend's totals, or nil if it is not served: connections,
// open_connections, requests for HTTP, retries, and each cause of failure that
// has occurred. Any goroutine may call it.
func (s *Server) Counters(id plan.ID) map[string]uint64 {
	if l := s.listener(id); l != nil {
		return l.currentSeat().totals()
	}
	return nil
}

// Address returns where a frontend listens, or the zero value if it doesn't.
func (s *Server) Address(id plan.ID) netip.AddrPort {
	if l := s.listener(id); l != nil {
		return l.socket.Addr()
	}
	return netip.AddrPort{}
}

// Shutdown stops accepting, and lets the sessions drain. If ctx ends first, it
// closes the rest and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	if s.stopped {
		s.mu.Unlock()
		return nil
	}
	s.stopped = true
	for _, l := range s.frontends {
		l.stop()
	}
	clear(s.frontends)
	for _, server := range s.secured {
		server.Close()
	}
	s.mu.Unlock()

	spare := context.AfterFunc(ctx, s.kill)
	s.running.Wait()
	inTime := spare()
	s.kill()

	for _, proxy := range s.proxies { // Apply no longer touches them
		proxy.Close()
	}
	s.Transport.Close()
	s.log.close()
	if !inTime {
		return ctx.Err()
	}
	return nil
}
