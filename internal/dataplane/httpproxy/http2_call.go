package httpproxy

import (
	"errors"
	"net/http"

	"turnout/internal/h2"
	"turnout/internal/http1"
	"turnout/internal/netio"
)

var (
	errNoTunnels     = errors.New("the HTTP/2 backend doesn't take WebSocket (RFC 8441)")
	errOverPeerLimit = errors.New("the headers are over the limit that the HTTP/2 backend announces")
)

var methodCONNECT = []byte("CONNECT")

// reasons are the phrases that HTTP/2 leaves out.
var reasons = func() (all [600][]byte) {
	for status := range all {
		all[status] = []byte(http.StatusText(status))
	}
	return all
}()

// http2Call is the dialect of a call on an HTTP/2 stream.
type http2Call struct {
	*call
	stream *h2.Stream
	body   streamBody
}

func (c *http2Call) sendHead() *failure {
	r := &c.x.request
	head := h2.Request{
		Method: r.method, Authority: r.host, Path: r.target, Secure: c.x.state.tls != nil,
		WantsTrailers: isGRPC(r.header), Header: r.header, Length: r.length,
	}
	c.sent, c.body.taken = headSize(r.header, len(r.method)+len(r.host)+len(r.target)), 0
	if r.webSocket {
		if !c.stream.TakesTunnels() {
			return &failure{upgradeRejected, errNoTunnels}
		}
		head.Method, head.Protocol, head.Length = methodCONNECT, "websocket", http1.Unstated
	}
	if !c.stream.Open(&head, r.body == nil && !r.webSocket) {
		return &failure{headTooLong, errOverPeerLimit}
	}
	c.body.start(c.stream)
	return nil
}

func (c *http2Call) sendBody() (*failure, error) {
	x := c.x
	if x.request.body == nil {
		return nil, nil
	}
	from := x.clientLimit()
	if from.stall > 0 && isGRPC(x.request.header) {
		from.stall = 0 // a caller that only listens has not stalled
	}
	return sendOnStream(c.stream, x.request.body, from, x.backendLimit(), &c.sent)
}

// cutRequest resets the stream, since an orderly end would pass for the body's own.
func (c *http2Call) cutRequest() { c.stream.Break() }

func (c *http2Call) readHead() *failure {
	deadline := c.x.headDeadline()
	head, err := c.stream.Response(deadline)
	for errors.Is(err, netio.ErrTimeout) && c.x.headDeadline() > deadline {
		deadline = c.x.headDeadline()
		head, err = c.stream.Response(deadline)
	}
	if err != nil {
		return c.blame(err)
	}
	r, reply := &c.x.request, &c.reply
	c.heads += headSize(&head.Header, 0)
	*reply = response{status: head.Status, header: &head.Header, length: head.Length}
	switch status := head.Status; {
	case status < 200:
	case r.webSocket && status < 300:
		reply.status, reply.tunnel = http.StatusSwitchingProtocols, &c.body.in
		acceptWebSocket(r.header, reply.header)
	case status == http.StatusNoContent:
		reply.length = http1.Unstated
	case !head.Last && status != http.StatusNotModified && !r.is("HEAD"):
		reply.body, reply.length = &c.body, streamedLength(head.Length, reply.header)
	}
	if reply.status < len(reasons) {
		reply.reason = reasons[reply.status]
	}
	return nil
}

func (c *http2Call) trailers() *http1.Header { return c.stream.Trailers() }

func (c *http2Call) received() int64 { return c.body.taken }

func (c *http2Call) finish() netio.Time {
	c.body.release()
	c.stream = nil
	return 0 // closing a stream leaves its connection
}
