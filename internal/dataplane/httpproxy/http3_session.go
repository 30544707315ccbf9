package httpproxy

import (
	"log/slog"
	"sync/atomic"

	"turnout/internal/dataplane/front"
	"turnout/internal/h3"
)

var (
	http3Flood     = front.Cause{Name: "http3_flood", Level: slog.LevelWarn}
	http3Violation = front.Cause{Name: "http3_protocol_error", Level: slog.LevelInfo}
)

// quicSession is a client's HTTP/3 connection. Package h3 starts a goroutine for each request.
type quicSession struct {
	seat                *front.Seat
	conn                *h3.Conn
	peer                atomic.Pointer[peer] // replaced when the client moves
	evicted, tunnelling atomic.Bool
}

func (at *site) OpenQUIC(seat *front.Seat, conn *h3.Conn) front.Session {
	return &quicSession{seat: seat, conn: conn}
}

func (s *quicSession) site() *site { return s.seat.Site().Handler.(*site) }

func (s *quicSession) Run(over func()) {
	defer over()
	at := s.site()
	defer at.Contain(s.Abandon)
	own := &at.proxy.limits
	limits := h3.Limits{Head: at.config.MaxRequestHead, HeadTime: own.head, Idle: at.config.ClientIdleTimeout, Linger: own.linger}
	if violation := s.conn.Serve(limits, s.serve); violation != nil {
		why := http3Violation
		if violation.Flood() {
			why = http3Flood
		}
		s.site().Fail(why, violation, slog.String("client", s.conn.RemoteAddr().String()))
	}
}

func (s *quicSession) serve(request *h3.Stream) {
	at, from := s.site(), s.peer.Load()
	if client := s.conn.RemoteAddr(); from == nil || from.address != client {
		from = new(newPeer(client, s.conn.LocalAddr(), s.conn.Handshake, "HTTP/3"))
		s.peer.Store(from)
	}
	if !at.CheckQUIC(from.address, from.local) {
		request.Refuse()
		s.Evict()
		return
	}
	at.serveStream(request, from, s.mayTunnel)
}

// mayTunnel notes a tunnel for Evict to end.
func (s *quicSession) mayTunnel() bool {
	s.tunnelling.Store(true)
	return !s.evicted.Load()
}

func (s *quicSession) Drain()   { s.conn.Drain() }
func (s *quicSession) Abandon() { s.conn.Abandon() }

func (s *quicSession) Evict() {
	s.evicted.Store(true)
	if s.conn.Retire(); s.tunnelling.Load() {
		s.Abandon()
	}
}
