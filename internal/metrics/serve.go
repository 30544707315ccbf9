package metrics

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"turnout/internal/plan"
)

// Serve answers a scrape. withNode adds what belongs to no project.
func Serve(w http.ResponseWriter, r *http.Request, readings *Readings, withNode bool) {
	registry := prometheus.NewRegistry()
	if registry.MustRegister(&scrape{Readings: readings, withNode: withNode}); withNode {
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

type scrape struct {
	*Readings
	withNode bool
	out      chan<- prometheus.Metric
}

// Describe says nothing, since a registry serves one scrape.
func (s *scrape) Describe(chan<- *prometheus.Desc) {}

func (s *scrape) Collect(out chan<- prometheus.Metric) {
	s.out = out
	for i := range s.Status.Frontends {
		s.rule(&s.Status.Frontends[i])
	}
	for i := range s.Paths {
		s.path(&s.Paths[i])
	}
	for i := range s.Groups {
		s.group(&s.Groups[i])
	}
	if s.withNode {
		s.node()
	}
}

type family struct {
	*prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, labels, help string) family {
	return family{prometheus.NewDesc("turnout_"+name, help, strings.Fields(labels), nil), prometheus.GaugeValue}
}

func counter(name, labels, help string) family {
	return family{gauge(name+"_total", labels, help).Desc, prometheus.CounterValue}
}

func (s *scrape) set(f family, value float64, labels []string, more ...string) {
	s.out <- prometheus.MustNewConstMetric(f.Desc, f.kind, value, append(labels[:len(labels):len(labels)], more...)...)
}

func (s *scrape) count(f family, value uint64, labels []string, more ...string) {
	s.set(f, float64(value), labels, more...)
}

func (s *scrape) flag(f family, holds bool, labels []string, more ...string) {
	s.set(f, map[bool]float64{true: 1}[holds], labels, more...)
}

// name returns the project of a part, and what tells it from all others there: its name, after its
// region or zone if it has one, and after its collection unless that is the usual one.
func name(id plan.ID, usual string) (project, short string) {
	parts := strings.Split(string(id), "/")
	if len(parts) < 5 {
		return "", string(id)
	}
	project, parts = parts[1], parts[3:]
	if last := len(parts) - 1; parts[last-1] == usual {
		parts = append(parts[:last-1], parts[last])
	}
	return project, strings.Join(parts, "/")
}

func short(id plan.ID, usual string) string {
	_, text := name(id, usual)
	return text
}
