package compile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"turnout/internal/control"
	"turnout/internal/plan"
	"turnout/test/fixture"
	"turnout/test/harness"
)

// withHandling adds a line to the example's service, or to its URL map.
func withHandling(t *testing.T, line string) string {
	if strings.HasPrefix(line, "custom") || strings.HasPrefix(line, "compression") {
		return fixture.Edit(t, harness.Example(t, "http.yaml"), "protocol: HTTP\n", "protocol: HTTP\n"+line+"\n")
	}
	return fixture.Edit(t, harness.Example(t, "http.yaml"), "defaultService: web\n", "defaultService: web\n"+line+"\n")
}

func onRoute(field string) string { return "defaultRouteAction: {" + field + "}" }

func adding(option string) string { return "headerAction: {requestHeadersToAdd: [{" + option + "}]}" }

func errorRule(rule string) string {
	return "defaultCustomErrorResponsePolicy: {errorService: web, errorResponseRules: [{" + rule + "}]}"
}

func defaultActionOf(t *testing.T, line string) plan.Action {
	return fixture.Load(t, withHandling(t, line)).Plan.Whole().Frontends[0].HTTP.Routes.Default
}

func TestHandlingHasGooglesDefaults(t *testing.T) {
	action := defaultActionOf(t, onRoute(`timeout: {seconds: 2}, retryPolicy: {retryConditions: [5xx, unavailable]},
  requestMirrorPolicy: {backendService: web}, corsPolicy: {allowOrigins: ['*'], disabled: true},
  faultInjectionPolicy: {abort: {httpStatus: 503, percentage: 12.5}}`))
	want := plan.Handling{
		Timeout: 2 * time.Second, Retry: &plan.RetryPolicy{On: plan.OnServerError | plan.OnUnavailable, Retries: 1},
		Mirror: &plan.Mirror{Target: plan.Target{Service: action.Targets[0].Service}, Share: 1}, Abort: &plan.Abort{Status: 503, Share: 0.125},
	}
	if diff := cmp.Diff(want, action.Handling); diff != "" {
		t.Error(diff)
	}
}

func TestHeaderValuesAndWhetherTheyReplace(t *testing.T) {
	const options = `[{headerName: A, headerValue: " {{a}} "}, {headerName: B, headerValue: "{client_port}:{client_city}:{tls_version}"}]`
	got := defaultActionOf(t, "headerAction: {requestHeadersToAdd: "+options+", responseHeadersToAdd: "+options+", responseHeadersToRemove: [X-Goog-Hash]}")
	plain := plan.HeaderEdit{Op: plan.ReplaceHeader, Name: "A", Value: []plan.ValuePart{{Text: "{a}"}}}
	parts := []plan.ValuePart{{Variable: plan.ClientPort}, {Text: ":"}, {Variable: plan.ClientCity}, {Text: ":"}, {Variable: plan.OfHandshake, Text: "tls_version"}}
	want := []*plan.HeaderEdits{{
		Request:  []plan.HeaderEdit{plain, {Op: plan.ReplaceHeader, Name: "B", Value: parts}},
		Response: []plan.HeaderEdit{{Name: "X-Goog-Hash"}, plain, {Op: plan.AppendHeader, Name: "B", Value: parts, OmitEmpty: true}},
	}}
	if diff := cmp.Diff(want, got.Targets[0].Headers); diff != "" {
		t.Error(diff)
	}
}

func TestBadHandlingIsRefusedByField(t *testing.T) {
	var many []string
	for c := 'a'; c <= 'q'; c++ {
		many = append(many, "'"+string(c)+":1'")
	}
	for _, c := range [][2]string{
		{`customRequestHeaders: ["A:1\r\nB: 2"]`, "customRequestHeaders[0]: \"1\\r\\nB: 2\" has a control character"},
		{`customRequestHeaders: ["A B:1"]`, "is not a header name"},
		{`customRequestHeaders: ["A"]`, "has no colon"},
		{`customRequestHeaders: ["Content-Length:0"]`, "frames a message"},
		{`customResponseHeaders: ["transfer-encoding:chunked"]`, "frames a message"},
		{`customRequestHeaders: ["X-Goog-User:1"]`, "Google reserves X-Goog-User"},
		{`customRequestHeaders: ["A:1", "a:2"]`, "customRequestHeaders[1]: a is already in this list"},
		{`customRequestHeaders: ["Host:a/b"]`, "is not a host"},
		{`customRequestHeaders: ["Host:"]`, "is not a host"},
		{`customRequestHeaders: ["A:{client_prot}"]`, "did you mean {client_port}?"},
		{`customRequestHeaders: ["A:{client_port"]`, "unmatched brace"},
		{`customRequestHeaders: ["A:a}"]`, "unmatched brace"},
		{"customResponseHeaders: [" + strings.Join(many, ",") + "]", "has 17 headers"},
		{"customResponseHeaders: ['A:" + strings.Repeat("x", 8192) + "']", "of 8193 bytes"},
		{adding("headerName: A"), "headerAction.requestHeadersToAdd[0].headerValue: is blank"},
		{adding("headerName: ':path', headerValue: /"), "is not a header name"},
		{adding("headerName: Host, headerValue: a, replace: false"), "a request has one Host"},
		{"headerAction: {requestHeadersToRemove: [host]}", "every request has a Host"},
		{onRoute("timeout: {seconds: 0}"), "defaultRouteAction.timeout: is zero"},
		{onRoute("retryPolicy: {numRetries: 26}"), "26 is out of range"},
		{onRoute("retryPolicy: {numRetries: 0}"), "0 is out of range"},
		{onRoute("retryPolicy: {retryConditions: [reset]}"), `retryConditions[0]: "reset" is not a condition`},
		{onRoute("retryPolicy: {perTryTimeout: {seconds: 86401}}"), "is over 24 hours"},
		{onRoute("requestMirrorPolicy: {backendService: web, mirrorPercent: 101}"), "use 0 to 100"},
		{onRoute("requestMirrorPolicy: {mirrorPercent: 1}"), "requestMirrorPolicy.backendService: is required"},
		{onRoute("faultInjectionPolicy: {abort: {httpStatus: 100, percentage: 1}}"), "use 200 to 599"},
		{onRoute("faultInjectionPolicy: {delay: {percentage: 1}}"), "fixedDelay: is required"},
		{onRoute("corsPolicy: {allowOriginRegexes: ['(']}"), "is not an RE2 expression"},
		{onRoute(`corsPolicy: {allowHeaders: ["a\nb"]}`), "allowHeaders[0]"},
		{onRoute("corsPolicy: {maxAge: -1}"), "maxAge: -1 is out of range"},
		{errorRule("matchResponseCodes: ['302'], path: /a"), "is not an error status"},
		{errorRule("matchResponseCodes: [4xx, 4xx], path: /a"), "is already in a rule"},
		{errorRule("path: /a"), "matchResponseCodes: is required"},
		{errorRule(`matchResponseCodes: [4xx], path: "/a HTTP/1.1"`), "is not the path of a page"},
		{errorRule("matchResponseCodes: [4xx], path: /a, overrideResponseCode: 204"), "can't carry a page"},
		{"defaultCustomErrorResponsePolicy: {errorResponseRules: [{matchResponseCodes: [4xx], path: /a}]}", "errorService: is required"},
	} {
		t.Run(c[1], func(t *testing.T) { fixture.Contains(t, fixture.Refusal(t, withHandling(t, c[0])), c[1]) })
	}
}

func TestHandlingThatMaySurpriseIsWarnedOfOnce(t *testing.T) {
	const twoRoutes = "\nhostRules: [{hosts: [a], pathMatcher: m}]\npathMatchers: [{name: m, defaultService: web}]"
	for line, want := range map[string]string{
		`customRequestHeaders: ["A:{client_region}"]`:                                "{client_region} is always empty",
		adding("headerName: A, headerValue: '{client_city}'") + twoRoutes:            "is always empty",
		"headerAction: {requestHeadersToRemove: [Via]}":                              "a request loop",
		onRoute("corsPolicy: {allowOrigins: [a.test]}"):                              "no browser sends",
		onRoute("corsPolicy: {allowOrigins: ['*'], allowCredentials: true}"):         "every site can read",
		onRoute("faultInjectionPolicy: {abort: {httpStatus: 503}}"):                  "has no percentage",
		onRoute("timeout: {seconds: 1}, retryPolicy: {perTryTimeout: {seconds: 2}}"): "longer than the route's timeout",
	} {
		warnings := fixture.Apply(t, control.Empty(), withHandling(t, line)).Warnings
		if len(warnings) != 1 || !strings.Contains(warnings.Error(), want) {
			t.Errorf("%s: want one warning with %q, got:\n%v", line, want, warnings)
		}
	}
}

func TestEachProductHasItsOwnHandling(t *testing.T) {
	for line, takers := range map[string]string{
		`customRequestHeaders: ["A:1"]`:                                      "EXTERNAL EXTERNAL_MANAGED",
		`customResponseHeaders: ["A:1"]`:                                     "EXTERNAL EXTERNAL_MANAGED",
		"compressionMode: AUTOMATIC":                                         "EXTERNAL EXTERNAL_MANAGED",
		"compressionMode: DISABLED":                                          "EXTERNAL EXTERNAL_MANAGED INTERNAL_MANAGED",
		adding("headerName: A, headerValue: a"):                              "EXTERNAL_MANAGED INTERNAL_MANAGED",
		onRoute("timeout: {seconds: 1}"):                                     "EXTERNAL_MANAGED INTERNAL_MANAGED",
		onRoute("retryPolicy: {}"):                                           "EXTERNAL_MANAGED INTERNAL_MANAGED",
		onRoute("requestMirrorPolicy: {backendService: web}"):                "EXTERNAL_MANAGED INTERNAL_MANAGED",
		onRoute("corsPolicy: {allowOrigins: ['*']}"):                         "EXTERNAL_MANAGED INTERNAL_MANAGED",
		onRoute("faultInjectionPolicy: {delay: {fixedDelay: {seconds: 1}}}"): "EXTERNAL_MANAGED INTERNAL_MANAGED",
		errorRule("matchResponseCodes: [4xx], path: /a"):                     "EXTERNAL_MANAGED",
	} {
		var got []string
		for _, scheme := range []string{"EXTERNAL", "EXTERNAL_MANAGED", "INTERNAL_MANAGED"} {
			if _, err := control.Empty().Try(fixture.Request(strings.ReplaceAll(withHandling(t, line), "EXTERNAL_MANAGED", scheme)), time.Now()); err == nil {
				got = append(got, scheme)
			} else {
				fixture.Contains(t, err.Error(), "Application Load Balancer")
			}
		}
		if strings.Join(got, " ") != takers {
			t.Errorf("%s: taken by %v, want %s", line, got, takers)
		}
	}
}
