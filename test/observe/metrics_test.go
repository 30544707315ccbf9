package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"turnout/internal/api"
	"turnout/test/harness"
	"turnout/test/need"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(need.Program(t, "promtool"), args...)
	cmd.Dir, cmd.Stdin = filepath.Join(harness.Root(), "deploy", "prometheus"), strings.NewReader(input)
	if result := harness.Finish(t, cmd); result.Code != 0 {
		t.Errorf("promtool %v: %+v", args, result)
	}
}

func TestMetricsCountWhatPassed(t *testing.T) {
	s := newSite(t, harness.Options{})
	for i := range 20 {
		s.get(s.web, fmt.Sprint("/quiet/", i))
	}
	s.get(s.web, "/quiet/a", "X-Status: 500")
	s.get(s.web, "/empty")
	s.get(s.web, "/old")
	s.get(s.inner, "/")
	s.get(s.web, "/kept", "X-Control: max-age=600")
	s.get(s.web, "/kept")
	reply := s.raw(s.stream, "GET / HTTP/1.0\r\n\r\n")

	const quiet, group = `project="default",rule="web",service="quiet"`, `group="app",project="default",service="quiet",`
	for series, wanted := range map[string]func(float64) bool{
		`requests_total{class="2xx",` + quiet + `}`:                                                is(20),
		`requests_total{class="5xx",` + quiet + `}`:                                                is(1),
		`requests_total{class="3xx",project="default",rule="web",service=""}`:                      is(1),
		`requests_total{class="2xx",project="default",rule="local/web",service="local/web"}`:       is(1),
		`request_duration_seconds_count{` + quiet + `}`:                                            is(21),
		`sent_bytes_total{` + quiet + `}`:                                                          atLeast(21_000),
		`sent_bytes_total{project="default",rule="stream",service="stream"}`:                       is(float64(len(reply))),
		`connections_total{project="default",rule="stream"}`:                                       is(1),
		`failures_total{cause="failed_to_pick_backend",project="default",rule="web"}`:              is(1),
		`cache_requests_total{project="default",rule="web",status="hit"}`:                          is(1),
		`endpoints{` + group + `state="healthy",zone="local-b"}`:                                   is(1),
		`group_attempts_total{` + group + `zone="local-b"}`:                                        is(21),
		`group_errors_total{` + group + `zone="local-b"}`:                                          is(1),
		`group_capacity{` + group + `unit="requests/s",zone="local-b"}`:                            is(50),
		`cross_zone_bytes_total{from_zone="local-a",` + group + `to_zone="local-b"}`:               atLeast(21_000),
		`certificate_expiry_timestamp_seconds{certificate="site",project="default",rule="secure"}`: atLeast(float64(time.Now().Unix())),
		`ready`: is(1),
	} {
		s.metric(series, wanted)
	}
	load := harness.StartLoad(t, "requests", 100, func() error { s.get(s.web, "/quiet/a"); return nil })
	s.metric(`group_fullness_ratio{`+group+`zone="local-b"}`, atLeast(0.1))
	load.Stop()

	_, text := s.scrape(s.API.Token)
	if promtool(t, text, "check", "metrics"); strings.Contains(text, "/quiet/") || strings.Contains(text, "127.0.0.1") {
		t.Errorf("a label comes from traffic or from an endpoint:\n%s", text)
	}
	if status, _ := s.scrape("wrong"); status != http.StatusUnauthorized {
		t.Errorf("a wrong token got %d", status)
	}
	for project, want := range map[string]bool{"default": true, "shop": false} {
		_, text := s.scrape(s.Client(api.Token{Name: project, Role: "viewer", Projects: []string{project}}).Token)
		if strings.Contains(text, "turnout_requests_total") != want || strings.Contains(text, "turnout_ready") {
			t.Errorf("a token for %s got:\n%s", project, text)
		}
	}
}

func TestTotalsAndSeriesOutlastAnEdit(t *testing.T) {
	s := newSite(t, harness.Options{})
	const rule, service = "projects/default/global/forwardingRules/web", "projects/default/global/backendServices/quiet"
	text, err := os.ReadFile(s.ConfigPath)
	harness.Check(t, err)
	for _, redirect := range []string{"/newer", "/newest"} {
		for range 5 {
			s.get(s.web, "/quiet/a")
		}
		s.Reload(strings.Replace(string(text), "/new", redirect, 1))
	}
	s.get(s.web, "/quiet/a", "X-Status: 500")
	query := api.TrafficQuery{Frontends: []string{rule}, Services: []string{service}}
	harness.Eventually(t, func() error {
		series, err := s.API.Series(t.Context(), query)
		var requests, errors, slowest float64
		for _, p := range series.Points {
			requests, errors, slowest = requests+p.Count*series.StepSec, errors+p.Errors*series.StepSec, max(slowest, p.P99)
		}
		if requests != 11 || errors != 1 || slowest == 0 {
			return fmt.Errorf("the series is %+v: %w", series, err)
		}
		return nil
	})
	traffic, err := s.API.Traffic(t.Context(), query)
	harness.Check(t, err)
	route := api.RouteTraffic{Frontend: rule, Matcher: "all", Rule: "/quiet/*", Service: service, Count: 11}
	if len(traffic.Paths) != 1 || traffic.Paths[0].Count != 11 || !slices.Equal(traffic.Routes, []api.RouteTraffic{route}) ||
		traffic.Groups[0].Count != 11 || traffic.Endpoints[0].Errors != 1 || traffic.Endpoints[0].Sent < 11_000 {
		t.Errorf("the totals are %+v", traffic)
	}
	stranger := s.Client(api.Token{Name: "stranger", Role: "viewer", Projects: []string{"shop"}})
	if traffic, err := stranger.Traffic(t.Context(), query); err != nil || len(traffic.Paths)+len(traffic.Routes)+len(traffic.Endpoints) > 0 {
		t.Errorf("another project's token got %+v and %v", traffic, err)
	}
}

func TestTheRulesAndTheDashboardAreValid(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "alerts.yaml")
	promtool(t, "", "test", "rules", "alerts_test.yaml")
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(harness.Root(), path))
		harness.Check(t, err)
		return string(text)
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Check(t, json.Unmarshal([]byte(read("deploy/grafana/turnout.json")), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	promtool(t, "", "check", "rules", harness.WriteFile(t, "dashboard.yaml", rules))

	families, manual := read("internal/metrics/families.go"), read("docs/metrics.md")
	for _, used := range regexp.MustCompile(`turnout_(\w+?)(_total|_bucket)?\b`).FindAllStringSubmatch(rules+read("deploy/prometheus/alerts.yaml"), -1) {
		if !strings.Contains(families, `("`+used[1]+`"`) {
			t.Errorf("there is no metric %s", used[0])
		}
	}
	for _, family := range regexp.MustCompile(`= (gauge|counter)\("(\w+)"`).FindAllStringSubmatch(families, -1) {
		if !strings.Contains(manual, "`"+family[2]+map[string]string{"counter": "_total"}[family[1]]+"`") {
			t.Errorf("the manual lacks %s", family[2])
		}
	}
}
