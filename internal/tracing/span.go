package tracing

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"turnout/internal/http1"
)

var traceparentField = http1.NameOf("traceparent")

// Span is a request, or one attempt at it.
type Span struct {
	trace.Span
	from   *Tracer
	tracer trace.Tracer
}

// IsOn reports whether Start may return a span.
func (t *Tracer) IsOn() bool { return t != nil && t.current.Load() != nil }

// Start returns the span of a request, in its caller's trace if it has one, or nil if it isn't sampled.
func (t *Tracer) Start(method string, request *http1.Header, at time.Time) *Span {
	p, ctx := t.current.Load(), context.Background()
	if caller := request.First(traceparentField); caller != nil {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": string(caller)})
	}
	if p == nil || !p.samples(trace.SpanContextFromContext(ctx)) {
		return nil
	}
	_, span := p.tracer.Start(ctx, method, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(at))
	return &Span{span, t, p.tracer}
}

// Attempt starts a span within s, and makes it the parent of the backend's.
func (s *Span) Attempt(method string, request *http1.Header) *Span {
	_, span := s.tracer.Start(trace.ContextWithSpan(context.Background(), s.Span), method, trace.WithSpanKind(trace.SpanKindClient))
	id := span.SpanContext()
	request.RemoveNamed(traceparentField)
	request.AddNamed(traceparentField, fmt.Appendf(nil, "00-%v-%v-01", id.TraceID(), id.SpanID()))
	return &Span{span, s.from, s.tracer}
}

// CloudContext returns the span as a value of X-Cloud-Trace-Context.
func (s *Span) CloudContext() []byte {
	id := s.SpanContext().SpanID()
	return fmt.Appendf(nil, "%v/%d;o=1", s.SpanContext().TraceID(), binary.BigEndian.Uint64(id[:]))
}

// Text adds an attribute, unless it is empty.
func (s *Span) Text(name, value string) {
	if value != "" {
		s.SetAttributes(attribute.String(name, strings.ToValidUTF8(value, "\ufffd"))) // or else the whole batch is refused
	}
}

// Finish ends the span. status is 0 without a response, and failure is "" unless the span failed.
func (s *Span) Finish(status int, failure string) {
	if status != 0 {
		s.SetAttributes(attribute.Int("http.response.status_code", status))
	}
	if s.Text("error.type", failure); failure != "" {
		s.SetStatus(codes.Error, failure)
	}
	s.from.ended.Add(1)
	s.End()
}
