package httpproxy

import (
	"log/slog"

	"turnout/internal/dataplane/front"
	"turnout/internal/http1"
	"turnout/internal/netio"
	"turnout/internal/plan"
)

var (
	mirrorDropped = front.Cause{Name: "mirror_dropped"}
	mirrorFailed  = front.Cause{Name: "mirror_failed", Level: slog.LevelInfo}

	noRetries = &plan.RetryPolicy{}
)

// withMirror sends copies of requests. A copy goes once its body is whole, on a
// goroutine of its own. Where a limit is reached it is dropped: the real
// request never waits for it.
func (b routeBuilder) withMirror(mirror *plan.Mirror, next handler) handler {
	to := b.service(mirror.Target.Service)
	headers, _ := b.site.editsOf(mirror.Target.Headers)
	return func(x *exchange) (*response, *failure) {
		if x.request.webSocket || !chance(mirror.Share) {
			return next(x)
		}
		switch s := newShadow(x, to, headers); {
		case s == nil:
			x.site.Counters.Fail(mirrorDropped)
		case x.request.body == nil:
			s.launch(s.run, s.report)
		default:
			t := &tee{requestBody: x.request.body, x: x, shadow: s}
			x.request.body = t
			defer t.wrap(x, t)
		}
		return next(x)
	}
}

// shadow is the copy of a request.
type shadow struct {
	detached
	body  storedBody
	taken int // of the proxy's allowance
}

// newShadow returns nil if the copy can't be sent. Otherwise launch or free must follow.
func newShadow(x *exchange, to *service, headers edits) *shadow {
	from, limits := &x.request, &x.site.proxy.limits
	if int64(from.length) > int64(limits.keptBody) || !to.breakers.mirrors.enter(limits.mirrors) {
		return nil
	}
	s := new(shadow)
	s.copyOf(x, s)
	s.x.service, s.x.effort.policy = to, noRetries
	header, r := &s.header, &s.x.request
	header.Remove(http1.Expect)
	if headers.editRequest(factsOf(x), r) != nil {
		s.free()
		return nil
	}
	r.host = header.Clone(appendShadowHost(header.Spare(), r.host))
	return s
}

func appendShadowHost(dst, host []byte) []byte {
	name, port := splitPort(host)
	if dst = append(dst, name...); len(name) > 0 && name[0] != '[' { // nothing may follow an IPv6 literal
		dst = append(dst, "-shadow"...)
	}
	return append(dst, port...)
}

// add reports whether there is room for more of the body.
func (s *shadow) add(piece []byte) bool {
	proxy := s.x.site.proxy
	if s.taken+len(piece) > proxy.limits.keptBody || !proxy.mirrored.take(len(piece), proxy.limits.keptBodies) {
		return false
	}
	s.body.content, s.taken = append(s.body.content, piece...), s.taken+len(piece)
	return true
}

func (s *shadow) free() {
	s.x.site.proxy.mirrored.give(s.taken)
	s.x.service.breakers.mirrors.Add(-1)
}

func (s *shadow) run() {
	x := &s.x
	defer s.free()
	defer x.release(false)

	x.start = netio.Now()
	reply, fail := forward(x)
	for fail == nil && reply.body != nil && reply.body.more() {
		_, fail = reply.body.read(x.deadline)
	}
	if fail != nil {
		s.report(fail)
	}
}

func (s *shadow) report(fail *failure) {
	s.x.site.Counters.Fail(mirrorFailed)
	s.x.site.Log("mirrored request failed", mirrorFailed, fail.err, func() []slog.Attr {
		return []slog.Attr{slog.String("reason", fail.cause.String()), slog.String("service", string(s.x.service.id))}
	})
}

// tee is a request's body that copies itself to a shadow as it is read.
type tee struct {
	requestBody
	wrapper
	x      *exchange
	shadow *shadow // nil once launched or dropped
}

func (t *tee) read(deadline netio.Time) ([]byte, *failure) {
	piece, fail := t.requestBody.read(deadline)
	if t.shadow != nil && !t.shadow.add(piece) {
		t.drop()
	}
	return piece, fail
}

func (t *tee) more() bool {
	if t.requestBody.more() {
		return true
	}
	if s := t.shadow; s != nil {
		s.body.fields.CopyFrom(t.trailers())
		s.x.request.body, t.shadow = &s.body, nil
		s.launch(s.run, s.report)
	}
	return false
}

func (t *tee) drop() {
	t.x.site.Counters.Fail(mirrorDropped)
	t.shadow.free()
	t.shadow = nil
}

func (t *tee) release(delivered bool) {
	t.unwrap(delivered)
	if t.x.request.body = t.requestBody; t.shadow != nil && t.more() {
		t.drop()
	}
}
