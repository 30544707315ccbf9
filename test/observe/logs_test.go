package observe

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

// raw sends text on a new connection, and returns all that comes back.
func (s *site) raw(port int, text string) string {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	harness.Check(s.t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	harness.Check(s.t, err)
	reply, err := io.ReadAll(conn)
	harness.Check(s.t, err)
	return string(reply)
}

func TestAnEntryHasGooglesShape(t *testing.T) {
	s := newSite(t, harness.Options{})
	request := "POST /cart?item=1 HTTP/1.1\r\nHost: a.test\r\nUser-Agent: tester\r\nX-Note: hello\r\nConnection: close\r\nContent-Length: 5\r\n\r\n12345"
	reply := s.raw(s.web, request)
	e := s.only(api.LogQuery{Path: "/cart"})
	s.expect(e, "severity=INFO", "logName=projects/default/logs/requests", "labels.node=first", "resource.type=http_load_balancer",
		"resource.labels.project_id=default", "resource.labels.forwarding_rule_name=web", "resource.labels.target_proxy_name=plain",
		"resource.labels.url_map_name=site", "resource.labels.backend_service_name=web", "resource.labels.zone=global",
		"httpRequest.requestMethod=POST", "httpRequest.requestUrl=http://a.test/cart?item=1", "httpRequest.status=200", "httpRequest.userAgent=tester",
		"httpRequest.remoteIp=127.0.0.1", "httpRequest.serverIp=127.0.0.1", "httpRequest.protocol=HTTP/1.1", "httpRequest.cacheHit=",
		fmt.Sprint("httpRequest.requestSize=", len(request)), fmt.Sprint("httpRequest.responseSize=", len(reply)),
		"jsonPayload.@type=type.googleapis.com/google.cloud.loadbalancing.type.LoadBalancerLogEntry", "jsonPayload.statusDetails=response_sent_by_backend",
		fmt.Sprint("jsonPayload.endpoint=127.0.0.1:", s.app), "jsonPayload.enforcedSecurityPolicy.configuredAction=ALLOW",
		"jsonPayload.loggingHttpRequestHeaders.0.headerValue=hello", "jsonPayload.loggingHttpResponseHeaders.0.headerValue=text/plain; charset=utf-8")
	if id := strings.TrimPrefix(e.at("trace"), "projects/default/traces/"); len(id) != 32 || !strings.Contains(reply, "X-Cloud: "+id) {
		t.Errorf("the trace is %q, and the backend said %s", id, reply)
	}

	s.get(s.inner, "/regional")
	s.expect(s.only(api.LogQuery{Path: "/regional"}), "resource.type=http_external_regional_lb_rule", "resource.labels.region=local",
		"resource.labels.backend_target_name=web", "resource.labels.backend_name=app", "resource.labels.backend_scope=local-b", "resource.labels.matched_url_path_rule=UNMATCHED")
	s.get(s.inner, "/empty")
	s.expect(s.only(api.LogQuery{Path: "/empty"}), "severity=ERROR", "resource.labels.matched_url_path_rule=/empty",
		`jsonPayload.proxyStatus=error="destination_unavailable"; details="failed_to_pick_backend"`)

	transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: s.ca.Pool(), ServerName: "a.test"}}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Post(fmt.Sprintf("https://127.0.0.1:%d/h2", s.secure), "text/plain", strings.NewReader(strings.Repeat("y", 5000)))
	harness.Check(t, err)
	_, _ = io.Copy(io.Discard, response.Body)
	response.Body.Close()
	e = s.only(api.LogQuery{Frontends: []string{"secure"}})
	s.expect(e, "httpRequest.protocol=HTTP/2", "jsonPayload.tls.protocol=TLSv1.3")
	if in, out := e.at("httpRequest.requestSize"), e.at("httpRequest.responseSize"); len(in) != 4 || in[0] != '5' || len(out) != 4 || out[0] != '1' {
		t.Errorf("the sizes are %s and %s", in, out)
	}

	reply = s.raw(s.stream, request)
	s.expect(s.only(api.LogQuery{Frontends: []string{"stream"}}), "resource.type=l4_proxy_rule", "resource.labels.backend_name=app", "jsonPayload.statusDetails=connection_closed",
		fmt.Sprint("jsonPayload.connection.serverPort=", s.stream), "jsonPayload.connection.protocol=6",
		fmt.Sprint("jsonPayload.bytesReceived=", len(request)), fmt.Sprint("jsonPayload.bytesSent=", len(reply)))

	s.Stop()
	text, err := os.ReadFile(s.DataDir.TrafficLog())
	if lines := bytes.Split(bytes.TrimSpace(text), []byte("\n")); err != nil || len(lines) != 5 || !json.Valid(lines[4]) {
		t.Errorf("the file has %s and %v", text, err)
	}
}

func TestStatusDetailsSayWhoAnsweredOrWhyNobodyDid(t *testing.T) {
	s := newSite(t, harness.Options{})
	logged := map[string]int{}
	for _, c := range []struct {
		target, field string
		want          []string
	}{
		{"/kept", "X-Control: max-age=600", []string{"jsonPayload.statusDetails=response_sent_by_backend", "httpRequest.cacheLookup=true", "httpRequest.serverIp=127.0.0.1"}},
		{"/kept", "A: 1", []string{"jsonPayload.statusDetails=response_from_cache", "httpRequest.cacheHit=true", "httpRequest.serverIp=", "jsonPayload.cacheId=first"}},
		{"/broken", "X-Status: 503", []string{"jsonPayload.statusDetails=response_sent_by_backend", "severity=ERROR", "jsonPayload.retriedAfter=response_sent_by_backend"}},
		{"/old", "A: 1", []string{"jsonPayload.statusDetails=direct_response", "httpRequest.status=301", "labels.service="}},
		{"/denied", "A: 1", []string{
			"jsonPayload.statusDetails=denied_by_security_policy", "severity=WARNING", "jsonPayload.enforcedSecurityPolicy.name=guard",
			"jsonPayload.enforcedSecurityPolicy.priority=2", "jsonPayload.enforcedSecurityPolicy.outcome=DENY", "jsonPayload.previewSecurityPolicy.priority=1",
		}},
		{"/limited", "A: 1", []string{"httpRequest.status=200", "jsonPayload.enforcedSecurityPolicy.rateLimitAction.outcome=RATE_LIMIT_THRESHOLD_CONFORM"}},
		{"/limited", "A: 1", []string{"jsonPayload.statusDetails=throttled_by_security_policy", "jsonPayload.enforcedSecurityPolicy.rateLimitAction.key=127.0.0.1"}},
	} {
		s.get(s.web, c.target, c.field)
		logged[c.target]++
		s.expect(s.entries(logged[c.target], api.LogQuery{Path: c.target})[logged[c.target]-1], c.want...)
	}

	s.raw(s.web, "GET / HTTP/1.1\r\nno colon\r\n\r\n")
	s.expect(s.only(api.LogQuery{Status: "400"}), "jsonPayload.statusDetails=invalid_request_headers")

	conn, response, err := websocket.DefaultDialer.Dial(fmt.Sprintf("ws://127.0.0.1:%d/talk", s.web), nil)
	harness.Check(t, err)
	response.Body.Close()
	harness.Talk(t, conn)
	_ = conn.Close()
	s.expect(s.only(api.LogQuery{Path: "/talk"}), "jsonPayload.statusDetails=websocket_closed", "httpRequest.status=101")
}

func TestEachServiceHasItsOwnRateAndFailuresAreAlwaysKept(t *testing.T) {
	s := newSite(t, harness.Options{})
	for range 400 {
		s.get(s.web, "/half")
	}
	s.get(s.web, "/quiet/a")
	s.get(s.web, "/empty?password=1")
	failure := s.only(api.LogQuery{Failures: true})
	s.expect(failure, "httpRequest.requestUrl=http://a.test/empty", "jsonPayload.statusDetails=failed_to_pick_backend", "jsonPayload.detail=the service has no healthy endpoint")
	logs, err := s.API.Logs(t.Context(), api.LogQuery{Limit: 1000})
	if n := len(logs.Entries); err != nil || n < 130 || n > 270 || strings.Count(fmt.Sprintf("%s", logs.Entries), "a.test/half") != n {
		t.Errorf("of 400 at half, and two that don't log, there are %d entries and %v", n, err)
	}

	stranger := s.Client(api.Token{Name: "stranger", Role: "viewer", Projects: []string{"shop"}})
	if logs, err := stranger.Logs(t.Context(), api.LogQuery{}); err != nil || len(logs.Entries) > 0 {
		t.Errorf("another project's token got %s and %v", logs.Entries, err)
	}
}

func TestLogsFollowsWithFiltersAndShowsTextAsText(t *testing.T) {
	s := newSite(t, harness.Options{})
	dir := "--data-dir=" + string(s.DataDir)
	follower := harness.Launch(t, harness.Command(t, "logs", "--follow", "--status=4xx", "--service=web", "--client=127.0.0.0/8", dir), (*exec.Cmd).Start).WaitForLog("No entry so far")
	const hostile = "/\xc2\x9b2J\xe2\x80\xae\xff\"\\"
	s.get(s.web, "/fine")
	s.raw(s.web, "GET "+hostile+" HTTP/1.1\r\nHost: a.test\r\nX-Status: 404\r\nConnection: close\r\nUser-Agent: \"},\t\xf0\x9f\x98\x80"+strings.Repeat("a", 5000)+"\r\n\r\n")
	follower.WaitForLog(`http://a.test/\u009b2J\u202e`).WaitForLog(fmt.Sprintf("web > web > 127.0.0.1:%d  response_sent_by_backend", s.app))
	follower.Terminate()
	if follower.Ends(0); strings.Contains(follower.Log(), "/fine") {
		t.Errorf("the filter let through:\n%s", follower.Log())
	}

	result := harness.Run(t, "logs", "-o", "json", "--limit=1", "--status=404", dir)
	if strings.ContainsFunc(strings.TrimSpace(result.Stdout), func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("the line isn't plain: %q", result.Stdout)
	}
	if agent := entry(result.Stdout).at("httpRequest.userAgent"); !strings.HasPrefix(agent, "\"},\t😀aaa") || len(agent) != 2048 {
		t.Errorf("the agent is %q", agent)
	}
	for flag, want := range map[string]string{"--status=5": "neither a status", "--client=x": "no address", "--limit=0": "use 1 to", "--path=a": "start with /"} {
		result := harness.Run(t, "logs", flag, dir)
		fixture.Contains(t, strconv.Itoa(result.Code)+result.Stderr, "2turnout: --", want)
	}
}

func TestASinkThatIsStuckSlowsNoRequest(t *testing.T) {
	unread, stdout, err := os.Pipe()
	harness.Check(t, err)
	defer unread.Close()
	s := newSite(t, harness.Options{Args: []string{"--traffic-log", "-"}, Start: func(cmd *exec.Cmd) error {
		defer stdout.Close()
		cmd.Stdout = stdout
		return cmd.Start()
	}})
	const sent = 3000 // of about 5 KB, which is more than the ring holds
	long := strings.Repeat("a", 2000)
	for range sent {
		s.get(s.web, "/"+long, "User-Agent: "+long)
	}
	s.metric("log_lines_total", is(sent))
	s.metric("log_lines_dropped_total", atLeast(1))

	// What wasn't counted as dropped arrives, whole.
	s.get(s.web, "/last")
	lines, arrived := bufio.NewScanner(unread), 0
	for last := false; !last && lines.Scan(); arrived++ {
		if last = bytes.Contains(lines.Bytes(), []byte("a.test/last")); !json.Valid(lines.Bytes()) {
			t.Fatalf("a line is torn: %s", lines.Bytes())
		}
	}
	s.metric("log_lines_dropped_total", is(float64(sent+1-arrived)))
}
