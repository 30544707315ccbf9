package httpproxy

import (
	"bytes"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"turnout/internal/armor"
	"turnout/internal/dataplane/front"
	"turnout/internal/http1"
	"turnout/internal/netio"
	"turnout/internal/orca"
	"turnout/internal/plan"
	"turnout/internal/ratelimit"
	"turnout/internal/trafficlog"
)

// entry writes that of a request. Without a config, nobody asked for it, so it leaves out what may be a secret.
func (x *exchange) entry(from *trafficlog.Source, config *plan.Logging, fail *failure, took time.Duration) *trafficlog.Entry {
	severity := trafficlog.Info
	if x.tally.status >= http.StatusInternalServerError {
		severity = trafficlog.Error
	} else if x.tally.status >= http.StatusBadRequest || fail != nil {
		severity = trafficlog.Warning
	}
	e := x.site.Logs.Begin(from, time.Now().Add(-took), severity)
	if from.Scoped {
		x.addScope(e)
	}
	e.EndResource()
	x.addRequest(e, config != nil, took)
	x.addTrace(e, from)

	e.OpenPayload()
	e.Text("statusDetails", x.statusDetails(fail))
	if fail != nil {
		if from.Scoped {
			e.Text("proxyStatus", proxyStatus(fail))
		}
		if fail.cause != bucketFailed && fail.cause != internalError && fail.cause != cacheFailed { // which name the node's files
			e.Text("detail", fail.err.Error())
		}
	}
	e.AddressAndPort("endpoint", x.endpoint)
	if retried := x.retried.failure; retried != nil {
		e.Text("retriedAfter", retried.cause.String())
	}
	if x.cached != front.CacheDisabled {
		e.Text("cacheId", x.site.proxy.Cache.Place)
	}
	e.Decision("EdgeSecurityPolicy", &x.verdicts.edge, config != nil)
	e.Decision("SecurityPolicy", &x.verdicts.backend, config != nil)
	if config != nil {
		x.addOptional(e, config)
	}
	e.Close()
	return e
}

func (x *exchange) addScope(e *trafficlog.Entry) {
	if m := x.match; m != nil && (m.Rule != nil || m.Route != nil) {
		e.Text("matched_url_path_rule", plan.NameRoute(m.Matcher, m.Rule, m.Route).Rule)
	} else {
		e.Text("matched_url_path_rule", "UNMATCHED")
	}
	if last := x.tally.last; last != nil {
		e.Group(last.In())
	}
}

var (
	refererField = http1.NameOf("Referer")
	schemeEnd    = []byte("://")
)

func (x *exchange) addRequest(e *trafficlog.Entry, whole bool, took time.Duration) {
	r, t := x.original(), &x.tally
	e.Open("httpRequest")
	e.Bytes("requestMethod", r.method)
	if r.target != nil && whole {
		e.Bytes("requestUrl", x.peer.scheme, schemeEnd, r.host, r.target)
		e.Bytes("referer", r.header.First(refererField))
	} else if r.target != nil {
		e.Bytes("requestUrl", x.peer.scheme, schemeEnd, r.host, r.path())
	}
	if r.header != nil {
		e.Bytes("userAgent", r.header.First(userAgentField))
	}
	if t.status != 0 {
		e.Number("status", t.status)
	}
	received, sent := t.received, t.sent
	if t.tunnel != nil {
		received, sent = received+t.tunnel.Received, sent+t.tunnel.Sent
	}
	e.Size("requestSize", received)
	e.Size("responseSize", sent)
	e.Address("remoteIp", x.peer.address.Addr())
	e.Address("serverIp", x.endpoint.Addr())
	e.Duration("latency", took)
	e.Text("protocol", x.peer.protocol)
	e.Flag("cacheLookup", x.cached != front.CacheDisabled)
	e.Flag("cacheHit", x.cached >= front.Hit)
	e.Flag("cacheValidatedWithOriginServer", x.cached == front.Revalidated)
	e.Close()
}

func (x *exchange) addTrace(e *trafficlog.Entry, from *trafficlog.Source) {
	if span := x.tally.span; span != nil {
		e.Bytes("trace", from.Traces, []byte(span.SpanContext().TraceID().String()))
		e.Text("spanId", span.SpanContext().SpanID().String())
		e.Flag("traceSampled", true)
	} else if header := x.request.header; header != nil && header.Has(http1.XCloudTraceContext) {
		id, _, _ := bytes.Cut(header.Get(http1.XCloudTraceContext), []byte{'/'})
		e.Bytes("trace", from.Traces, id)
	}
}

// statusDetails says in Google's words who answered, or why nobody did.
func (x *exchange) statusDetails(fail *failure) string {
	switch verdict := &x.verdicts.backend.Enforced; {
	case verdict.Outcome == armor.Accept:
	case verdict.Standing == ratelimit.Banned:
		return "banned_by_security_policy"
	case verdict.Standing == ratelimit.Exceeds:
		return "throttled_by_security_policy"
	case verdict.Outcome == armor.Redirect:
		return redirectedByPolicy.Name
	}
	switch {
	case fail != nil:
		return fail.cause.String()
	case x.tally.upgraded != 0:
		return "websocket_closed"
	case x.cached == front.Revalidated:
		return "response_from_cache_validated"
	case x.cached >= front.Hit:
		return "response_from_cache"
	case x.tally.last != nil || x.tally.fromBucket:
		return gatewayStatus.String()
	case x.tally.byIAP:
		return handledByIAP.String()
	}
	return "direct_response"
}

// proxyErrors are RFC 9209's names, which Google's regional and internal products log.
var proxyErrors = map[cause]string{
	failedToPickBackend: "destination_unavailable", overflow: "destination_unavailable", failedToConnect: "connection_refused",
	refusedStream: "connection_terminated", backendClosedEarly: "connection_terminated", backendClosedMidway: "connection_terminated",
	backendTimeout: "http_response_timeout", responseCorrupted: "http_protocol_error", responseHeadTooLong: "http_response_header_section_size",
	requestLoop: "proxy_loop_detected", deniedByPolicy: "http_request_denied", handledByIAP: "http_request_denied", notAdmitted: "http_request_denied",
	shed: "proxy_internal_error", internalError: "proxy_internal_error", bucketFailed: "destination_unavailable", faultAbort: "proxy_internal_response",
	clientGoneEarly: "connection_terminated", clientGoneMidway: "connection_terminated",
}

func proxyStatus(fail *failure) string {
	name, known := proxyErrors[fail.cause]
	if !known {
		name = "http_request_error"
	} else if fail.cause == failedToConnect && errors.Is(fail.err, netio.ErrTimeout) {
		name = "connection_timeout"
	}
	return `error="` + name + `"; details="` + fail.cause.String() + `"`
}

func (x *exchange) addOptional(e *trafficlog.Entry, config *plan.Logging) {
	if config.RequestHeaders != nil && x.request.header != nil {
		addHeaders(e, "loggingHttpRequestHeaders", config.RequestHeaders, x.request.header)
	}
	if x.tally.shown != nil {
		addHeaders(e, "loggingHttpResponseHeaders", config.ResponseHeaders, x.tally.shown)
	}
	if config.Optional == nil {
		return
	}
	e.Handshake(config.Optional, x.peer.handshake)
	if x.tally.last != nil && slices.Contains(config.Optional, plan.LoadReportField) {
		if report, _ := x.tally.last.LastReport(); len(report) > 0 {
			addLoadReport(e, report)
		}
	}
}

func addHeaders(e *trafficlog.Entry, list string, names []string, header *http1.Header) {
	e.OpenList(list)
	for _, name := range names {
		if value := header.First(http1.NameOf(name)); value != nil {
			e.Open("")
			e.Text("headerKey", name)
			e.Bytes("headerValue", value)
			e.Close()
		}
	}
	e.CloseList()
}

func addLoadReport(e *trafficlog.Entry, report orca.Report) {
	e.Open("orcaLoadReport")
	names := slices.Sorted(maps.Keys(report))
	for _, name := range names {
		if !strings.HasPrefix(name, orca.NamedPrefix) {
			e.Fraction(name, report[name])
		}
	}
	e.OpenList("named_metrics")
	for _, name := range names {
		if own, named := strings.CutPrefix(name, orca.NamedPrefix); named {
			e.Open("")
			e.Text("key", own)
			e.Fraction("value", report[name])
			e.Close()
		}
	}
	e.CloseList()
	e.Close()
}
