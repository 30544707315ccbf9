package front

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"turnout/internal/h3"
	"turnout/internal/pressure"
	"turnout/internal/secure"
)

var handshakeFlood = Cause{"quic_handshake_flood", slog.LevelWarn}

// QUICHandler is the Handler of a site whose plan has QUIC.
type QUICHandler interface {
	// OpenQUIC is Open for HTTP/3. The session must check each request with
	// CheckQUIC, since a client's address can change.
	OpenQUIC(*Seat, *h3.Conn) Session
}

// quicPorts are a server's UDP sockets. Connections share their socket, so it
// outlives its frontend while they drain, and a later frontend may take it over.
type quicPorts struct {
	mu   sync.Mutex // also guards each port's sessions
	open map[netip.AddrPort]*quicPort
}

type quicPort struct {
	all      *quicPorts
	address  netip.AddrPort
	socket   *h3.Listener
	seat     atomic.Pointer[Seat] // the latest
	serving  atomic.Bool          // takes new connections; written under all.mu
	sessions map[Session]*h3.Conn
}

// ServesQUIC reports whether the site's UDP port takes connections now.
func (s *Site) ServesQUIC() bool {
	port := s.quic.Load()
	return port != nil && port.serving.Load()
}

// admitsQUIC takes an upstream that would send a PROXY header for a client, since QUIC has none.
func (s *Site) admitsQUIC(client, local netip.AddrPort) bool {
	return s.admits(ends{client: client, local: local, relayed: s.Upstream != nil && s.Upstream.ProxyHeader})
}

func (s *Site) wantsQUIC() bool { return s.HTTP != nil && s.HTTP.QUIC }

// passQUIC comes before a listener gets its next site, so that no response lacks Alt-Svc meanwhile.
func passQUIC(old, next *Site) {
	if next.wantsQUIC() {
		next.quic.Store(old.quic.Load())
	} else {
		old.stopQUIC()
	}
}

// stopQUIC takes no more connections, and lets the others drain.
func (s *Site) stopQUIC() {
	p := s.quic.Swap(nil)
	if p == nil {
		return
	}
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	p.serving.Store(false)
	for session := range p.sessions {
		session.Drain()
	}
	p.closeIfDoneLocked()
}

// serveQUIC gives a seat its UDP port, if its site wants one.
func (s *Server) serveQUIC(seat *Seat) (err error) {
	site := seat.Site()
	if !site.wantsQUIC() {
		return nil
	}
	s.quic.mu.Lock()
	defer s.quic.mu.Unlock()
	p := s.quic.open[site.address()]
	if p == nil {
		if p, err = s.bindQUICLocked(seat); err != nil {
			return fmt.Errorf("HTTP/3 is off, and only TCP is served: UDP: %w", explainListenError(site.address(), err))
		}
	}
	p.seat.Store(seat)
	p.serving.Store(true)
	site.quic.Store(p)
	for session, conn := range p.sessions {
		if !site.admitsQUIC(conn.RemoteAddr(), conn.LocalAddr()) {
			session.Evict()
		}
	}
	return nil
}

func (s *Server) bindQUICLocked(seat *Seat) (_ *quicPort, err error) {
	p := &quicPort{all: &s.quic, address: seat.Site().address(), sessions: map[Session]*h3.Conn{}}
	p.seat.Store(seat)
	config := secure.Following(func() *secure.Server { return p.site().Secure }, h3.Protocol)
	socket, err := s.listenUDPLocked(p.address)
	if err != nil {
		return nil, err
	}
	if p.socket, err = h3.Listen(socket, h3.Gate{TLS: config, Admit: p.admit, Failed: p.failHandshake}); err != nil {
		return nil, err
	}
	if s.held == nil {
		p.socket.Open(nil, "")
	}
	s.quic.open[p.address] = p
	s.running.Go(func() { p.run(s.Killed) })
	return p, nil
}

func (p *quicPort) site() *Site { return p.seat.Load().Site() }

// admit spares a handshake. On a wildcard address it can't know what the client
// dialled, so it assumes the best, and open decides.
func (p *quicPort) admit(client netip.AddrPort) (time.Duration, bool) {
	site, local := p.site(), p.address
	if local.Addr().IsUnspecified() {
		local = client
	}
	if !p.serving.Load() || !site.wantsQUIC() || !site.CheckQUIC(client, local) {
		return 0, false
	} else if site.Pressure.ShortOfMemory() {
		site.Fail(Shed, pressure.ErrMemory)
		return 0, false
	}
	return site.HTTP.ClientIdleTimeout, true
}

// CheckQUIC reports whether a client may use the site over QUIC, and records a refusal.
func (s *Site) CheckQUIC(client, local netip.AddrPort) bool {
	admitted := s.admitsQUIC(client, local)
	if !admitted {
		s.Fail(NotAdmitted, ErrNotAdmitted, slog.String("client", client.String()))
	}
	return admitted
}

func (p *quicPort) failHandshake(client netip.AddrPort, err error) {
	if attr := slog.String("client", client.String()); errors.Is(err, h3.ErrBusy) {
		p.site().Fail(handshakeFlood, err, attr)
	} else {
		p.site().FailHandshake(err, attr)
	}
}

// run lasts until the port has closed. Its sessions are abandoned once killed ends.
func (p *quicPort) run(killed context.Context) {
	var serving sync.WaitGroup
	for conn := p.socket.Accept(); conn != nil; conn = p.socket.Accept() {
		seat, session := p.open(conn)
		if session == nil {
			conn.Abandon()
			continue
		}
		serving.Add(1)
		spare := context.AfterFunc(killed, session.Abandon)
		go session.Run(func() {
			spare()
			p.forget(seat, session)
			serving.Done()
		})
	}
	serving.Wait()
}

// open returns no session for a client that isn't admitted. One whose handshake
// crossed the port's stopping is drained like the others.
func (p *quicPort) open(conn *h3.Conn) (*Seat, Session) {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	seat := p.seat.Load()
	site := seat.Site()
	if p.all.open[p.address] != p || !site.CheckQUIC(conn.RemoteAddr(), conn.LocalAddr()) {
		return nil, nil
	}
	site.Counters.connections.Add(1)
	seat.open.Add(1)
	session := site.Handler.(QUICHandler).OpenQUIC(seat, conn)
	if p.sessions[session] = conn; !p.serving.Load() {
		session.Drain()
	}
	return seat, session
}

func (p *quicPort) forget(seat *Seat, session Session) {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	delete(p.sessions, session)
	seat.open.Add(-1)
	p.closeIfDoneLocked()
}

func (p *quicPort) closeIfDoneLocked() {
	if !p.serving.Load() && len(p.sessions) == 0 {
		delete(p.all.open, p.address)
		p.socket.Close()
	}
}
