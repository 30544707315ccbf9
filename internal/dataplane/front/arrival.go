package front

import (
	"errors"
	"io"
	"log/slog"

	"turnout/internal/netio"
)

var (
	badProxyHeader = Cause{"invalid_proxy_header", slog.LevelWarn}
	noProxyHeader  = Cause{"proxy_header_abandoned", slog.LevelDebug}
)

// arrival stands for an upstream's connection until its PROXY header has named
// the client. So a proxy sees only connections that have their real address.
type arrival struct {
	listener *listener
	conn     netio.Conn
	stopped  bool // under listener.mu, which every caller of the methods below holds
}

func (a *arrival) Drain()   { a.Abandon() }
func (a *arrival) Evict()   { a.Abandon() }
func (a *arrival) Abandon() { a.stopped = true; a.conn.Break() }

func (a *arrival) Run(over func()) {
	l, in := a.listener, netio.Reader{Conn: a.conn}
	defer in.Release()
	client, err := readProxyHeader(&in, netio.Now().Add(greetingTimeout))

	l.mu.Lock()
	delete(l.sessions, a)
	if seat := l.seat; err != nil || a.stopped {
		why := badProxyHeader
		if a.stopped || errors.Is(err, io.EOF) || isReset(err) { // such as a health check that only connects
			why, err = noProxyHeader, io.EOF
		}
		l.mu.Unlock()
		seat.Site().Fail(why, err, slog.String("upstream", a.conn.RemoteAddr().String()))
		a.conn.Reset()
		over()
		return
	}
	serve := l.openLocked(netio.OnBehalfOf(client, &in), ends{client: client, local: a.conn.LocalAddr(), relayed: true})
	l.mu.Unlock()
	serve(over)
}
