package balance

import (
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"turnout/internal/meter"
	"turnout/internal/plan"
	"turnout/internal/planner"
)

// groupState lasts for as long as a group is in a service.
type groupState struct {
	seed     uint64
	turn     atomic.Uint64
	weighted atomic.Bool // its endpoints' weights differ
	open     atomic.Int64
	meter    meter.Counter

	// The registry's goroutine owns the rest.
	readings  []reading
	load      float64 // this node's, in the service's unit
	others    float64 // the other nodes', and the mesh's clients'
	metrics   map[string]float64
	estimator planner.Estimator
	drain     planner.Drain
	ramp      float64 // the mean of its endpoints' slow starts
	lookup    lookup
}

type reading struct {
	at       time.Time
	arrivals uint64
	open     int64
}

// window is how much of the past a load is the mean of.
const window = 2 * time.Second

// Measured reports whether the groups' loads and metrics are followed: where a
// proxy has several to choose from, or load reports to show.
func (v *View) Measured() bool {
	groups := v.Config.Groups
	return v.Config.Proxied && (len(groups) > 1 || len(groups) == 1 &&
		slices.ContainsFunc(groups[0].Capacity.Limits, func(limit plan.Limit) bool { return limit.Metric != plan.MachineCPU }))
}

// measure updates each group's load, and what its metrics say that it can take.
func (r *Registry) measure(s *Service, v *View, now time.Time) {
	for i := range v.groups {
		v.groups[i].read(v.Config.Spread.Unit, now)
	}
	r.exchange(s, v, now)
	var demand float64
	var endpoints int
	for i := range v.groups {
		g := &v.groups[i]
		demand, endpoints = demand+g.load+g.others, endpoints+g.usable
	}
	for i := range v.groups {
		g := &v.groups[i]
		if fullness, known := r.fullness(g, now); !known {
			g.estimator = planner.Estimator{}
		} else if demand > 0 {
			load := (g.promptLoad(v.Config.Spread.Unit) + g.others) / float64(g.usable)
			// A group with no load must still be able to earn some.
			g.estimator.Observe(now, max(load, g.reportedAt(load), trickle*demand/float64(endpoints)), fullness)
		}
	}
}

// trickle is the fraction of an even share that an endpoint gets however full it
// says that it is, since its next report comes only with a response.
const trickle = 0.02

func (g *groupState) read(unit plan.Unit, now time.Time) {
	latest := reading{now, g.meter.Count.Load(), g.open.Load()}
	g.readings = append(g.readings, latest)
	for len(g.readings) > 1 && now.Sub(g.readings[0].at) > window+TickEvery/2 {
		g.readings = g.readings[1:]
	}
	g.load = 0
	if oldest := g.readings[0]; unit == plan.Rate && oldest.at != now {
		g.load = float64(latest.arrivals-oldest.arrivals) / now.Sub(oldest.at).Seconds()
	} else if unit == plan.Open {
		for _, r := range g.readings {
			g.load += float64(r.open) / float64(len(g.readings))
		}
	}
}

// promptLoad is the load, but follows a change that chance can't explain at
// once. A report may be fresher than a mean over the window, and would then be
// blamed on far too little load, or far too much.
func (g *groupState) promptLoad(unit plan.Unit) float64 {
	const deviations = 3
	load, latest := g.load, g.readings[len(g.readings)-1]
	correct := func(count, seconds float64) {
		if expected := load * seconds; math.Abs(count-expected) > deviations*math.Sqrt(expected+1) {
			load = count / seconds
		}
	}
	if unit == plan.Open {
		correct(float64(latest.open), 1)
		return load
	}
	for _, r := range g.readings { // the shortest span has the last word
		if span := latest.at.Sub(r.at); span > 0 {
			correct(float64(latest.arrivals-r.arrivals), span.Seconds())
		}
	}
	return load
}

// reportedAt takes the present load of an endpoint, and returns the mean of the
// loads at which the endpoints' reports came. A group that loses its work sends
// no more, and its old reports must not be blamed on the little that is left.
func (g *groupView) reportedAt(load float64) (mean float64) {
	if !slices.ContainsFunc(g.config.Capacity.Limits, func(limit plan.Limit) bool { return limit.Max > 0 && limit.Metric != plan.MachineCPU }) {
		return 0
	}
	reports := 0.0
	for _, state := range g.states {
		if latest := state.report.Load(); latest != nil && time.Since(latest.at) < reportLife {
			if latest != state.noted {
				state.noted, state.notedLoad = latest, load
			}
			mean, reports = mean+state.notedLoad, reports+1
		}
	}
	return mean / max(1, reports)
}

// fullness averages each of a group's metrics, and returns the one that is
// nearest to its limit, as a fraction of that.
func (r *Registry) fullness(g *groupView, now time.Time) (fullness float64, known bool) {
	capacity := g.config.Capacity
	g.metrics = nil
	for _, limit := range capacity.Limits {
		var total, reports float64
		for _, endpoint := range g.eligible {
			if value, ok := r.metric(endpoint, limit.Metric, now); ok {
				total, reports = total+value, reports+1
			}
		}
		if reports == 0 {
			continue
		}
		if g.metrics == nil {
			g.metrics = map[string]float64{}
		}
		mean := total / reports
		g.metrics[limit.Metric] = mean
		// A busy processor shows no more than 1, however long its queue.
		if limit.Metric == plan.MachineCPU && mean > 0.98 {
			mean = 1.25
		}
		if limit.Max > 0 && capacity.Held < 1 {
			fullness, known = max(fullness, mean/(limit.Max*(1-capacity.Held))), true
		}
	}
	return fullness, known
}

func (r *Registry) metric(endpoint *Endpoint, name string, now time.Time) (float64, bool) {
	if name == plan.MachineCPU {
		report := r.cpu[endpoint.Machine]
		return report.use, now.Sub(report.at) < cpuLife
	}
	metrics, _ := endpoint.LastReport()
	value, reported := metrics.Value(name)
	return min(value, math.MaxFloat32), reported
}

type cpuReport struct {
	use float64
	at  time.Time
}

// cpuLife is how long an agent's report counts.
const cpuLife = 30 * time.Second

// ReportCPU takes the fraction of a machine's processors that is in use.
func (r *Registry) ReportCPU(machine plan.ID, use float64) {
	now := time.Now()
	if _, known := r.cpu[machine]; !known && len(r.cpu)%64 == 0 {
		maps.DeleteFunc(r.cpu, func(_ plan.ID, report cpuReport) bool { return now.Sub(report.at) >= cpuLife })
	}
	r.cpu[machine] = cpuReport{use, now}
}
