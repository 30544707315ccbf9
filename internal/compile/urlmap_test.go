package compile_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"turnout/internal/plan"
	"turnout/test/fixture"
)

// mapWith returns a balancer whose one path matcher has some route rules.
func mapWith(scheme, rules string) string {
	return fmt.Sprintf(`
- {kind: "compute#backendService", name: a, loadBalancingScheme: %[1]s}
- {kind: "compute#backendService", name: b, loadBalancingScheme: %[1]s}
- {kind: "compute#backendBucket", name: files, bucketName: files}
- kind: compute#urlMap
  name: map
  defaultService: a
  hostRules: [{hosts: ["*"], pathMatcher: m}]
  pathMatchers: [{name: m, defaultService: a, routeRules: [%s]}]
  tests: []
`, scheme, rules)
}

func ruleOf(scheme string) string {
	return `- {kind: "compute#targetHttpProxy", name: p, urlMap: map}
- {kind: "compute#forwardingRule", name: r, IPAddress: 127.0.0.1, portRange: 80, target: p, loadBalancingScheme: ` + scheme + "}\n"
}

func matching(match string) string { return "{service: b, matchRules: [{" + match + "}]}" }
func header(match string) string   { return matching("headerMatches: [{" + match + "}]") }
func template(text string) string  { return matching("pathTemplateMatch: '" + text + "'") }
func doing(action string) string {
	return "{matchRules: [{pathTemplateMatch: '/{x}'}], " + action + "}"
}
func rewrite(fields string) string {
	return doing("service: b, routeAction: {urlRewrite: {" + fields + "}}")
}
func redirect(fields string) string { return doing("urlRedirect: {" + fields + "}") }

func regexRewrite(pattern, substitution string) string {
	return rewrite(fmt.Sprintf("regexRewrite: {pathPattern: %q, pathSubstitution: %q}", pattern, substitution))
}

func TestURLMapRefusals(t *testing.T) {
	for rules, want := range map[string]string{
		"{service: b}":                                         "routeRules[0].matchRules: is required",
		matching("") + ", " + matching(""):                     "routeRules[1].priority: another rule",
		"{priority: -1, service: b, matchRules: [{}]}":         "priority: -1 is out of range",
		matching("prefixMatch: /a, regexMatch: a"):             "prefixMatch: can't be set beside regexMatch",
		matching("prefixMatch: a"):                             "start it with /",
		matching("fullPathMatch: '/a?b'"):                      "has a query",
		matching("fullPathMatch: /a/../b"):                     "has a dot segment",
		matching("prefixMatch: /" + strings.Repeat("a", 1024)): "the limit is 1024",
		matching("regexMatch: 'a)|(b'"):                        "is not in RE2 syntax",
		matching("regexMatch: '[a-z]{600}'"):                   "the limit is 500",
		matching("regexMatch: a, ignoreCase: true"):            "ignoreCase: is only for",
		matching("metadataFilters: [{filterMatchCriteria: MATCH_ANY, filterLabels: [{name: a}]}]"): "metadataFilters: isn't available on the global external",
		matching("queryParameterMatches: [{name: a}]"):                                             "says nothing to match",
		matching("queryParameterMatches: [{name: a, exactMatch: 'b&c'}]"):                          "percent-encode it",
		template("/**/*"):        "put ** last",
		template("/a*"):          "shares its segment",
		template("/*.a/b"):       "shares its segment",
		template("/{a}{b}"):      "shares its segment",
		template("/***"):         "is no wildcard",
		template("/{a"):          "without its partner",
		template("/{a=}"):        "write whole segments",
		template("/{1}"):         "start a name with a letter",
		template("/{a}/{a}"):     "two variables",
		template("/*/*/*/*/*/*"): "more than 5",
		header("headerName: a"):  "says nothing to match",
		header("headerName: 'a b', presentMatch: true"):                                               "is not a header's name",
		header("headerName: TE, presentMatch: true"):                                                  "would never match",
		header(`headerName: a, exactMatch: "b\nc"`):                                                   "has a control character",
		header("headerName: a, rangeMatch: {rangeStart: 1, rangeEnd: 1}"):                             "holds no number",
		"{matchRules: [{}]}":                                                                          "service: is required: add it, or urlRedirect, or routeAction.weightedBackendServices",
		doing("service: b, urlRedirect: {httpsRedirect: true}"):                                       "can't be set beside a service",
		doing("service: b, routeAction: {weightedBackendServices: [{backendService: a, weight: 1}]}"): "beside weightedBackendServices",
		doing("routeAction: {weightedBackendServices: [{backendService: a, weight: 0}]}"):             "every weight is 0",
		doing("routeAction: {weightedBackendServices: [{backendService: a, weight: 1001}]}"):          "use 0 to 1000",
		doing("urlRedirect: {httpsRedirect: true}, routeAction: {urlRewrite: {hostRewrite: a}}"):      "has no effect on a redirect",
		doing("service: b, routeAction: {maxStreamDuration: {seconds: 5}}"):                           "maxStreamDuration: isn't available on the global external",
		redirect("pathRedirect: /a, prefixRedirect: /b"):                                              "beside prefixRedirect",
		redirect("pathRedirect: '@b.test'"):                                                           "start it with /",
		redirect(`pathRedirect: "/a?\r\nSet-Cookie: a"`):                                              "percent-encode it",
		redirect(`prefixRedirect: "/a\r\n"`):                                                          "percent-encode it",
		redirect("hostRedirect: a.test/b"):                                                            "is not a host",
		redirect("redirectResponseCode: OK"):                                                          "is not a known value",
		rewrite(`hostRewrite: "a\r\nX: y"`):                                                           "is not a host",
		rewrite("pathPrefixRewrite: '/a HTTP/1.1'"):                                                   "percent-encode it",
		rewrite("pathPrefixRewrite: /a, pathTemplateRewrite: /b"):                                     "only one of",
		rewrite("pathTemplateRewrite: '/{y}'"):                                                        "uses {y}, which matchRules[0] doesn't capture",
		rewrite("pathTemplateRewrite: '/{x=*}'"):                                                      "only text and variables",
		strings.Replace(rewrite("pathTemplateRewrite: /a"), "pathTemplateMatch", "prefixMatch", 1):    "needs a route rule with a pathTemplateMatch",
		regexRewrite("(a", "/"):                                                                       "pathPattern: is not in RE2 syntax",
		regexRewrite(strings.Repeat("(a)", 9), "/"):                                                   "more than 8 groups",
		regexRewrite("(a)", `/\2`):                                                                    "which the pattern lacks",
		regexRewrite("(a)", `/\n`):                                                                    "names no group",
		regexRewrite("a", "/\r\n"):                                                                    "percent-encode it",
		regexRewrite("a", "/?b"):                                                                      "has a query",
	} {
		got := fixture.Refusal(t, mapWith("EXTERNAL_MANAGED", rules)+ruleOf("EXTERNAL_MANAGED"))
		if !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%.200s\ngot  %s\nwant %s, alone", rules, got, want)
		}
	}
	both := fixture.Edit(t, mapWith("EXTERNAL", matching("")), "routeRules:", "pathRules: [{paths: [/], service: a}], routeRules:")
	fixture.Contains(t, fixture.Refusal(t, both), "pathRules or routeRules, not both")
}

func TestClassicHasFewerFeatures(t *testing.T) {
	for _, rules := range []string{
		matching("regexMatch: /a"), header("headerName: a, regexMatch: b"), header("headerName: a, rangeMatch: {rangeEnd: 1}"),
		matching("queryParameterMatches: [{name: a, regexMatch: b}]"), regexRewrite("a", "b"),
		doing("routeAction: {weightedBackendServices: [{backendService: a, weight: 1}]}"),
	} {
		const want = "isn't available on the classic Application Load Balancer"
		fixture.Load(t, mapWith("EXTERNAL_MANAGED", rules)+ruleOf("EXTERNAL_MANAGED"))
		fixture.Contains(t, fixture.Refusal(t, mapWith("EXTERNAL", rules)), `urlMap "map": pathMatchers[0]`, want)
		fixture.Contains(t, fixture.Refusal(t, mapWith("EXTERNAL_MANAGED", rules)+ruleOf("EXTERNAL")), `forwardingRule "r": target`, want)
	}
	for _, rules := range []string{header("headerName: a, suffixMatch: b"), rewrite("pathPrefixRewrite: /a"), redirect("httpsRedirect: true")} {
		fixture.Load(t, mapWith("EXTERNAL", rules)+ruleOf("EXTERNAL"))
	}
}

func TestWhatNoRuleCanServeStillLoads(t *testing.T) {
	fixture.Load(t, mapWith("INTERNAL_SELF_MANAGED", doing("service: b, routeAction: {maxStreamDuration: {seconds: 5}}")))
}

func TestRoutesArePlainDataInTheOrderOfPriority(t *testing.T) {
	text := mapWith("EXTERNAL_MANAGED", `{priority: 9, service: a, matchRules: [{regexMatch: /a.*}]},
    {priority: 2, urlRedirect: {httpsRedirect: true}, matchRules: [{prefixMatch: /., headerMatches: [
      {headerName: Host, exactMatch: a, presentMatch: false}, {headerName: X-A, presentMatch: false}]}]}`) + ruleOf("EXTERNAL_MANAGED")
	want := []plan.RouteRule{
		{Priority: 2, Action: plan.Action{Redirect: &plan.Redirect{Status: 301, HTTPS: true}}, Matches: []plan.RequestMatch{{
			Path:    plan.TextMatch{Kind: plan.MatchPrefix, Text: "/."},
			Headers: []plan.FieldMatch{{Name: ":authority", Value: plan.TextMatch{Kind: plan.MatchExact, Text: "a"}}, {Name: "x-a", Invert: true}},
		}}},
		{Priority: 9, Action: plan.To("projects/default/global/backendServices/a"), Matches: []plan.RequestMatch{{Path: plan.TextMatch{Kind: plan.MatchRegex, Text: "/a.*"}}}},
	}
	if got := fixture.Load(t, text).Plan.Whole().Frontends[0].HTTP.Routes.Hosts[0].Paths.Routes; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAMapsOwnTests(t *testing.T) {
	text := mapWith("EXTERNAL_MANAGED", `
    {priority: 1, matchRules: [{prefixMatch: /old/}], urlRedirect: {httpsRedirect: true, prefixRedirect: /new/}},
    {priority: 2, matchRules: [{headerMatches: [{headerName: ":method", exactMatch: PUT}]}], service: files},
    {priority: 3, matchRules: [{prefixMatch: /b/}], routeAction: {urlRewrite: {hostRewrite: b.test, pathPrefixRewrite: /},
      weightedBackendServices: [{backendService: a, weight: 0}, {backendService: b, weight: 1}]}}`)
	for test, want := range map[string]string{
		"path: /, service: a": "",
		"path: /, service: files, headers: [{name: ':method', value: PUT}, {name: Host, value: A.test}]": "",
		"path: '/b/x?q', service: b, expectedOutputUrl: 'https://B.test/x?q'":                            "",
		"path: /old/x, expectedRedirectResponseCode: 301, expectedOutputUrl: 'https://a.test:443/new/x'": "",
		"path: /b/../x, expectedRedirectResponseCode: 302, expectedOutputUrl: 'http://a.test/x'":         "",

		"path: /b/, service: a": `gets backendService "b" at "http://b.test/", and the test expects backendService "a"`,
		"path: /b/x, service: b, expectedOutputUrl: 'http://a.test/b/x'": "tests[0]: fails",
		"path: /old/, service: a":                                       `gets redirect 301 to "https://a.test/new/"`,
		"path: /old/, expectedRedirectResponseCode: 302":                "the test expects redirect 302",
		"path: /old/, expectedOutputUrl: 'http://a.test/new/'":          "tests[0]: fails",
		"path: /..%2f, service: a":                                      "gets a refusal",
		"path: /":                                                       "expects nothing",
		"path: /, service: a, expectedRedirectResponseCode: 301":        "beside service",
		"path: /, service: none":                                        "there is no",
		"path: /, expectedOutputUrl: a.test":                            "is not a URL",
		"path: a, service: a":                                           "is not a path",
		"path: /, service: a, headers: [{name: host, value: b.test}]":   "is not the test's host",
		`path: /, service: a, headers: [{name: a, value: "b\r\nc: d"}]`: "is no header",
	} {
		tested := fixture.Edit(t, text, "tests: []", "tests: [{host: a.test, "+test+"}]")
		if want == "" {
			fixture.Load(t, tested)
		} else {
			fixture.Contains(t, fixture.Refusal(t, tested), want)
		}
	}
	many := "tests: [" + strings.Repeat("{host: a, path: /, service: a}, ", 101) + "]"
	fixture.Contains(t, fixture.Refusal(t, fixture.Edit(t, text, "tests: []", many)), "the limit is 100")
}
