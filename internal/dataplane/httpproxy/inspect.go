package httpproxy

import (
	"encoding/binary"
	"net/http"

	"turnout/internal/http1"
	"turnout/internal/netio"
)

// bodyInspector is an exchange, as a policy reads its body.
type bodyInspector exchange

// inspectedBody gives what a policy has read, and then the rest.
type inspectedBody struct {
	requestBody
	start   storedBody
	failure *failure // which ends the request, since the policy saw too little
}

// Start waits for as long as a head may take.
func (i *bodyInspector) Start(limit int) []byte {
	x := (*exchange)(i)
	body := &inspectedBody{requestBody: x.request.body}
	x.request.body = body
	deadline := netio.Now().Add(x.site.proxy.limits.head)
	body.failure = inviteBody(x, deadline)

	var content []byte
	isCall, source := isGRPC(x.request.header), body.requestBody
	for body.failure == nil && len(content) < limit && source.more() {
		if isCall && hasMessage(content) && !source.ready() {
			break // the client of a stream may send no more until it has an answer
		}
		var piece []byte
		piece, body.failure = source.read(deadline)
		content = append(content, piece...)
	}
	body.start.content = content
	return content[:min(len(content), limit)]
}

// inviteBody answers an expectation in the backend's place (RFC 9110 section 10.1.1).
func inviteBody(x *exchange, deadline netio.Time) *failure {
	if !http1.EqualFold(x.request.header.Get(http1.Expect), "100-continue") {
		return nil
	}
	x.request.header.Remove(http1.Expect)
	return x.client.inform(&response{status: http.StatusContinue, reason: []byte("Continue"), header: new(http1.Header)}, deadline)
}

// hasMessage reports whether a gRPC body has its first message whole.
func hasMessage(content []byte) bool {
	const prefix = 5
	return len(content) >= prefix && int64(len(content)-prefix) >= int64(binary.BigEndian.Uint32(content[1:]))
}

func (b *inspectedBody) more() bool  { return b.start.more() || b.requestBody.more() }
func (b *inspectedBody) ready() bool { return b.start.more() || b.requestBody.ready() }

func (b *inspectedBody) read(deadline netio.Time) ([]byte, *failure) {
	if !b.start.more() {
		return b.requestBody.read(deadline)
	}
	piece, _ := b.start.read(deadline)
	if !b.start.more() {
		b.start.content = nil // a stream may go on for hours
	}
	return piece, nil
}
