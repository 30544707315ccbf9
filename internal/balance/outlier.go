package balance

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"turnout/internal/plan"
	"turnout/internal/planner"
)

// answers counts what an endpoint has made of its work.
type answers struct {
	successes, failures   atomic.Uint32 // since the last sweep
	errors, gatewayErrors atomic.Uint32 // in a row
	// condemned is set by a streak, for the next tick to act on.
	condemned atomic.Bool
}

// Record counts an outcome towards outlier detection, if the service has it. It
// is safe for concurrent use.
func (v *View) Record(e *Endpoint, outcome Outcome) {
	if outcome > Success {
		e.state.meter.Errors.Add(1)
		e.group.meter.Errors.Add(1)
	}
	policy, a := v.Config.Outliers, &e.state.answers
	switch {
	case policy == nil || outcome == Unknown:
		return
	case outcome == Success:
		a.successes.Add(1)
		a.errors.Store(0)
		a.gatewayErrors.Store(0)
		return
	case outcome == GatewayError:
		a.extend(&a.gatewayErrors, policy.GatewayErrors)
	default:
		a.gatewayErrors.Store(0)
	}
	a.failures.Add(1)
	a.extend(&a.errors, policy.Errors)
}

func (a *answers) extend(count *atomic.Uint32, streak plan.Streak) {
	if streak.Length > 0 && int(count.Add(1)) >= streak.Length {
		count.Store(0)
		if rand.Float64() < streak.Chance {
			a.condemned.Store(true)
		}
	}
}

// longestEjection bounds repeated ejections, unless the base time is longer.
const longestEjection = 5 * time.Minute

// judge ejects outliers and lets others return. It reports whether any did either.
func (s *Service) judge(v *View, now time.Time) (changed bool) {
	policy := v.Config.Outliers
	if policy == nil {
		return false
	}
	sweep := now.Sub(s.lastSweep) >= policy.Interval-TickEvery/2
	if sweep {
		s.lastSweep = now
		condemnByRate(v.Endpoints, policy)
	}
	ejected := 0
	for _, endpoint := range v.Endpoints {
		state := endpoint.state
		switch until := state.ejectedUntil; {
		case now.Before(until):
			ejected++
		case !sweep || until.IsZero():
		case endpoint.barred:
			changed = true
		case now.Sub(until) > longestEjection:
			state.ejections = 0 // it has behaved for long enough
		}
	}
	most := mostEjected(policy, len(v.Endpoints))
	for _, endpoint := range v.Endpoints {
		state := endpoint.state
		if state.answers.condemned.Swap(false) && !now.Before(state.ejectedUntil) && ejected < most {
			state.ejections++
			state.ejectedUntil = now.Add(min(policy.BaseEjection*time.Duration(state.ejections), max(policy.BaseEjection, longestEjection)))
			ejected, changed = ejected+1, true
		}
	}
	return changed
}

// mostEjected rounds down, but lets a small service eject one.
func mostEjected(policy *plan.Outliers, endpoints int) int {
	if policy.MaxEjected == 0 {
		return 0
	}
	return max(1, int(policy.MaxEjected*float64(endpoints)+1e-9))
}

// servesWithoutOutliers reports whether a zone's work may reach a healthy endpoint that isn't barred.
func (v *View) servesWithoutOutliers(zone string) bool {
	sound := make([]int, len(v.groups))
	for _, endpoint := range v.Endpoints {
		if endpoint.Healthy && !endpoint.barred {
			sound[endpoint.in]++
		}
	}
	groups := make([]planner.Group, len(v.groups))
	for i, g := range v.groups {
		groups[i] = planner.NewGroup(g.config, sound[i], math.Inf(1))
	}
	return slices.ContainsFunc(planner.Rank(v.Config.Spread, groups, zone), func(rank int) bool { return rank >= 0 })
}

func condemnByRate(endpoints []Endpoint, policy *plan.Outliers) {
	rates := map[*answers]float64{}
	var mean, variance float64
	for _, endpoint := range endpoints {
		a := &endpoint.state.answers
		successes := float64(a.successes.Swap(0))
		if total := successes + float64(a.failures.Swap(0)); total >= float64(max(1, policy.MinRequests)) {
			rates[a] = successes / total
			mean += rates[a]
		}
	}
	if len(rates) < policy.MinHosts {
		return
	}
	mean /= float64(len(rates))
	for _, rate := range rates {
		variance += (rate - mean) * (rate - mean) / float64(len(rates))
	}
	for a, rate := range rates {
		// The margin keeps rounding from condemning one of several equals.
		if rate < mean-policy.Deviations*math.Sqrt(variance)-1e-9 && rand.Float64() < policy.SuccessRateChance {
			a.condemned.Store(true)
		}
	}
}
