package httpproxy

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"turnout/internal/dataplane/front"
	"turnout/internal/http1"
	"turnout/internal/netio"
	"turnout/internal/tracing"
)

// spanName keeps a client from making up names.
func (r *request) spanName() string {
	if r.isSafe() || r.is("POST") || r.is("PUT") || r.is("PATCH") || r.is("DELETE") {
		return string(r.method)
	}
	return "HTTP"
}

func (x *exchange) startSpan() {
	header := x.request.header
	span := x.site.proxy.Tracer.Start(x.request.spanName(), header, time.Now().Add(time.Duration(x.start-netio.Now())))
	if x.tally.span = span; span != nil && x.site.config.TraceContext && !header.Has(http1.XCloudTraceContext) {
		header.Add(http1.XCloudTraceContext, span.CloudContext())
	}
}

// endSpan leaves out the query, which may hold secrets.
func (x *exchange) endSpan(fail *failure) {
	span, r := x.tally.span, x.original()
	host, _ := splitPort(r.host)
	span.Text("http.request.method", string(r.method))
	span.Text("url.scheme", string(x.peer.scheme))
	span.Text("server.address", string(host))
	span.Text("url.path", string(r.path()))
	span.Text("network.protocol.version", strings.TrimPrefix(x.peer.protocol, "HTTP/"))
	span.Text("client.address", x.peer.address.Addr().String())
	span.Text("user_agent.original", string(r.header.First(userAgentField)))
	span.Text("turnout.rule", string(x.site.ID))
	span.Text("turnout.status_details", x.statusDetails(fail))
	if x.tally.account != nil {
		span.Text("turnout.service", string(x.service.id))
	}
	if x.cached != front.CacheDisabled {
		span.Text("turnout.cache", x.cached.String())
	}
	if status := x.tally.status; fail != nil && status >= http.StatusBadRequest && status < http.StatusInternalServerError {
		fail = nil // it is the client's
	}
	finishSpan(span, x.tally.status, fail)
}

func endAttemptSpan(span *tracing.Span, x *exchange, reply *response, fail *failure) {
	span.Text("network.peer.address", x.endpoint.String())
	span.Text("cloud.availability_zone", x.tally.last.In().Zone)
	if fail != nil {
		finishSpan(span, 0, fail)
	} else {
		finishSpan(span, reply.status, nil)
	}
}

func finishSpan(span *tracing.Span, status int, fail *failure) {
	switch {
	case fail != nil:
		span.Finish(status, fail.cause.String())
	case status >= http.StatusInternalServerError:
		span.Finish(status, strconv.Itoa(status))
	default:
		span.Finish(status, "")
	}
}
