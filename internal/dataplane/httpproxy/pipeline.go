package httpproxy

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"strconv"

	"turnout/internal/http1"
	"turnout/internal/plan"
)

// handler answers an exchange with a response or a failure. A stage is a handler
// that wraps the next: it may change the request, answer by itself, or change
// the response on its way back.
type handler func(*exchange) (*response, *failure)

// newPipeline chains only the stages that a frontend needs, the innermost first.
func newPipeline(config *plan.HTTPProxy) handler {
	pipeline := handler(dispatch)
	if config.ChallengesOf != "" {
		pipeline = withChallenges(config.ChallengesOf, pipeline)
	}
	if config.GuardIdentity {
		pipeline = withIdentityGuard(pipeline)
	}
	if config.TraceContext {
		pipeline = withTraceContext(pipeline)
	}
	return withBodyRule(withForwardingHeaders(pipeline))
}

// withPolicies wraps the end of a route in the stages that its action needs. They
// see x.service set and the request rewritten. target is nil for a redirect.
func (b routeBuilder) withPolicies(action *plan.Action, target *plan.Target, end handler) handler {
	if target == nil {
		_, response := b.site.editsOf(action.Handling.RedirectHeaders)
		return withResponseEdits(response, end)
	}
	// The innermost is first. Only the backend sees the edited request, and every
	// response is edited, whichever stage made it.
	h := &action.Handling
	request, response := b.site.editsOf(target.Headers)
	chain := withRequestEdits(request, end)
	if h.Timeout > 0 || h.Retry != nil {
		chain = withEffort(h, chain)
	}
	if h.Mirror != nil {
		chain = b.withMirror(h.Mirror, chain)
	}
	if h.Abort != nil {
		chain = withAbort(h.Abort, chain)
	}
	if h.Delay != nil {
		chain = withDelay(h.Delay, chain)
	}
	chain = b.withAddOns(target, chain)
	if len(h.ErrorPages) > 0 {
		chain = b.withErrorPages(h.ErrorPages, chain)
	}
	if h.CORS != nil {
		chain = withCORS(h.CORS, chain)
	}
	chain = withResponseEdits(response, chain)
	if target.Compress {
		chain = withCompression(chain)
	}
	return chain
}

// withAddOns adds the stages that a target's service or bucket turns on, the innermost first.
func (b routeBuilder) withAddOns(target *plan.Target, chain handler) handler {
	if target.IAP != nil && !target.IAP.First {
		chain = b.withIAP(target, chain)
	}
	if target.Policy != nil {
		chain = b.withSecurity(target.Policy, target, chain)
	}
	if target.IAP != nil && target.IAP.First {
		chain = b.withIAP(target, chain)
	}
	if target.Cache != nil {
		chain = b.withCache(target, chain)
	}
	if target.Signing != nil {
		chain = withSigning(target.Signing, chain)
	}
	if target.EdgePolicy != nil {
		chain = b.withSecurity(target.EdgePolicy, target, chain)
	}
	return chain
}

var errBodyNotAllowed = errors.New("the method takes no body")

// withBodyRule refuses a body where a backend may not read it, and so would take
// it for the next request (RFC 9110 sections 9.3.1, 9.3.2 and 9.3.8).
func withBodyRule(next handler) handler {
	return func(x *exchange) (*response, *failure) {
		if r := &x.request; r.body != nil && (r.is("GET") || r.is("HEAD") || r.is("TRACE")) {
			return nil, &failure{bodyNotAllowed, errBodyNotAllowed}
		}
		return next(x)
	}
}

// via is the text that applications written for Google's balancers look for.
var via = []byte("1.1 google")

func withForwardingHeaders(next handler) handler {
	return func(x *exchange) (*response, *failure) {
		x.askedHost = x.request.host
		header := x.request.header
		header.JoinLists()
		header.Extend(http1.XForwardedFor, x.peer.hop)
		header.Set(http1.XForwardedProto, x.peer.scheme)
		if header.Extend(http1.Via, via); x.site.proxy.Tracer.IsOn() {
			x.startSpan()
		}
		return next(x)
	}
}

func withTraceContext(next handler) handler {
	return func(x *exchange) (*response, *failure) {
		if header := x.request.header; !header.Has(http1.XCloudTraceContext) {
			var text [64]byte
			header.Extend(http1.XCloudTraceContext, appendTraceContext(text[:0]))
		}
		return next(x)
	}
}

// appendTraceContext adds a new trace id in hexadecimal and a span id in decimal.
func appendTraceContext(dst []byte) []byte {
	var trace [16]byte
	binary.LittleEndian.PutUint64(trace[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(trace[8:], rand.Uint64())
	dst = append(hex.AppendEncode(dst, trace[:]), '/')
	return strconv.AppendUint(dst, rand.Uint64()|1, 10)
}
