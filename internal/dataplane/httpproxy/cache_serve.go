package httpproxy

import (
	"errors"
	"math"
	"net/http"

	"turnout/internal/byterange"
	"turnout/internal/cache"
	"turnout/internal/http1"
	"turnout/internal/netio"
)

// serve answers from an object. It returns neither a response nor a failure if the object's body is lost.
func (v *visit) serve(o *cache.Object, now netio.Time) (*response, *failure) {
	x, reply, size := v.x, &v.reply, o.Body.Size
	*reply = response{status: o.Status, reason: o.Reason, header: &v.header, length: http1.Length(size)}
	part, isPart := o.Wanted(x.request.header, size)
	switch {
	case o.Status == http.StatusNoContent:
		reply.length = http1.Unstated
	case o.Status < http.StatusMultipleChoices && cache.NotModified(x.request.header, o.Header):
		reply.status, reply.reason, reply.length, isPart = http.StatusNotModified, reasons[http.StatusNotModified], http1.Unstated, false
	case x.request.is("HEAD"):
		isPart = false
	case isPart && part.Len() == 0:
		refusal := x.answer(http.StatusRequestedRangeNotSatisfiable, nil)
		refusal.header.Set(http1.ContentRange, []byte(part.ContentRange(size)))
		return refusal, nil
	case isPart:
		reply.status, reply.reason, reply.length, reply.body = http.StatusPartialContent, reasons[http.StatusPartialContent], http1.Length(part.Len()), &v.body
	case size == unknownSize:
		part, reply.length, reply.body = byterange.Span{End: math.MaxInt64}, http1.Chunked, &v.body
	case size > 0:
		part, reply.body = byterange.Span{End: size}, &v.body
	}
	if reply.body != nil {
		if fail := v.body.start(v, o, part); fail != nil {
			if v.body.close(); fail != lost {
				return nil, fail
			}
			v.store.Replace(string(v.key), o, nil)
			return nil, nil
		}
	}
	if o.AddFields(&v.header, now); isPart {
		v.header.Set(http1.ContentRange, []byte(part.ContentRange(size)))
	}
	x.origin, x.deadline = v, now.Add(x.site.config.ClientIdleTimeout)
	if o.Body.Piece > 0 || v.body.fill != nil { // a fill has its own deadline, so a long download need only keep moving
		x.deadline, x.timeout = netio.Never, math.MaxInt64
	}
	return reply, nil
}

// unknownSize is that of a body which is still arriving, and was not announced.
const unknownSize = -1

var lost = &failure{cacheFailed, errors.New("the rest of the object has left the cache, or has changed at the origin")}
