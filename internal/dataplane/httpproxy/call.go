package httpproxy

import (
	"errors"
	"sync"
	"sync/atomic"

	"turnout/internal/h2"
	"turnout/internal/http1"
	"turnout/internal/netio"
)

var errDrained = errors.New("the endpoint has left the service, and its time to drain is up")

// call is the backend adapter: one attempt on one connection or stream.
type call struct {
	x       *exchange
	pool    *pool
	link    link
	dialect dialect // one of the two below
	http1   http1Call
	http2   http2Call

	upload upload
	reply  response
	broken bool // reading the response failed
	// The bytes to the backend, and those of its heads.
	sent, heads int64

	previous, next  *call // in the pool's list, under its lock
	tunnels, wasCut atomic.Bool
}

// dialect is the part of a call that depends on the protocol.
type dialect interface {
	// sendHead may leave the head for sendBody to send.
	sendHead() *failure
	// sendBody returns the failure of the source, or the error of the destination.
	sendBody() (*failure, error)
	// cutRequest tells a backend that has begun to answer that the request will never be whole.
	cutRequest()
	// readHead sets the call's reply to the next response, interim or final.
	readHead() *failure
	// trailers returns those of a response that has been read, or nil.
	trailers() *http1.Header
	// received counts the bytes of the response's body that have been read.
	received() int64
	// finish returns until when the link may be used again, or 0.
	finish() netio.Time
}

var calls sync.Pool

func startCall(x *exchange, from *pool, link link) *call {
	c, _ := calls.Get().(*call)
	if c == nil {
		c = new(call)
		c.http1.call, c.http2.call = c, c
		c.http1.body.blame, c.http2.body.blame, c.upload.run = c.blame, c.blame, c.streamRequest // bound once, since that allocates
	}
	link.requests++
	c.x, c.pool, c.link, c.broken, c.sent, c.heads = x, from, link, false, 0, 0
	if stream, ok := link.conn.(*h2.Stream); ok {
		c.dialect, c.http2.stream = &c.http2, stream
	} else {
		c.dialect, c.http1.in.Conn, c.http1.out.Conn = &c.http1, link.conn, link.conn
	}
	x.origin = c
	from.enter(c)
	x.client.watch(link.conn)
	return c
}

// roundTrip sends the request and returns the final response, with its body unread.
func (c *call) roundTrip() (*response, *failure) {
	if fail := c.dialect.sendHead(); fail != nil {
		return nil, fail
	}
	c.startUpload()
	for {
		switch fail := c.dialect.readHead(); {
		case fail != nil:
			return nil, fail
		case c.reply.tunnel != nil:
			c.tunnels.Store(true)
			return &c.reply, nil
		case c.reply.status >= 200:
			c.upload.answered()
			return &c.reply, nil
		}
		c.x.informed = true
		if fail := c.x.client.inform(&c.reply, c.x.clientLimit().next()); fail != nil {
			return nil, fail
		}
		if netio.Now() >= c.x.deadline {
			return nil, c.blame(netio.ErrTimeout)
		}
	}
}

// blame explains an error in reading the response, which the request's body may
// have caused.
func (c *call) blame(err error) *failure {
	fail := blameBackend(err)
	c.broken = true
	c.stopUpload()
	source := c.upload.sourceFailure
	switch {
	case c.wasCut.Load():
		return &failure{backendClosedEarly, errDrained}
	case source == nil:
		return fail
	case fail.cause == clientGoneEarly:
		return source // it broke this connection
	case !errors.Is(source.err, netio.ErrInterrupted) && !errors.Is(source.err, netio.ErrTimeout):
		return source
	case fail.cause == backendTimeout && !c.awaitsContinue() && !isGRPC(c.x.request.header):
		return &failure{clientTimedOut, err} // the time went in waiting for the body
	default:
		return fail
	}
}

// awaitsContinue reports whether the client may be holding its body back for the backend.
func (c *call) awaitsContinue() bool { return c.x.request.header.Has(http1.Expect) && !c.x.informed }

func (c *call) release(delivered bool) {
	// A backend that accepts early may still want the rest, but a gRPC call is over with its status.
	if c.upload.streaming && delivered && c.reply.status < 300 && !isGRPC(c.reply.header) {
		c.upload.wait()
	}
	c.stopUpload()
	c.x.client.watch(nil)
	if delivered && c.x.state.readsReports {
		if trailers := c.dialect.trailers(); trailers != nil {
			takeReport(trailers, c.x.picked)
		}
	}
	own, group := c.x.picked.Meters()
	own.Carry(c.sent, c.heads+c.dialect.received())
	group.Carry(c.sent, c.heads+c.dialect.received())
	c.pool.leave(c, c.dialect.finish())
	c.x, c.pool, c.link = nil, nil, link{}
	if !c.tunnels.Load() && !c.wasCut.Load() { // so a pooled call has neither set
		calls.Put(c)
	}
}
