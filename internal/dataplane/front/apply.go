package front

import (
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"turnout/internal/balance"
	"turnout/internal/meter"
	"turnout/internal/plan"
)

var errStopped = errors.New("the proxy has shut down")

// Apply follows an update, and returns those of its proxied frontends that
// can't serve, with the reasons. It disturbs no open connection, but those of a
// frontend that left drain, and those that are no longer admitted are evicted.
func (s *Server) Apply(update balance.Update) map[plan.ID]error {
	s.mu.Lock()
	defer s.mu.Unlock()
	failed := map[plan.ID]error{}
	if s.stopped {
		for _, frontend := range update.Frontends {
			if frontend.IsProxy() {
				failed[frontend.ID] = errStopped
			}
		}
		return failed
	}

	s.renewTLS(update, failed)
	var sites []*Site
	for _, proxy := range s.proxies {
		proxy.Follow(update)
		for _, frontend := range update.Frontends {
			if failed[frontend.ID] != nil {
				continue
			}
			next := s.newSiteLocked(frontend, proxy)
			if next.Handler = proxy.Handler(next, update.Lookup); next.Handler != nil {
				next.Meters.Seal()
				sites = append(sites, next)
			}
		}
	}
	for _, unbound := range s.passListeners(s.vacate(update), sites) {
		if err := s.bind(unbound); err != nil {
			failed[unbound.ID] = err
		}
	}
	for _, site := range sites {
		if l := s.frontends[site.ID]; l != nil {
			if err := s.serveQUIC(l.currentSeat()); err != nil {
				failed[site.ID] = err
			}
		}
	}
	return failed
}

// newSiteLocked goes on with the counts of the frontend's last site, if that was the same proxy's.
func (s *Server) newSiteLocked(frontend *plan.Frontend, proxy Proxy) *Site {
	former := &Site{Counters: new(Counters)}
	if l := s.frontends[frontend.ID]; l != nil && l.site().proxy == proxy {
		former = l.site()
	}
	return &Site{
		Frontend: frontend, Secure: s.secured[frontend.ID], Counters: former.Counters, Meters: meter.NewSheet(former.Meters), Logs: s.Logs,
		Pressure: s.Pressure, accounts: map[plan.ID]*Account{}, proxy: proxy, log: s.log,
	}
}

// vacate takes the listeners from every frontend that an update names. They go
// on serving meanwhile.
func (s *Server) vacate(update balance.Update) map[netip.AddrPort]*listener {
	vacant := map[netip.AddrPort]*listener{}
	take := func(id plan.ID) {
		if l := s.frontends[id]; l != nil {
			vacant[l.site().address()] = l
			delete(s.frontends, id)
		}
	}
	for _, id := range update.RemovedFrontends {
		take(id)
	}
	for _, frontend := range update.Frontends {
		take(frontend.ID)
	}
	return vacant
}

// passListeners gives each vacant listener to the site with its address, and
// returns the sites that got none. The other listeners close now, before any is
// bound, since a wildcard address conflicts with every other on its port.
func (s *Server) passListeners(vacant map[netip.AddrPort]*listener, sites []*Site) (unbound []*Site) {
	for _, next := range sites {
		l := vacant[next.address()]
		if l == nil {
			unbound = append(unbound, next)
			continue
		}
		delete(vacant, next.address())
		l.pass(next)
		s.frontends[next.ID] = l
	}
	for _, l := range vacant {
		l.stop()
	}
	return unbound
}

func (s *Server) bind(first *Site) error {
	socket, err := s.listenLocked(first.address())
	if err != nil {
		return explainListenError(first.address(), err)
	}
	l := newListener(socket, first)
	s.frontends[first.ID] = l
	held := s.held
	s.running.Go(func() { l.run(s.Killed, held) })
	return nil
}

func explainListenError(address netip.AddrPort, err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("port %d is in use on %s: stop the program that listens there, or choose another port",
			address.Port(), address.Addr())
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("this machine does not have the address %s: add it to an interface, have it announced by a BGPPeer or the Settings' arp, or choose one that it has",
			address.Addr())
	case errors.Is(err, syscall.EACCES) && address.Port() < 1024:
		return fmt.Errorf("port %d is below 1024 and needs CAP_NET_BIND_SERVICE: grant it with "+
			"`setcap cap_net_bind_service=+ep` on the program, or choose a higher port", address.Port())
	default:
		return fmt.Errorf("can't listen on %s: %w", address, err)
	}
}
