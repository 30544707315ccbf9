package compile_test

import (
	"reflect"
	"strings"
	"testing"

	"turnout/internal/compile"
	"turnout/internal/plan"
	"turnout/test/fixture"
)

func loggedService(fields, logConfig string) string {
	return "- {kind: compute#backendService, name: app, " + fields + " logConfig: {" + logConfig + "}}\n"
}

func tracingSettings(fields string) string {
	return "- {apiVersion: turnout/v1, kind: Settings, spec: {tracing: {" + fields + "}}}\n"
}

func TestLoggingAndTracingAreChecked(t *testing.T) {
	const on, collector = "enable: true, ", "endpoint: 'http://collector.test:4318', "
	for text, want := range map[string]string{
		loggedService("", on+"sampleRate: 1.5"):                                                         "use 0 to 1",
		loggedService("", on+"optionalFields: [tls.cipher]"):                                            "needs optionalMode CUSTOM",
		loggedService("", on+"optionalMode: CUSTOM, optionalFields: [tls.colour]"):                      `optionalFields[0]: "tls.colour" is not a field`,
		loggedService("protocol: TCP,", on+"optionalMode: CUSTOM, optionalFields: [orca_load_report]"):  "is not a field",
		loggedService("protocol: TCP,", on+"loggingHttpRequestHeaders: [{headerName: a}]"):              "sees no headers",
		loggedService("", on+"loggingHttpResponseHeaders: [{headerName: 'a b'}]"):                       "loggingHttpResponseHeaders[0]",
		loggedService("", on+"loggingHttpRequestHeaders: ["+strings.Repeat("{headerName: a},", 11)+"]"): "10",
		loggedService("loadBalancingScheme: INTERNAL_SELF_MANAGED,", on):                                "none can log it",

		tracingSettings("sampleRate: 1"):                     "endpoint: is required",
		tracingSettings("endpoint: 'collector.test:4318'"):   "must be the URL",
		tracingSettings(collector + "sampleRate: 2"):         "sampleRate",
		tracingSettings(collector + "trustedCa: text"):       "no effect on an http://",
		tracingSettings(collector + `authorization: "a\nb"`): "control character",
	} {
		fixture.Contains(t, fixture.Refusal(t, text), want)
	}
}

func TestLoggingInThePlan(t *testing.T) {
	for logConfig, want := range map[string]*plan.Logging{
		"enable: false, sampleRate: 1":  nil,
		"enable: true":                  {Rate: 1},
		"enable: true, sampleRate: 0":   {},
		"enable: true, sampleRate: 0.5": {Rate: 0.5},
		"enable: true, optionalMode: CUSTOM, optionalFields: [tls, tls.cipher]": {Rate: 1, Optional: []string{"tls.cipher", "tls.protocol"}},
	} {
		got := fixture.Load(t, loggedService("", logConfig)).Plan.Service("projects/default/global/backendServices/app").Log
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", logConfig, got, want)
		}
	}
}

func TestACollectorsPathHasADefault(t *testing.T) {
	for given, want := range map[string]string{"http://c.test/": "http://c.test/v1/traces", "https://c.test/own": "https://c.test/own"} {
		if got := compile.Tracing(fixture.Load(t, tracingSettings("endpoint: '"+given+"'")).Set); got.Endpoint != want || got.Rate != 0.01 {
			t.Errorf("%s: got %+v", given, got)
		}
	}
}
