package observe

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestSpansReachACollector(t *testing.T) {
	var mu sync.Mutex
	traces := map[string][]*tracepb.Span{}
	port := harness.Backend(t, func(w http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Authorization") != "Bearer letmein" {
			http.Error(w, "no", http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, span := range request.ResourceSpans[0].ScopeSpans[0].Spans {
			traces[hex.EncodeToString(span.TraceId)] = append(traces[hex.EncodeToString(span.TraceId)], span)
		}
	})
	await := func(id string, count int) (spans []*tracepb.Span) {
		harness.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			if spans = traces[id]; len(spans) != count {
				return fmt.Errorf("trace %s has %v", id, spans)
			}
			return nil
		})
		return spans
	}
	s := newSite(t, harness.Options{Config: fmt.Sprintf(
		"- {apiVersion: turnout/v1, kind: Settings, spec: {tracing: {endpoint: 'http://127.0.0.1:%d', authorization: Bearer letmein, sampleRate: 1}}}\n", port)})

	const id, caller = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	seen := s.get(s.web, "/a?secret=1", "Traceparent: 00-"+id+"-"+caller+"-00", "X-Status: 503", "User-Agent: \xff")
	spans := await(id, 3) // two attempts, and then the request
	last, whole := spans[1], spans[2]
	if hex.EncodeToString(whole.ParentSpanId) != caller || string(last.ParentSpanId) != string(whole.SpanId) ||
		seen.Get("X-Parent") != fmt.Sprintf("00-%s-%x-01", id, last.SpanId) || !strings.HasPrefix(seen.Get("X-Cloud"), id) {
		t.Errorf("the spans %v don't join up with %v", spans, seen)
	}
	fixture.Contains(t, whole.String(), "SPAN_KIND_SERVER", "STATUS_CODE_ERROR", `"/a"`, "backendServices/web", "response_sent_by_backend")
	fixture.Contains(t, last.String(), "SPAN_KIND_CLIENT", fmt.Sprint("127.0.0.1:", s.app), "local-b")
	s.expect(s.only(api.LogQuery{Path: "/a"}), "trace=projects/default/traces/"+id, fmt.Sprintf("spanId=%x", whole.SpanId))
	s.metric("spans_exported_total", is(3))

	// Only with followCallers can a client have itself traced.
	text, err := os.ReadFile(s.ConfigPath)
	harness.Check(t, err)
	const wanted = "00-" + "1111651916cd43dd8448eb211c80319c-" + caller + "-01"
	s.Reload(fixture.Edit(t, string(text), "sampleRate: 1", "sampleRate: 0"))
	if got := s.get(s.web, "/quiet/a", "Traceparent: "+wanted).Get("X-Parent"); got != wanted {
		t.Errorf("a request that isn't traced reached the backend with %s", got)
	}
	s.Reload(fixture.Edit(t, string(text), "sampleRate: 1", "sampleRate: 0, followCallers: true"))
	s.get(s.web, "/quiet/a", "Traceparent: "+wanted)
	s.metric("spans_total", is(5))
	s.Stop() // which sends what is left
	await(wanted[3:35], 2)
}
