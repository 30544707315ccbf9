package netio

// sleeper is a Conn that can wait without a goroutine.
type sleeper interface {
	sleep(deadline Time, resume func()) bool
}

// Sleep follows a Receive that timed out. If it reports true, the caller gives up
// the connection, and resume gets it in a new goroutine no later than a Receive
// with this deadline would return. Otherwise the caller must wait by itself.
func Sleep(conn Conn, deadline Time, resume func()) bool {
	s, can := beneath(conn).(sleeper)
	return can && s.sleep(deadline, resume)
}

// beneath returns the connection under TLS and relaying.
func beneath(conn Conn) Conn {
	if secure, ok := conn.(*TLSConn); ok {
		conn = secure.Conn
	}
	return bare(conn)
}
